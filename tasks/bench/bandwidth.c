// Prints the bytes per second at which OMP_NUM_THREADS threads read memory, at their best.
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

typedef uint64_t line __attribute__((vector_size(64)));

int main(void) {
    const size_t size = (size_t) 2 << 30, count = size / sizeof(line);
    line *       data = aligned_alloc(2 << 20, size);
    if (!data) {
        return 1;
    }
    madvise(data, size, MADV_HUGEPAGE);
#pragma omp parallel for schedule(static)
    for (size_t i = 0; i < count; i++) {
        data[i] = (line) { i };
    }

    double best = 0;
    // CPUs differ in the prefetch distance that suits them.
    for (int pass = 0; pass < 16; pass++) {
        const size_t ahead = pass % 4 ? 16 << pass % 4 : 0;
        const double start = omp_get_wtime();
        uint64_t     total = 0;
#pragma omp parallel reduction(+ : total)
        {
            line sum = { 0 };
#pragma omp for schedule(static)
            for (size_t i = 0; i < count; i++) {
                __builtin_prefetch(data + i + ahead);
                sum += data[i];
            }
            for (size_t lane = 0; lane < sizeof sum / sizeof total; lane++) {
                total += sum[lane];
            }
        }
        // Unless every word counts, the compiler drops the reads.
        if (total != count * (count - 1) / 2) {
            return 1;
        }
        const double rate = size / (omp_get_wtime() - start);
        best              = rate > best ? rate : best;
    }
    printf("%.0f\n", best);
}
