// An operation's input, quantized at the start of the graph's work buffer.
#pragma once

#include "table.h"

struct ggml_compute_params;

namespace llama_core {

class activations {
  public:
    explicit activations(const ggml_tensor * op);

    // Does this thread's share. The first `grouped` columns of each plane are quantized in groups.
    void quantize(const ggml_compute_params & params, const routines & code, int64_t grouped) const;

    size_t column_bytes() const { return bytes; }
    size_t size() const { return bytes * ggml_nrows(input); }
    size_t offset(int64_t plane, int64_t column) const { return (plane * input->ne[1] + column) * bytes; }

  private:
    const ggml_tensor * input;
    ggml_type           type;
    size_t              bytes;
};

}  // namespace llama_core
