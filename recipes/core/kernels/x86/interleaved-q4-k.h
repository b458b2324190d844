// Interleaved Q4_K. A block holds 8 bytes of each row's quants in turn, and for each 32 weights,
// the 8 rows' scales and minimums, packed in 12 bytes as a plain block packs its own.
#pragma once

#include "../table.h"
#include "blocks-of-256.h"

namespace llama_core {

// Eight rows times N columns: a block_q8_K, or the four of a block_q8_Kx4. Eight activations are
// repeated to meet the weights as they are stored, so no weight is shuffled.
template <int N, typename Activation>
inline void q4_kx8_rows(int64_t blocks, float * out, size_t out_stride, const block_q4_Kx8 * w, const Activation * a) {
    __m256 sum[N] = {}, sum_of_minimums[N] = {};
    for (int64_t b = 0; b < blocks; b++) {
        // The sums of each 32 activations, two to a word.
        int32_t group_sums[4 * N];
        for (int i = 0; i < N; i++) {
            const int16_t * sums = a[b].bsums + 16 * i;
            _mm_storeu_si128((__m128i *) group_sums + i, _mm_hadd_epi16(load16(sums), load16(sums + 8)));
        }

        __m256i scales[8], minimums[N] = {};
        for (int g = 0; g < 4; g++) {
            const uint8_t * packed = w[b].scales + 24 * g;
            const __m256i   fields = six_bit_fields(_mm256_set_m128i(load16(packed + 12), load16(packed)));
            const __m128i   first = _mm256_castsi256_si128(fields), second = _mm256_extracti128_si256(fields, 1);
            scales[2 * g]      = _mm256_broadcastq_epi64(first);
            scales[2 * g + 1]  = _mm256_broadcastq_epi64(second);
            const __m256i both = _mm256_cvtepu8_epi16(_mm_unpackhi_epi8(first, second));
            for (int n = 0; n < N; n++) {
                minimums[n] = _mm256_add_epi32(minimums[n], _mm256_madd_epi16(both, _mm256_set1_epi32(group_sums[N * g + n])));
            }
        }

        __m256i dots[N][2];  // rows 0-3 and 4-7
        for (int half = 0; half < 2; half++) {
            const int64_t lanes = 0x0001000100010001, first = 0x8000800080008000 + 4 * half * lanes;
            const __m256i spread = _mm256_setr_epi64x(first, first + lanes, first + 2 * lanes, first + 3 * lanes);
            __m256i       dot[N] = {};
#pragma GCC unroll 1  // unrolled, the sums are reordered and no longer fit in registers
            for (int g = 0; g < 4; g++) {
                if (N == 1) {
                    prefetch_after((const char *) (w + b) + (4 * half + g) * sizeof(*w) / 8, sizeof(*w) / 8);
                }
#pragma GCC unroll 2
                for (int nibble = 0; nibble < 2; nibble++) {
                    const int group = 2 * g + nibble;
                    __m256i   quants[4];
                    for (int q = 0; q < 4; q++) {
                        quants[q] = bits(load32(w[b].qs + 256 * g + 64 * q + 32 * half), 4 * nibble, 4);
                    }
                    const __m256i scale = _mm256_shuffle_epi8(scales[group], spread);
#pragma GCC unroll 4
                    for (int n = 0; n < N; n++) {
                        __m256i pairs = _mm256_setzero_si256();  // at most 8 * 15 * 127 in each 16-bit lane
                        for (int q = 0; q < 4; q++) {
                            const __m256i eight = repeat8(a[b].qs + 32 * N * group + 8 * (N * q + n));
                            pairs               = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(quants[q], eight));
                        }
                        dot[n] = _mm256_add_epi32(dot[n], _mm256_madd_epi16(pairs, scale));
                    }
                }
            }
            for (int n = 0; n < N; n++) {
                dots[n][half] = dot[n];
            }
        }

        for (int n = 0; n < N; n++) {
            const __m256 d = _mm256_set1_ps(((const float *) &a[b].d)[n]);
            sum[n] = _mm256_fmadd_ps(join_rows(dots[n][0], dots[n][1]), _mm256_mul_ps(load_halves(w[b].d), d), sum[n]);
            sum_of_minimums[n] =
                _mm256_fmadd_ps(_mm256_cvtepi32_ps(minimums[n]), _mm256_mul_ps(load_halves(w[b].dmin), d), sum_of_minimums[n]);
        }
    }
    for (int n = 0; n < N; n++) {
        _mm256_storeu_ps(out + n * out_stride, _mm256_sub_ps(sum[n], sum_of_minimums[n]));
    }
}

template <int N, typename Activation> void q4_kx8_product(const product & p) {
    for (int64_t row = 0; row < p.rows; row += INTERLEAVED_ROWS) {
        for (int64_t column = 0; column < p.columns; column += N) {
            q4_kx8_rows<N>(p.depth / QK_K, p.out + column * p.out_stride + row, p.out_stride,
                           (const block_q4_Kx8 *) (p.weights + row * p.row_bytes),
                           (const Activation *) (p.activations + column * p.column_bytes));
        }
    }
}

// The reverse of six_bit_fields(), for 8 scales and 8 minimums in the bytes of two words.
inline void pack_six_bit_fields(uint64_t scales, uint64_t minimums, uint8_t * out) {
    const uint32_t last_scales = scales >> 32, last_minimums = minimums >> 32;
    const uint32_t words[3]    = { uint32_t(scales) | (last_scales & 0x30303030) << 2,
                                   uint32_t(minimums) | (last_minimums & 0x30303030) << 2,
                                   (last_scales & 0x0f0f0f0f) | (last_minimums & 0x0f0f0f0f) << 4 };
    memcpy(out, words, sizeof(words));
}

// Upstream calls memcpy for every 8 bytes, since it does not know their number when it compiles.
inline void interleave_q4_k(ggml_tensor * tensor, const void * plain) {
    const int64_t blocks = tensor->ne[0] / QK_K, rows = ggml_nrows(tensor);
    auto *        out    = (block_q4_Kx8 *) tensor->data;
    for (int64_t row = 0; row < rows; row += INTERLEAVED_ROWS) {
        for (int64_t b = 0; b < blocks; b++, out++) {
            uint64_t by_field[16] = {};  // one byte for each row
            for (int i = 0; i < INTERLEAVED_ROWS; i++) {
                const block_q4_K & in = ((const block_q4_K *) plain)[(row + i) * blocks + b];
                out->d[i]             = in.data.data.d;
                out->dmin[i]          = in.data.data.dmin;
                for (int q = 0; q < 16; q++) {
                    memcpy(out->qs + 64 * q + 8 * i, in.qs + 8 * q, 8);
                }
                uint8_t fields[32];
                _mm256_storeu_si256((__m256i *) fields, six_bit_fields(_mm256_broadcastsi128_si256(load16(in.scales))));
                for (int field = 0; field < 16; field++) {
                    by_field[field] |= uint64_t(fields[field]) << 8 * i;
                }
            }
            for (int group = 0; group < 8; group++) {
                pack_six_bit_fields(by_field[group], by_field[8 + group], out->scales + 12 * group);
            }
        }
    }
}

}  // namespace llama_core
