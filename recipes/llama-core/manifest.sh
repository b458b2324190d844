#!/usr/bin/env bash
set -euo pipefail

mkdir -p "${PREFIX}/share/llama-core"
echo "{\"schema\": 1, \"package\": \"${PKG_NAME}\", \"version\": \"${PKG_VERSION}\", ${FIELDS}}" \
  > "${PREFIX}/share/llama-core/${PKG_NAME}.json"
