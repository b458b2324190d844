#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

# The server's chat page. Upstream's CMake would carry on without it.
build_chat_page() (
  cd vendor/llama.cpp/ui/apps/chat
  npm ci --legacy-peer-deps   # plain "npm ci" refuses upstream's lock file
  npm run build
  test -f dist/index.html
  find node_modules -maxdepth 3 -type f -iname 'licen[cs]e*' -print0 | sort -z |
    xargs -0 tail -v -n +1 > "${SRC_DIR}/LICENSES.chat-page"
  rm -rf node_modules
)

options=(
  -DGGML_CPU_ALL_VARIANTS=ON                       # every x86 kernel; the loader picks one
  -DGGML_RPC=ON
  -DGGML_RPC_RDMA=OFF                              # would link the build machine's libibverbs
  -DLLAMA_CORE_LOADER_DIR="${RECIPE_DIR}/loader"   # see patch 0001
)
configure "${options[@]}"
build_chat_page &
cmake --build build --parallel "${CPU_COUNT}" --target llama-common mtmd
wait $!
cmake --build build --parallel "${CPU_COUNT}"
cmake --install build

private="${PREFIX}/lib/llama-core"
mv "${PREFIX}"/bin/libggml-*.so "${private}/"

# Upstream's llama.pc and llama-config.cmake find whichever ggml comes first. Keep only their version.
mkdir -p "${PREFIX}/lib/pkgconfig" "${PREFIX}/lib/cmake/llama"
{ cat "${RECIPE_DIR}/consumer/llama.pc" && grep '^Version:' "${private}/pkgconfig/llama.pc"; } > "${PREFIX}/lib/pkgconfig/llama.pc"
cp "${RECIPE_DIR}/consumer/llama-config.cmake" "${private}/cmake/llama/llama-config-version.cmake" "${PREFIX}/lib/cmake/llama/"
rm -r "${private}/cmake" "${private}/pkgconfig"

python "${RECIPE_DIR}/manifest.py" libllama-core core 'lib/llama-core/lib'{ggml,llama.so,mtmd.so}'*'
python "${RECIPE_DIR}/manifest.py" llama-core-tools tools 'bin/'{llama,ggml}'*' 'lib/llama-core/libllama-*'

# What is left here is copied for each package.
rm -r build
