#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

options=(
  -DGGML_CPU_ALL_VARIANTS=ON                       # every kernel; the loader picks one
  -DGGML_RPC=ON
  -DGGML_RPC_RDMA=OFF                              # would link the build machine's libibverbs
  -DLLAMA_CORE_CMAKE="${RECIPE_DIR}/core.cmake"    # see patch 0001
)
configure "${options[@]}"
python "${RECIPE_DIR}/chat_page.py" &
cmake --build build --parallel "${CPU_COUNT}" --target llama-common mtmd
wait $!
cmake --build build --parallel "${CPU_COUNT}"
cmake --install build

private="${PREFIX}/lib/llama-core"
mv "${PREFIX}"/bin/libggml-*.so "${private}/"

# Upstream's llama.pc and llama-config.cmake find whichever ggml comes first. Keep only their version.
mkdir -p "${PREFIX}/lib/pkgconfig" "${PREFIX}/lib/cmake/llama"
{
  sed "s/[.]so/${SHLIB_EXT}/g" "${RECIPE_DIR}/consumer/llama.pc"
  grep '^Version:' "${private}/pkgconfig/llama.pc"
} > "${PREFIX}/lib/pkgconfig/llama.pc"
cp "${RECIPE_DIR}/consumer/llama-config.cmake" "${private}/cmake/llama/llama-config-version.cmake" "${PREFIX}/lib/cmake/llama/"
rm -r "${private}/cmake" "${private}/pkgconfig"

python "${RECIPE_DIR}/manifest.py" libllama-core core 'lib/llama-core/lib'{ggml,llama.,mtmd.}'*'
python "${RECIPE_DIR}/manifest.py" llama-core-tools tools 'bin/'{llama,ggml}'*' 'lib/llama-core/libllama-*'

# What is left here is copied for each package.
rm -r build
