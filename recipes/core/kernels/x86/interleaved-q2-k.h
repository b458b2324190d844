// Interleaved Q2_K times one column. A block holds 8 bytes of each row's quants in turn, and for
// each 32 weights, two bytes of each row with a scale and a minimum in each.
#pragma once

#include "../table.h"
#include "vectors.h"

namespace llama_core {

inline void q2_kx8_vector(const product & p) {
    const auto *  a      = (const block_q8_K *) p.activations;
    const int64_t blocks = p.depth / QK_K;
    for (int64_t row = 0; row < p.rows; row += INTERLEAVED_ROWS) {
        const auto * w   = (const block_q2_Kx8 *) (p.weights + row * p.row_bytes);
        __m256       sum = _mm256_setzero_ps(), sum_of_minimums = _mm256_setzero_ps();
        for (int64_t b = 0; b < blocks; b++) {
            __m256i dots[2] = {}, minimums = _mm256_setzero_si256();  // the dots of rows 0-3 and 4-7
#pragma GCC unroll 1  // unrolled, the sums are reordered and no longer fit in registers
            for (int part = 0; part < 2; part++) {
#pragma GCC unroll 4
                for (int shift = 0; shift < 4; shift++) {
                    const int group = 4 * part + shift;
                    prefetch_after((const char *) (w + b) + group * sizeof(*w) / 8, sizeof(*w) / 8);

                    const __m128i fields = load16(w[b].scales + 16 * group);
                    const __m256i scales = bits(_mm256_broadcastsi128_si256(fields), 0, 4);
                    minimums = _mm256_add_epi32(minimums, _mm256_madd_epi16(_mm256_srli_epi16(_mm256_cvtepu8_epi16(fields), 4),
                                                                            repeat4(a[b].bsums + 2 * group)));
#pragma GCC unroll 4
                    for (int i = 0; i < 4; i++) {
                        const int half = i % 2, sixteen = i / 2;
                        __m256i   pairs = _mm256_setzero_si256();
                        for (int q = 2 * sixteen; q < 2 * sixteen + 2; q++) {
                            const __m256i quants = bits(load32(w[b].qs + 256 * part + 64 * q + 32 * half), 2 * shift, 2);
                            pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(quants, repeat8(a[b].qs + 32 * group + 8 * q)));
                        }
                        const int64_t lanes = 0x0001000100010001, first = 0x8000800080008000 + (8 * half + sixteen) * lanes;
                        const __m256i spread = _mm256_setr_epi64x(first, first + 2 * lanes, first + 4 * lanes, first + 6 * lanes);
                        dots[half] = _mm256_add_epi32(dots[half], _mm256_madd_epi16(pairs, _mm256_shuffle_epi8(scales, spread)));
                    }
                }
            }
            const __m256 d  = _mm256_set1_ps(a[b].d);
            sum             = _mm256_fmadd_ps(join_rows(dots[0], dots[1]), _mm256_mul_ps(load_halves(w[b].d), d), sum);
            sum_of_minimums = _mm256_fmadd_ps(_mm256_cvtepi32_ps(minimums), _mm256_mul_ps(load_halves(w[b].dmin), d), sum_of_minimums);
        }
        _mm256_storeu_ps(p.out + row, _mm256_sub_ps(sum, sum_of_minimums));
    }
}

}  // namespace llama_core
