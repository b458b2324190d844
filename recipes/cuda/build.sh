#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

options=(
  -DGGML_CUDA=ON
  -DGGML_CPU=OFF                                       # the kernels are in libllama-core
  -DGGML_CUDA_NCCL=OFF                                 # 333 MB, for multi-GPU tensor splits only
  -DGGML_CUDA_COMPRESSION_MODE="${CUDA_COMPRESSION}"   # the variant's oldest driver must read it
  -DCMAKE_CUDA_ARCHITECTURES="${CUDA_ARCHS}"
)
if [[ "${CUDA_DRAFT}" == yes ]]; then
  # For tests that never launch a kernel: the same host code, and device code that compiles quickly.
  options+=(-DGGML_CUDA_FA=OFF)
  export CUDAFLAGS="${CUDAFLAGS:-} --Ofast-compile=max"
fi
configure "${options[@]}"
install_plugin cuda

python "${RECIPE_DIR}/manifest.py" "${PKG_NAME}" plugin lib/llama-core/libggml-cuda.so --fields \
  "{\"backend\": \"cuda\", \"toolkit\": \"${CUDA_TOOLKIT}\", \"driver_floor\": \"${CUDA_DRIVER_FLOOR}\"}"
