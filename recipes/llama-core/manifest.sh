#!/usr/bin/env bash
# Writes the manifest in both its forms. FIELDS holds KEY=VALUE words.
set -euo pipefail

json='"schema": 1' flat='schema 1'
for field in "package=${PKG_NAME}" "version=${PKG_VERSION}" ${FIELDS}; do
  json+=", \"${field%%=*}\": \"${field#*=}\""
  flat+=$'\n'"${field/=/ }"
done

mkdir -p "${PREFIX}/share/llama-core"
echo "{${json}}" > "${PREFIX}/share/llama-core/${PKG_NAME}.json"
printf '%s\nend\n' "${flat}" > "${PREFIX}/share/llama-core/${PKG_NAME}.flat"
