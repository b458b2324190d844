# shellcheck shell=bash
# Sourced by every native build script on Linux and macOS, also to cross-compile for Windows.

# ROOT holds bin/ and lib/. A plugin is ${MODULE_PREFIX}ggml-NAME${MODULE_SUFFIX}.
# shellcheck disable=SC2154  # the builder sets target_platform
if [[ "${target_platform}" == win-64 ]]; then
  ROOT="${PREFIX}/Library" MODULE_PREFIX='' MODULE_SUFFIX=.dll
else
  ROOT="${PREFIX}" MODULE_PREFIX=lib MODULE_SUFFIX=.so
fi

configure() {
  # Keeps the build folder out of the assertions' messages, so that any folder gives the same bytes.
  local flags="-fmacro-prefix-map=${SRC_DIR}/vendor/=" more=()
  if [[ "${target_platform}" == win-64 ]]; then
    # On Windows, GCC does not align the stack for the AVX registers that it keeps there.
    flags+=" -Wa,-muse-unaligned-vector-move"
    export LDFLAGS="${LDFLAGS} -s"
    more=(-DCMAKE_INSTALL_PREFIX="${ROOT}" -DCMAKE_PREFIX_PATH="${ROOT}")
    # libstdc++'s __cxa_thread_atexit runs a thread_local's destructor twice at exit. MinGW's does not.
    more+=(-DCMAKE_CXX_STANDARD_LIBRARIES=-lmingw32)
  else
    # conda's own flags put lib/ first in the RPATH, where another package's ggml would win.
    export LDFLAGS="-Wl,-rpath,${PREFIX}/lib/llama-core ${LDFLAGS}"
  fi
  export CFLAGS="${CFLAGS} ${flags}" CXXFLAGS="${CXXFLAGS} ${flags}"
  # shellcheck disable=SC2086  # CMAKE_ARGS is a list of words
  cmake -S vendor/llama.cpp -B build -G Ninja ${CMAKE_ARGS} ${more[@]+"${more[@]}"} -C "${RECIPE_DIR}/options.cmake" "$@"
}

# Builds one backend, and installs nothing else: the rest comes from libllama-core.
install_plugin() {
  cmake --build build --parallel "${CPU_COUNT}" --target "ggml-$1"
  mkdir -p "${ROOT}/lib/llama-core"
  cp "build/bin/${MODULE_PREFIX}ggml-$1${MODULE_SUFFIX}" "${ROOT}/lib/llama-core/"
}
