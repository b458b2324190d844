// Interleaved Q4_0, IQ4_NL and MXFP4, times one column. A block holds 8 bytes of each row in turn,
// so 8 activations are repeated to meet the weights as they are stored.
#pragma once

#include "../table.h"
#include "blocks-of-32.h"

namespace llama_core {

struct q4_0x8 {
    using block = block_q4_0x8;

    // Interleaving has turned the nibbles into two's complement.
    static constexpr int8_t VALUES[16] = { 0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1 };

    static LLAMA_CORE_INLINE __m256 scales(const block & b) { return load_halves(b.d); }
};

struct iq4_nlx8 {
    using block = block_iq4_nlx8;

    static constexpr auto & VALUES = IQ4_VALUES;

    static LLAMA_CORE_INLINE __m256 scales(const block & b) { return load_halves(b.d); }
};

struct mxfp4x8 {
    using block = block_mxfp4x8;

    static constexpr auto & VALUES = FP4_VALUES;

    // 2 to the power of e - 128, which is subnormal for the two smallest.
    static LLAMA_CORE_INLINE __m256 scales(const block & b) {
        const __m256i e = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *) b.e)), one = _mm256_set1_epi32(1);
        const __m256i normal    = _mm256_slli_epi32(_mm256_sub_epi32(e, one), 23);
        const __m256i subnormal = _mm256_sllv_epi32(_mm256_set1_epi32(1 << 21), _mm256_min_epi32(e, one));
        return _mm256_castsi256_ps(_mm256_max_epi32(normal, subnormal));
    }
};

template <typename Type> void nibbles_vector(const product & p) {
    const auto *  a      = (const block_q8_0 *) p.activations;
    const int64_t blocks = p.depth / QK8_0;
    for (int64_t row = 0; row < p.rows; row += INTERLEAVED_ROWS) {
        const auto * w   = (const typename Type::block *) (p.weights + row * p.row_bytes);
        __m256       sum = _mm256_setzero_ps();
        for (int64_t b = 0; b < blocks; b++) {
            prefetch_after(w + b, sizeof(*w));
            __m256i dots[2] = {};  // rows 0-3 and 4-7
#pragma GCC unroll 4
            for (int part = 0; part < 4; part++) {
                const __m256i eight = repeat8(a[b].qs + 8 * part);
                for (int half = 0; half < 2; half++) {
                    const __m256i indices = bits(load32(w[b].qs + part % 2 * 64 + half * 32), part / 2 * 4, 4);
                    dots[half]            = add_signed_products(dots[half], eight, look_up(Type::VALUES, indices));
                }
            }
            const __m256 scales = _mm256_mul_ps(Type::scales(w[b]), _mm256_set1_ps(GGML_CPU_FP16_TO_FP32(a[b].d)));
            sum                 = _mm256_fmadd_ps(join_rows(dots[0], dots[1]), scales, sum);
        }
        _mm256_storeu_ps(p.out + row, sum);
    }
}

}  // namespace llama_core
