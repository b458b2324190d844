// Shares a mixture-of-experts product among the threads, one expert after another.
#include "activations.h"
#include "ggml-cpu-impl.h"
#include "operations.h"
#include "tiled/tiled.h"

#include <algorithm>
#include <utility>

namespace llama_core {
namespace {

// One token's choice of an expert. Upstream's tiled product reads these too.
struct route {
    int32_t slot, token;
};

// Where each part lies in the work buffer, after the activations.
struct offsets {
    size_t ends, routes, tiles, size;

    offsets(int threads, const ggml_tensor * op) {
        ends   = GGML_PAD(activations(op).size(), sizeof(route));
        routes = ends + op->src[0]->ne[2] * sizeof(int64_t);
        tiles  = routes + ggml_nelements(op->src[2]) * sizeof(route);
        size   = tiles + ggml_tiled_wdata_size(threads, const_cast<ggml_tensor *>(op));
    }
};

float * result_of(const ggml_tensor * op, route r) {
    return (float *) ((char *) op->data + r.slot * op->nb[1] + r.token * op->nb[2]);
}

// Sorts the routes by expert. Each expert's stop at its entry in `ends`.
void sort_routes(const ggml_tensor * op, int64_t * ends, route * routes) {
    const ggml_tensor * ids     = op->src[2];
    const int64_t       experts = op->src[0]->ne[2];
    const auto          each    = [&](auto visit) {
        for (int32_t token = 0; token < ids->ne[1]; token++) {
            for (int32_t slot = 0; slot < ids->ne[0]; slot++) {
                const char * id = (const char *) ids->data + slot * ids->nb[0] + token * ids->nb[1];
                visit(*(const int32_t *) id, route{ slot, token });
            }
        }
    };

    std::fill_n(ends, experts, 0);
    each([&](int32_t expert, route) {
        GGML_ASSERT(expert >= -1 && expert < experts);
        if (expert >= 0) {
            ends[expert]++;
        }
    });
    for (int64_t expert = 0, start = 0; expert < experts; expert++) {
        start += std::exchange(ends[expert], start);
    }
    each([&](int32_t expert, route r) {
        if (expert >= 0) {
            routes[ends[expert]++] = r;
        } else {
            std::fill_n(result_of(op, r), op->ne[0], 0.f);  // the slot is unused
        }
    });
}

}  // namespace

size_t experts_work_size(int threads, const ggml_tensor * op) {
    return offsets(threads, op).size;
}

void multiply_experts(const ggml_compute_params & params, ggml_tensor * op, const routines & code) {
    const ggml_tensor * weights = op->src[0];
    const activations   input(op);
    const offsets       at(params.nth, op);
    GGML_ASSERT(at.size <= params.wsize);
    char * const work   = (char *) params.wdata;
    auto * const ends   = (int64_t *) (work + at.ends);
    auto * const routes = (route *) (work + at.routes);
    char * const tiles  = (char *) GGML_PAD((uintptr_t) work + at.tiles, 64);

    input.quantize(params, code, 0);
    if (params.ith == 0) {
        sort_routes(op, ends, routes);
        ggml_threadpool_chunk_set(params.threadpool, params.nth);
    }
    ggml_barrier(params.threadpool);

    const int64_t rows = op->ne[0], groups = divide_up(rows, INTERLEAVED_ROWS);
    const int64_t each_thread = std::max<int64_t>(1, rows * weights->nb[1] / (CHUNK_BYTES * params.nth));
    const int64_t chunks      = std::min(groups, each_thread * params.nth);
    const auto    start_of = [&](int64_t chunk) { return std::min(rows, groups * chunk / chunks * INTERLEAVED_ROWS); };

    // The chunks of all experts are numbered in a row, and `mine` is the next that this thread holds.
    int64_t mine = params.ith, passed = 0;
    for (int64_t expert = 0; expert < weights->ne[2]; expert++) {
        const route * first = routes + (expert ? ends[expert - 1] : 0);
        const int64_t count = routes + ends[expert] - first;
        // Upstream takes an expert of some types if it has many tokens, and then does so on every thread.
        if (!count || ggml_compute_forward_mul_mat_id_tiled(&params, op, expert, count, &first->slot, tiles)) {
            continue;
        }
        const char * matrix = (const char *) weights->data + expert * weights->nb[2];
        for (; mine < passed + chunks; mine = ggml_threadpool_chunk_add(params.threadpool, 1)) {
            const int64_t end = start_of(mine - passed + 1), at_once = count > 1 ? CACHED_ROWS : rows;
            for (int64_t row = start_of(mine - passed); row < end; row += at_once) {
                for (const route * r = first; r < first + count; r++) {
                    const char * column = work + input.offset(r->token, r->slot % op->src[1]->ne[1]);
                    code.vector({ matrix + row * weights->nb[1], weights->nb[1], column, 0, result_of(op, *r) + row, 0,
                                  weights->ne[0], std::min(at_once, end - row), 1 });
                }
            }
        }
        passed += chunks;
    }
}

}  // namespace llama_core
