#include "activations.h"

#include "ggml-cpu-impl.h"
#include "ggml-cpu.h"

namespace llama_core {

activations::activations(const ggml_tensor * op) :
    input(op->src[1]),
    type(ggml_get_type_traits_cpu(op->src[0]->type)->vec_dot_type),
    bytes(ggml_row_size(type, input->ne[0])) {}

void activations::quantize(const ggml_compute_params & params, const routines & code, int64_t grouped) const {
    GGML_ASSERT(size() <= params.wsize);
    const auto    from_float = ggml_get_type_traits_cpu(type)->from_float;
    const int64_t depth = input->ne[0], columns = input->ne[1], planes = input->ne[2] * input->ne[3];

    // Threads take whole columns, or a part of each if there are too few to go round.
    const bool    in_parts = columns * planes < params.nth;
    const int64_t block = ggml_blck_size(type), blocks = depth / block;
    const int64_t first = in_parts ? blocks * params.ith / params.nth : 0;
    const int64_t last  = in_parts ? blocks * (params.ith + 1) / params.nth : blocks;

    int64_t job = 0;
    for (int64_t plane = 0; plane < planes; plane++) {
        const char * start =
            (const char *) input->data + plane % input->ne[2] * input->nb[2] + plane / input->ne[2] * input->nb[3];
        for (int64_t column = 0; column < columns; column += column < grouped ? INTERLEAVED_COLUMNS : 1) {
            const bool    mine = job++ % params.nth == params.ith;
            const float * from = (const float *) (start + column * input->nb[1]);
            char *        to   = (char *) params.wdata + offset(plane, column);
            if (column < grouped) {
                if (mine) {
                    code.quantize_group(from, to, depth);
                }
            } else if (mine || in_parts) {
                from_float(from + first * block, to + first * ggml_type_size(type), (last - first) * block);
            }
        }
    }
}

}  // namespace llama_core
