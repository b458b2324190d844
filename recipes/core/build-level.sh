#!/usr/bin/env bash
set -euo pipefail
source "${RECIPE_DIR}/configure.sh"

files=()
if ((MICROARCH_LEVEL > 1)); then
  # Fused multiply-adds would round differently, and quantize a model to other bytes.
  # The arithmetic is all in C. The C++ is then the same for every level, and ccache compiles it once.
  export CFLAGS="${CFLAGS} -march=x86-64-v${MICROARCH_LEVEL} -ffp-contract=off"
  configure -DGGML_CPU=OFF -DLLAMA_BUILD_COMMON=OFF -DLLAMA_BUILD_APP=OFF
  cmake --build build --parallel "${CPU_COUNT}" --target ggml-base

  # glibc searches this folder, by SONAME, only on a CPU of that level.
  soname="$(readlink build/bin/libggml-base.so)"
  files=("lib/llama-core/glibc-hwcaps/x86-64-v${MICROARCH_LEVEL}/${soname}")
  install -D -m 755 "build/bin/${soname}" "${PREFIX}/${files[0]}"
fi

python "${RECIPE_DIR}/manifest.py" "${PKG_NAME}" level "${files[@]}" --fields "{\"level\": ${MICROARCH_LEVEL}}"
