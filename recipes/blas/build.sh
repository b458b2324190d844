#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

options=(
  -DGGML_BLAS=ON
  -DGGML_CPU=OFF                                # the kernels are in libllama-core
  -DGGML_BLAS_VENDOR=Generic                    # no vendor's own calls, so users can switch BLAS
  -DBLAS_LIBRARIES="${PREFIX}/lib/libcblas.so"  # FindBLAS would take libblas, which has no cblas_*
  -DBLAS_INCLUDE_DIRS="${PREFIX}/include"
)
configure "${options[@]}"
install_plugin blas

python "${RECIPE_DIR}/manifest.py" "${PKG_NAME}" plugin lib/llama-core/libggml-blas.so \
  --fields '{"backend": "blas"}'
