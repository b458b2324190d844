// ggml offers each operation to its extra buffer types in turn. We stand in for the repacking one,
// so AMX keeps its place before it, and weights lie where they would without us.
#include "hook.h"

#include "buffers.h"
#include "operations.h"
#include "traits.h"
#include "tuning.h"

#include <algorithm>

namespace llama_core {
namespace {

template <layout order> class tuned_product : public ggml::cpu::tensor_traits {
    static tensor_traits * upstream(const ggml_tensor * op) { return (tensor_traits *) op->src[0]->extra; }

    bool work_size(int threads, const ggml_tensor * op, size_t & size) override {
        if (order == layout::plain) {
            return false;  // ggml then reserves what its own product needs, which is no less
        }
        upstream(op)->work_size(threads, op, size);
        if (op->op == GGML_OP_MUL_MAT_ID) {
            size = std::max(size, experts_work_size(threads, op));
        }
        return true;
    }

    bool compute_forward(ggml_compute_params * params, ggml_tensor * op) override {
        if (params->use_ref) {
            return order == layout::interleaved && upstream(op)->compute_forward(params, op);
        }
        const routines & code = *routines_for(op->src[0]->type, order);
        if (op->op == GGML_OP_MUL_MAT) {
            multiply_dense(*params, op, code, order);
        } else {
            multiply_experts(*params, op, code);
        }
        return true;
    }
};

bool is_ours(const ggml_tensor * op, layout order) {
    const ggml_tensor *weights = op->src[0], *input = op->src[1];
    const routines *   code = routines_for(weights->type, order);
    return code && input->type == GGML_TYPE_F32 && input->nb[0] == sizeof(float) && op->nb[0] == sizeof(float) &&
           weights->ne[0] > 0 && weights->nb[0] == ggml_type_size(weights->type) &&
           weights->nb[1] >= weights->nb[0] && (op->op == GGML_OP_MUL_MAT_ID || dense_is_faster(op, *code, order));
}

class tuned_buffer_type : public ggml::cpu::extra_buffer_type {
  public:
    explicit tuned_buffer_type(void * context) : upstream((extra_buffer_type *) context) {}

    bool supports_op(ggml_backend_dev_t device, const ggml_tensor * op) override {
        return upstream->supports_op(device, op);
    }

    ggml::cpu::tensor_traits * get_tensor_traits(const ggml_tensor * op) override {
        ggml::cpu::tensor_traits * repacked = upstream->get_tensor_traits(op);
        if (op->op != GGML_OP_MUL_MAT && op->op != GGML_OP_MUL_MAT_ID) {
            return repacked;
        }
        if (repacked) {
            return is_ours(op, layout::interleaved) ? &interleaved : repacked;
        }
        return !op->src[0]->extra && is_ours(op, layout::plain) ? &plain : nullptr;
    }

  private:
    extra_buffer_type *                upstream;
    tuned_product<layout::plain>       plain;
    tuned_product<layout::interleaved> interleaved;
};

}  // namespace
}  // namespace llama_core

void llama_core_tune(ggml_backend_buffer_type_t repacking) {
    if (llama_core::is_tuned()) {
        // Never freed, like upstream's: another thread may still compute while the process exits.
        repacking->context = new llama_core::tuned_buffer_type(repacking->context);
        llama_core::speed_up_loading(repacking);
    }
}
