# shellcheck shell=bash
# Sourced by every native build script, so that core, levels and plugins agree on each option.

configure() {
  # conda's own flags put lib/ first in the RPATH, where another package's ggml would win.
  export LDFLAGS="-Wl,-rpath,${PREFIX}/lib/llama-core ${LDFLAGS}"

  local options=(
    -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_INSTALL_LIBDIR=lib/llama-core         # private folders: we install beside any other ggml
    -DCMAKE_INSTALL_INCLUDEDIR=include/llama-core
    -DCMAKE_SKIP_RPATH=ON                         # LDFLAGS alone decide the RPATH
    -DGGML_BACKEND_DL=ON                          # kernels and accelerators are plugins
    -DGGML_NATIVE=OFF                             # nothing depends on the build machine's CPU
    -DLLAMA_ALL_WARNINGS=OFF                      # upstream's warnings are not ours to act on
    -DLLAMA_BUILD_IS_DEV=OFF                      # no "-dev" in the version
    -DLLAMA_BUILD_EXAMPLES=OFF
    -DLLAMA_BUILD_TESTS=OFF
    -DLLAMA_USE_PREBUILT_UI=OFF                   # it would download the chat page
  )
  # shellcheck disable=SC2086  # CMAKE_ARGS is a list of words
  cmake -S vendor/llama.cpp -B build -G Ninja ${CMAKE_ARGS} "${options[@]}" "$@"
}

# Builds one backend, and installs nothing else: the rest comes from libllama-core.
install_plugin() {
  cmake --build build --parallel "${CPU_COUNT}" --target "ggml-$1"
  install -D -m 755 "build/bin/libggml-$1.so" "${PREFIX}/lib/llama-core/libggml-$1.so"
}
