# shellcheck shell=bash
# Cuts the source down to a draft: a plugin that links and loads, for tests that launch no kernel.

sources=vendor/llama.cpp/ggml/src/ggml-cuda

# Most of a full build is instances of a few templates, which differ only in their sizes.
kept_instances=(
  'FATTN_MMA_F16_CASE\(128, 128, 8, 8\)'
  'FATTN_TILE_CASE\(72, 72\)'
  'FATTN_VEC_CASE\(128, GGML_TYPE_(F16, GGML_TYPE_F16|Q8_0, GGML_TYPE_Q8_0)\)'
  'MMF_CASE\(1\)'
  'MMQ_CASE'   # each type has device code of its own
)
sed -i -E "/^DECL_/{/$(IFS='|' && echo "${kept_instances[*]}")/!d}" "${sources}"/template-instances/*.cu
# One tile width, in place of 16.
sed -i -E 's/(launch_mul_mat_q<type,) +[0-9]+,/\1 64,/' "${sources}/mmq.cuh"
# Weak, so that the plugin binds without the instances that are gone.
sed -i -E 's/^( +template) void /\1 __attribute__((weak)) void /' "${sources}"/*.cuh

sed -i '1i #pragma once' "${sources}"/*.cuh
cat "${RECIPE_DIR}/draft.cmake" >> "${sources}/CMakeLists.txt"
