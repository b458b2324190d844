#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

# The kernels are in libllama-core.
configure -DGGML_VULKAN=ON -DGGML_CPU=OFF
install_plugin vulkan

python "${RECIPE_DIR}/manifest.py" "${PKG_NAME}" plugin lib/llama-core/libggml-vulkan.so \
  --fields '{"backend": "vulkan"}'
