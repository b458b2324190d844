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
  # For tests that never launch a kernel: the same sources, compiled as quickly as can be.
  options+=(-DGGML_CUDA_FA=OFF -DCMAKE_{C,CXX,CUDA}_FLAGS_RELEASE="-O0 -DNDEBUG")
  export CUDAFLAGS="${CUDAFLAGS:-} --Ofast-compile=max"

  # Half of the remaining time goes to reading the same headers, so compile the files in batches.
  sources=vendor/llama.cpp/ggml/src/ggml-cuda
  sed -i '1i #pragma once' "${sources}"/*.cuh
  cat >> "${sources}/CMakeLists.txt" <<'EOF'
set_target_properties(ggml-cuda PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
# These reuse the names of other files.
set_source_files_properties(conv2d-dw.cu ggml-cuda.cu top-k.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
EOF
fi
configure "${options[@]}"
install_plugin cuda

python "${RECIPE_DIR}/describe_plugin.py" build/bin/libggml-cuda.so > fields.json
python "${RECIPE_DIR}/manifest.py" "${PKG_NAME}" plugin lib/llama-core/libggml-cuda.so --fields @fields.json
