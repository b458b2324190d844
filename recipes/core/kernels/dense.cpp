// Shares a matrix product among the threads.
#include "activations.h"
#include "ggml-cpu-impl.h"
#include "ggml-cpu.h"
#include "operations.h"

#include <algorithm>

namespace llama_core {
namespace {

// With fewer columns, unpacking a panel costs more than it saves. Upstream's tiles start here too.
constexpr int64_t MANY_COLUMNS = 8;

struct dense_product {
    const ggml_compute_params & params;
    const ggml_tensor *         op;
    const routines &            code;
    const activations           input{ op };
    const ggml_tensor *         weights = op->src[0];
    const int64_t               rows = op->ne[0], columns = op->ne[1], planes = op->ne[2] * op->ne[3];

    product part(int64_t plane, int64_t row, int64_t row_end, int64_t column, int64_t column_end) const {
        const char * matrix = (const char *) weights->data;
        char *       out    = (char *) op->data;
        if (plane) {
            // One matrix of weights may serve several planes.
            const int64_t i2 = plane % op->ne[2], i3 = plane / op->ne[2];
            matrix += i2 * weights->ne[2] / op->ne[2] * weights->nb[2] + i3 * weights->ne[3] / op->ne[3] * weights->nb[3];
            out += i2 * op->nb[2] + i3 * op->nb[3];
        }
        return { matrix + row * weights->nb[1],
                 weights->nb[1],
                 (const char *) params.wdata + input.offset(plane, column),
                 input.column_bytes(),
                 (float *) (out + column * op->nb[1]) + row,
                 op->nb[1] / sizeof(float),
                 weights->ne[0],
                 row_end - row,
                 column_end - column };
    }

    // A job is one column of one panel, so that threads share a small matrix evenly too.
    void in_panels() const {
        const int64_t whole = rows / PANEL_ROWS * PANEL_ROWS, jobs = whole / PANEL_ROWS * columns;
        const int64_t end = jobs * (params.ith + 1) / params.nth;
        for (int64_t plane = 0; plane < planes; plane++) {
            for (int64_t job = jobs * params.ith / params.nth; job < end;) {
                const int64_t row = job / columns * PANEL_ROWS, column = job % columns;
                const int64_t count = std::min(columns - column, end - job);
                code.matrix(part(plane, row, row + PANEL_ROWS, column, column + count));
                job += count;
            }
            for (int64_t column = params.ith; whole < rows && column < columns; column += params.nth) {
                code.vector(part(plane, whole, rows, column, column + 1));
            }
        }
    }

    // Four chunks for each thread let a fast core take a slow one's work.
    int64_t chunk_rows(layout order) const {
        const int64_t share = divide_up(rows, params.nth), quarter = divide_up(share, 4);
        if (ggml_is_numa()) {
            return share;  // each thread keeps to the pages that it touched first
        }
        if (order == layout::interleaved) {
            return quarter;
        }
        if (columns * planes > 1) {
            return std::min(quarter, 2 * CACHED_ROWS);
        }
        const int64_t shortest = std::max<int64_t>(64, CHUNK_BYTES / weights->nb[1]);
        return quarter < shortest ? share : std::min(quarter, 4 * shortest);
    }

    void in_chunks(layout order, int64_t grouped) const {
        const int64_t step = order == layout::interleaved ? INTERLEAVED_ROWS : 1, steps = rows / step;
        const int64_t chunks = std::min(steps, divide_up(rows, chunk_rows(order)));
        for (int64_t chunk = params.ith; chunk < chunks;) {
            multiply_rows(steps * chunk / chunks * step, steps * (chunk + 1) / chunks * step, grouped);
            chunk = chunks <= params.nth ? chunks : ggml_threadpool_chunk_add(params.threadpool, 1);
        }
    }

    void multiply_rows(int64_t first, int64_t end, int64_t grouped) const {
        for (int64_t plane = 0; grouped && plane < planes; plane++) {
            code.matrix(part(plane, first, end, 0, grouped));
        }
        const int64_t at_once = (columns - grouped) * planes > 1 ? CACHED_ROWS : end - first;
        for (int64_t row = first; row < end; row += at_once) {
            for (int64_t plane = 0; plane < planes; plane++) {
                for (int64_t column = grouped; column < columns; column++) {
                    code.vector(part(plane, row, std::min(row + at_once, end), column, column + 1));
                }
            }
        }
    }
};

}  // namespace

bool dense_is_faster(const ggml_tensor * op, const routines & code, layout order) {
    const int64_t columns = op->ne[1];
    if (order == layout::interleaved) {
        return op->src[1]->nb[1] == op->src[1]->ne[0] * sizeof(float);  // a group is read as one piece
    }
    // The types that we have panels for are those that upstream multiplies a few columns at a time.
    return code.matrix ? columns == 1 || columns >= MANY_COLUMNS : columns < MANY_COLUMNS;
}

void multiply_dense(const ggml_compute_params & params, ggml_tensor * op, const routines & code, layout order) {
    const dense_product work{ params, op, code };
    const int64_t grouped = order == layout::interleaved ? work.columns - work.columns % INTERLEAVED_COLUMNS : 0;

    work.input.quantize(params, code, grouped);
    if (params.ith == 0) {
        ggml_threadpool_chunk_set(params.threadpool, params.nth);
    }
    ggml_barrier(params.threadpool);

    if (order == layout::plain && work.columns >= MANY_COLUMNS) {
        work.in_panels();
    } else {
        work.in_chunks(order, grouped);
    }
}

}  // namespace llama_core
