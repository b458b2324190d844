#!/usr/bin/env bash
# Writes the manifest in both its forms. FIELDS holds KEY=VALUE words.
set -euo pipefail

json='"schema": 1' flat='schema 1'
for field in "package=${PKG_NAME}" "version=${PKG_VERSION}" ${FIELDS}; do
  json+=", \"${field%%=*}\": \"${field#*=}\""
  flat+=$'\n'"${field/=/ }"
done

share="${PREFIX}/share/llama-core"
# shellcheck disable=SC2154  # the builder sets target_platform
[[ "${target_platform}" != win-64 ]] || share="${PREFIX}/Library/share/llama-core"
mkdir -p "${share}"
echo "{${json}}" > "${share}/${PKG_NAME}.json"
printf '%s\nend\n' "${flat}" > "${share}/${PKG_NAME}.flat"
