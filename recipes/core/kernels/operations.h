// The graph operations that we compute. Every thread of a graph calls them, with its own params.
#pragma once

#include "table.h"

struct ggml_compute_params;

namespace llama_core {

// GGML_OP_MUL_MAT
bool dense_is_faster(const ggml_tensor * op, const routines & code, layout order);
void multiply_dense(const ggml_compute_params & params, ggml_tensor * op, const routines & code, layout order);

// GGML_OP_MUL_MAT_ID
size_t experts_work_size(int threads, const ggml_tensor * op);
void   multiply_experts(const ggml_compute_params & params, ggml_tensor * op, const routines & code);

// Each new chunk of rows costs an atomic operation, and starts with nothing prefetched.
constexpr int64_t CHUNK_BYTES = 256 * 1024;

// How many rows stay in the cache while several columns pass over them, one at a time.
constexpr int64_t CACHED_ROWS = 32;

constexpr int64_t divide_up(int64_t count, int64_t by) {
    return (count + by - 1) / by;
}

}  // namespace llama_core
