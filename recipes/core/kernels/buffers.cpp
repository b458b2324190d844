// Repacking runs on one thread before the first token, and most of its time goes to page faults.
#include "buffers.h"

#include "ggml-backend-impl.h"
#include "table.h"

#include <atomic>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace llama_core {
namespace {

decltype(ggml_backend_buffer_type_i::alloc_buffer)        upstream_alloc_buffer;
std::atomic<decltype(ggml_backend_buffer_i::set_tensor)> upstream_set_tensor;

// Repacking writes every page, so huge pages waste nothing.
void ask_for_huge_pages([[maybe_unused]] void * base, [[maybe_unused]] size_t size) {
#ifdef __linux__
    const uintptr_t huge  = 2 << 20;
    const uintptr_t first = GGML_PAD((uintptr_t) base, huge), last = ((uintptr_t) base + size) / huge * huge;
    if (first < last) {
        madvise((void *) first, last - first, MADV_HUGEPAGE);
    }
#endif
}

void set_tensor(ggml_backend_buffer_t buffer, ggml_tensor * tensor, const void * data, size_t offset, size_t size) {
    const routines * code = routines_for(tensor->type, layout::interleaved);
    if (code && code->interleave && tensor->extra && offset == 0 && size == ggml_nbytes(tensor)) {
        code->interleave(tensor, data);
    } else {
        upstream_set_tensor.load()(buffer, tensor, data, offset, size);
    }
}

ggml_backend_buffer_t alloc_buffer(ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer = upstream_alloc_buffer(type, size);
    if (buffer) {
        ask_for_huge_pages(ggml_backend_buffer_get_base(buffer), size);
        upstream_set_tensor      = buffer->iface.set_tensor;
        buffer->iface.set_tensor = set_tensor;
    }
    return buffer;
}

}  // namespace

void speed_up_loading(ggml_backend_buffer_type_t repacking) {
    upstream_alloc_buffer         = repacking->iface.alloc_buffer;
    repacking->iface.alloc_buffer = alloc_buffer;
}

}  // namespace llama_core
