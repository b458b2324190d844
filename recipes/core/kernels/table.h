// What is tuned for each type of weights.
#pragma once

#include "ggml.h"

namespace llama_core {

// Some rows of weights, times some columns of quantized activations.
struct product {
    const char * weights;
    size_t       row_bytes;  // from one row to the next
    const char * activations;
    size_t       column_bytes;
    float *      out;
    size_t       out_stride;  // floats from one column's results to the next's
    int64_t      depth, rows, columns;
};

enum class layout {
    plain,        // as in the file
    interleaved,  // in groups of 8 rows, as upstream's CPU_REPACK buffers hold them
};

constexpr int INTERLEAVED_ROWS = 8, INTERLEAVED_COLUMNS = 4, PANEL_ROWS = 16;

struct routines {
    // One column.
    void (*vector)(const product &) = nullptr;
    // Plain: whole panels, and any columns. Interleaved: whole groups of columns.
    void (*matrix)(const product &) = nullptr;
    // Interleaved only: quantizes one group of columns, in the order that `matrix` reads.
    void (*quantize_group)(const float * columns, void * out, int64_t depth) = nullptr;
    // Interleaved only: fills a tensor from plain weights, if that is faster than upstream's way.
    void (*interleave)(ggml_tensor * tensor, const void * plain) = nullptr;
};

// Null if upstream's code serves such weights on this kernel.
const routines * routines_for(ggml_type type, layout order);

}  // namespace llama_core
