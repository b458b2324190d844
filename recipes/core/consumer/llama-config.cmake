# Defines the targets llama and mtmd. Their ggml is named by path, never searched for, since
# another package may have installed its own.
get_filename_component(_llama_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(LLAMA_INCLUDE_DIR "${_llama_prefix}/include/llama-core")
set(LLAMA_LIB_DIR "${_llama_prefix}/lib/llama-core")
set(LLAMA_BIN_DIR "${_llama_prefix}/bin")
unset(_llama_prefix)

if(NOT TARGET llama)
  add_library(llama SHARED IMPORTED)
  set_target_properties(llama PROPERTIES
    IMPORTED_LOCATION "${LLAMA_LIB_DIR}/libllama.so"
    INTERFACE_INCLUDE_DIRECTORIES "${LLAMA_INCLUDE_DIR}"
    INTERFACE_LINK_LIBRARIES "${LLAMA_LIB_DIR}/libggml.so;${LLAMA_LIB_DIR}/libggml-base.so"
    # As a link option, the rpath also survives "cmake --install".
    INTERFACE_LINK_OPTIONS "LINKER:-rpath,${LLAMA_LIB_DIR}")

  add_library(mtmd SHARED IMPORTED)
  set_target_properties(mtmd PROPERTIES
    IMPORTED_LOCATION "${LLAMA_LIB_DIR}/libmtmd.so"
    INTERFACE_LINK_LIBRARIES llama)
endif()
