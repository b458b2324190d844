# The options that core, levels and plugins must agree on, on every platform.
macro(choose name value)
  set(${name} ${value} CACHE STRING "" FORCE)  # over conda's CMAKE_ARGS
endmacro()

choose(BUILD_SHARED_LIBS ON)                        # upstream turns it off for MinGW
choose(CMAKE_BUILD_TYPE Release)
choose(CMAKE_INSTALL_LIBDIR lib/llama-core)         # private folders: we install beside any other ggml
choose(CMAKE_INSTALL_INCLUDEDIR include/llama-core)
choose(CMAKE_SKIP_RPATH ON)                         # LDFLAGS alone decide the RPATH
choose(GGML_BACKEND_DL ON)                          # kernels and accelerators are plugins
choose(GGML_BLAS OFF)                               # on macOS, these two would join the core
choose(GGML_METAL OFF)
choose(GGML_CCACHE OFF)                             # only the builder's launcher decides on a cache
choose(GGML_NATIVE OFF)                             # nothing depends on the build machine's CPU
choose(LLAMA_ALL_WARNINGS OFF)                      # upstream's warnings are not ours to act on
choose(LLAMA_BUILD_IS_DEV OFF)                      # no "-dev" in the version
choose(LLAMA_BUILD_EXAMPLES OFF)
choose(LLAMA_BUILD_TESTS OFF)
choose(LLAMA_USE_PREBUILT_UI OFF)                   # it would download the chat page
