#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

options=(
  -DGGML_CPU_ALL_VARIANTS=ON                       # every kernel; the loader picks one
  -DGGML_RPC=ON
  -DGGML_RPC_RDMA=OFF                              # would link the build machine's libibverbs
  -DLLAMA_CORE_CMAKE="${RECIPE_DIR}/core.cmake"    # see patch 0001
)
case "${target_platform}" in
  osx-*) options+=(-DGGML_OPENMP=OFF) ;;           # beside PyTorch's runtime, a second one aborts
  win-*) options+=(-DCMAKE_INSTALL_BINDIR=lib/llama-core) ;;
esac
configure "${options[@]}"
python "${RECIPE_DIR}/chat_page.py" &
cmake --build build --parallel "${CPU_COUNT}" --target llama-common mtmd
wait $!
cmake --build build --parallel "${CPU_COUNT}"
cmake --install build
python "${RECIPE_DIR}/arrange.py"

# What is left here is copied for each package.
rm -r build
