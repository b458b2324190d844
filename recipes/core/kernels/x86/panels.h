// Plain weights in blocks of 32, times many columns. A panel is a piece of the weights, transposed
// so that each 32-bit lane holds one row. A block's products then add up within a lane, and are
// converted and scaled once for 8 rows.
#pragma once

#include "../table.h"
#include "blocks-of-32.h"

#include <algorithm>

namespace llama_core {

template <typename Type> class panel {
  public:
    static constexpr int64_t MAX_BLOCKS = 32;

    void unpack(const char * weights, size_t row_bytes, int64_t count) {
        blocks = count;
        for (int half = 0; half < 2; half++) {
            for (int64_t b = 0; b < blocks; b++) {
                transpose(weights + 8 * half * row_bytes + b * sizeof(typename Type::block), row_bytes, parts[b][half]);
            }
        }
    }

    // Adds N columns' products to `out`, or starts it with them.
    template <int N>
    __attribute__((noinline)) void multiply(const block_q8_0 * a, size_t a_stride, float * out, size_t out_stride,
                                            bool starts) const {
        __m256 results[N][2];
        for (int n = 0; n < N; n++) {
            for (int half = 0; half < 2; half++) {
                results[n][half] = starts ? _mm256_setzero_ps() : _mm256_loadu_ps(out + n * out_stride + 8 * half);
            }
        }
        for (int64_t b = 0; b < blocks; b++) {
            __m256i sums[N][2];
            for (int n = 0; n < N; n++) {
                for (int half = 0; half < 2; half++) {
                    sums[n][half] = parts[b][half].bias;
                }
            }
#pragma GCC unroll 1  // unrolled, the sums are reordered and no longer fit in registers
            for (int q = 0; q < 8; q++) {
                for (int n = 0; n < N; n++) {
                    const __m256i four = repeat4(a[n * a_stride + b].qs + 4 * q);
                    for (int half = 0; half < 2; half++) {
                        sums[n][half] = accumulate(sums[n][half], parts[b][half].quants[q], four);
                    }
                }
            }
            for (int n = 0; n < N; n++) {
                const __m256 scale = _mm256_set1_ps(GGML_CPU_FP16_TO_FP32(a[n * a_stride + b].d));
                for (int half = 0; half < 2; half++) {
                    const __m256i dot = NARROW ? _mm256_madd_epi16(sums[n][half], _mm256_set1_epi16(1)) : sums[n][half];
                    results[n][half]  = _mm256_fmadd_ps(_mm256_mul_ps(parts[b][half].scales, scale),
                                                        _mm256_cvtepi32_ps(dot), results[n][half]);
                }
            }
        }
        for (int n = 0; n < N; n++) {
            for (int half = 0; half < 2; half++) {
                _mm256_storeu_ps(out + n * out_stride + 8 * half, results[n][half]);
            }
        }
    }

  private:
    // One block of 8 rows.
    struct part {
        __m256i quants[8];  // four of each row
        __m256i bias;       // cancels the offset that accumulate() adds to the activations
        __m256  scales;
    };

#ifdef LLAMA_CORE_VNNI
    static constexpr bool HAS_VNNI = true;
#else
    static constexpr bool HAS_VNNI = false;
#endif
    // With quants of up to 5 bits, half of a block's products fit in 16 bits.
    static constexpr bool NARROW = !HAS_VNNI && Type::QUANT_BITS <= 5;

    static LLAMA_CORE_INLINE __m256i accumulate(__m256i sum, __m256i quants, __m256i a) {
        const __m256i unsigned_a = _mm256_xor_si256(a, _mm256_set1_epi8(-128));
        if constexpr (HAS_VNNI) {
            return add_products(sum, unsigned_a, quants);
        } else if constexpr (NARROW) {
            return _mm256_add_epi16(sum, _mm256_maddubs_epi16(unsigned_a, quants));
        } else {
            return add_signed_products(sum, quants, a);
        }
    }

    static LLAMA_CORE_INLINE void transpose(const char * weights, size_t row_bytes, part & out) {
        __m256i   rows[8], pairs[8];
        ggml_half scales[8];
        for (int i = 0; i < 8; i++) {
            const auto & block = *(const typename Type::block *) (weights + i * row_bytes);
            rows[i]            = Type::quants(block);
            scales[i]          = block.d;
        }
        out.scales = load_halves(scales);
        for (int i = 0; i < 8; i += 4) {
            const __m256i low01 = _mm256_unpacklo_epi32(rows[i], rows[i + 1]);
            const __m256i low23 = _mm256_unpacklo_epi32(rows[i + 2], rows[i + 3]);
            const __m256i high01 = _mm256_unpackhi_epi32(rows[i], rows[i + 1]);
            const __m256i high23 = _mm256_unpackhi_epi32(rows[i + 2], rows[i + 3]);
            pairs[i]     = _mm256_unpacklo_epi64(low01, low23);
            pairs[i + 1] = _mm256_unpackhi_epi64(low01, low23);
            pairs[i + 2] = _mm256_unpacklo_epi64(high01, high23);
            pairs[i + 3] = _mm256_unpackhi_epi64(high01, high23);
        }
        const __m256i zero   = _mm256_setzero_si256();
        __m256i       offset = zero;
        for (int i = 0; i < 4; i++) {
            out.quants[i]     = _mm256_permute2x128_si256(pairs[i], pairs[i + 4], 0x20);
            out.quants[i + 4] = _mm256_permute2x128_si256(pairs[i], pairs[i + 4], 0x31);
            offset            = accumulate(accumulate(offset, out.quants[i], zero), out.quants[i + 4], zero);
        }
        out.bias = NARROW ? _mm256_sub_epi16(zero, offset) : _mm256_sub_epi32(zero, offset);
    }

    part    parts[MAX_BLOCKS][2];
    int64_t blocks;
};

template <typename Type> void panels(const product & p) {
    panel<Type>   piece;
    const int64_t blocks = p.depth / Type::SIZE;
    const size_t  stride = p.column_bytes / sizeof(block_q8_0);
    for (int64_t row = 0; row < p.rows; row += PANEL_ROWS) {
        for (int64_t b = 0; b < blocks; b += piece.MAX_BLOCKS) {
            piece.unpack(p.weights + row * p.row_bytes + b * sizeof(typename Type::block), p.row_bytes,
                         std::min(blocks - b, piece.MAX_BLOCKS));
            const block_q8_0 * a = (const block_q8_0 *) p.activations + b;
            int64_t            n = 0;
            for (; n + 4 <= p.columns; n += 4) {
                piece.template multiply<4>(a + n * stride, stride, p.out + n * p.out_stride + row, p.out_stride, b == 0);
            }
            for (; n < p.columns; n++) {
                piece.template multiply<1>(a + n * stride, stride, p.out + n * p.out_stride + row, p.out_stride, b == 0);
            }
        }
    }
}

}  // namespace llama_core
