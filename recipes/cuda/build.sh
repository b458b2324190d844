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
# Only the mode "size" compresses machine code unasked. The others stop at the PTX.
export CUDAFLAGS="${CUDAFLAGS:-} -Xfatbin=-compress-all"
if [[ "${CUDA_DRAFT}" == yes ]]; then
  source "${RECIPE_DIR}/draft.sh"
  options+=(-DCMAKE_{C,CXX,CUDA}_FLAGS_RELEASE="-O0 -DNDEBUG")
  CUDAFLAGS+=" --Ofast-compile=max"
fi
configure "${options[@]}"
install_plugin cuda

python "${RECIPE_DIR}/describe_plugin.py" build/bin/libggml-cuda.so > fields.json
python "${RECIPE_DIR}/manifest.py" "${PKG_NAME}" plugin lib/llama-core/libggml-cuda.so --fields @fields.json
