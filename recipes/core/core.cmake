# Included by ggml/src/CMakeLists.txt (patch 0001): joins our sources to upstream's targets.
set(LLAMA_CORE_RECIPE_DIR ${CMAKE_CURRENT_LIST_DIR} CACHE INTERNAL "")
include(${CMAKE_CURRENT_LIST_DIR}/loader/loader.cmake)

function(llama_core_adjust_kernels)
  get_directory_property(targets BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    if(target MATCHES "^ggml-cpu-.*-feats$")
      target_include_directories(${target} PRIVATE ${LLAMA_CORE_RECIPE_DIR}/loader)  # see patch 0003
    elseif(target MATCHES "^ggml-cpu")
      list(APPEND cpu_kernels ${target})
    endif()
  endforeach()
  include(${LLAMA_CORE_RECIPE_DIR}/kernels/kernels.cmake OPTIONAL)
  if(GGML_SYSTEM_ARCH STREQUAL "x86")
    include(${LLAMA_CORE_RECIPE_DIR}/families.cmake)
  endif()
endfunction()

function(llama_core_adjust_programs)
  # Patches 0004 and 0005 add no #include, since upstream edits those lines more than any others.
  foreach(target llama llama-common ggml-rpc-server)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE "SHELL:-include llama-core.h")
    endif()
  endforeach()
  include(${LLAMA_CORE_RECIPE_DIR}/models/models.cmake)
  if(TARGET llama-common)
    include(${LLAMA_CORE_RECIPE_DIR}/fit/fit.cmake)
  endif()
  include(${LLAMA_CORE_RECIPE_DIR}/tools.cmake)
  include(${LLAMA_CORE_RECIPE_DIR}/batches.cmake)
endfunction()

# Upstream defines those targets after this point.
cmake_language(DEFER CALL llama_core_adjust_kernels)
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL llama_core_adjust_programs)
