// Plain weights times one column.
#pragma once

#include "../table.h"
#include "blocks-of-256.h"

namespace llama_core {

template <typename Type>
LLAMA_CORE_INLINE __m256 add_block(__m256 sum, const typename Type::block & w, const block_q8_0 & a) {
    const __m256i dot = add_signed_products(_mm256_setzero_si256(), Type::quants(w), load32(a.qs));
    return _mm256_fmadd_ps(_mm256_set1_ps(Type::scale(w) * GGML_CPU_FP16_TO_FP32(a.d)), _mm256_cvtepi32_ps(dot), sum);
}

template <typename Type>
LLAMA_CORE_INLINE __m256 add_block(__m256 sum, const typename Type::block & w, const block_q8_1 & a) {
    const auto &  wf      = w.data.data;
    const auto &  af      = a.data.data;
    const __m256i dot     = add_products(_mm256_setzero_si256(), Type::quants(w), load32(a.qs));
    const __m256  scale   = _mm256_set1_ps(GGML_CPU_FP16_TO_FP32(wf.d) * GGML_CPU_FP16_TO_FP32(af.d));
    const __m256  minimum = _mm256_zextps128_ps256(_mm_set_ss(GGML_CPU_FP16_TO_FP32(wf.m) * GGML_CPU_FP16_TO_FP32(af.s)));
    return _mm256_add_ps(sum, _mm256_fmadd_ps(scale, _mm256_cvtepi32_ps(dot), minimum));
}

template <typename Type>
LLAMA_CORE_INLINE __m256 add_block(__m256 sum, const typename Type::block & w, const block_q8_K & a) {
    // With the even scales in one half and the odd ones in the other, one shuffle spreads a group's two.
    const __m256i scales    = Type::scales(w);
    const __m128i by_parity = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
    const __m256i halves    = _mm256_permute4x64_epi64(
        _mm256_shuffle_epi8(scales, _mm256_broadcastsi128_si256(by_parity)), _MM_SHUFFLE(3, 1, 2, 0));

    __m256i dots[2] = {};
#pragma GCC unroll 8
    for (int group = 0; group < 8; group++) {
        const __m256i q = Type::quants(w, group), x = load32(a.qs + 32 * group);
        const __m256i pairs = Type::IS_SIGNED ? _mm256_maddubs_epi16(_mm256_abs_epi8(q), _mm256_sign_epi8(x, q)) :
                                                _mm256_maddubs_epi16(q, x);
        const __m256i scale = _mm256_shuffle_epi8(halves, _mm256_set1_epi16(0x0100 + 0x0202 * group));
        dots[group % 2]     = _mm256_add_epi32(dots[group % 2], _mm256_madd_epi16(pairs, scale));
    }
    __m256i dot = _mm256_add_epi32(dots[0], dots[1]);

    if constexpr (Type::OFFSET != 0) {
        const __m256i offsets = _mm256_mullo_epi16(scales, _mm256_set1_epi16(Type::OFFSET));
        dot                   = _mm256_sub_epi32(dot, _mm256_madd_epi16(offsets, load32(a.bsums)));
    }
    if constexpr (Type::HAS_MINIMUM) {
        const auto &  factors  = w.data.data;
        const __m256i minimums = _mm256_madd_epi16(Type::minimums(w), load32(a.bsums));
        sum = _mm256_fnmadd_ps(_mm256_set1_ps(GGML_CPU_FP16_TO_FP32(factors.dmin) * a.d), _mm256_cvtepi32_ps(minimums), sum);
        return _mm256_fmadd_ps(_mm256_set1_ps(GGML_CPU_FP16_TO_FP32(factors.d) * a.d), _mm256_cvtepi32_ps(dot), sum);
    } else {
        return _mm256_fmadd_ps(_mm256_set1_ps(GGML_CPU_FP16_TO_FP32(w.d) * a.d), _mm256_cvtepi32_ps(dot), sum);
    }
}

// A core reads two places in memory faster than one, so the two halves of the rows go side by side.
template <typename Type> void dots(const product & p) {
    using block         = typename Type::block;
    const auto *  a     = (const typename Type::activation *) p.activations;
    const int64_t blocks = p.depth / Type::SIZE, half = (p.rows + 1) / 2;
    for (int64_t row = 0; row < half; row++) {
        const int64_t other  = row + half < p.rows ? row + half : row;
        const auto *  first  = (const block *) (p.weights + row * p.row_bytes);
        const auto *  second = (const block *) (p.weights + other * p.row_bytes);
        __m256        sums[2] = {};
        for (int64_t b = 0; b < blocks; b++) {
            prefetch_after(first + b, sizeof(block));
            sums[0] = add_block<Type>(sums[0], first[b], a[b]);
            prefetch_after(second + b, sizeof(block));
            sums[1] = add_block<Type>(sums[1], second[b], a[b]);
        }
        p.out[row]   = sum_of_lanes(sums[0]);
        p.out[other] = sum_of_lanes(sums[1]);
    }
}

}  // namespace llama_core
