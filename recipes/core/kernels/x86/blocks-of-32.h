// Unpacks the types whose blocks hold 32 weights: weight = scale * quant, plus a minimum in Q5_1.
#pragma once

#include "vectors.h"

namespace llama_core {

inline constexpr int8_t IQ4_VALUES[16] = { -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113 };
// Doubled, to make them whole; the scale is halved to match.
inline constexpr int8_t FP4_VALUES[16] = { 0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12 };

template <typename Block, int BITS> struct block_of_32 {
    using block      = Block;
    using activation = block_q8_0;

    static constexpr int SIZE = 32, QUANT_BITS = BITS;

    static LLAMA_CORE_INLINE float scale(const block & b) { return GGML_CPU_FP16_TO_FP32(b.d); }
};

// The nibbles, with `step` added to those whose bit in `fifth` is SET.
template <bool SET> LLAMA_CORE_INLINE __m256i five_bits(const uint8_t * low, const uint8_t * fifth, int8_t step) {
    const __m256i quants = nibbles(low);
#ifdef __AVX512BW__
    uint32_t mask;
    memcpy(&mask, fifth, sizeof(mask));
    return _mm256_mask_add_epi8(quants, SET ? mask : ~mask, quants, _mm256_set1_epi8(step));
#else
    const int64_t ones   = 0x0101010101010101;
    const __m256i spread = _mm256_shuffle_epi8(repeat4(fifth), _mm256_setr_epi64x(0, ones, 2 * ones, 3 * ones));
    const __m256i bit    = _mm256_set1_epi64x(0x8040201008040201);
    const __m256i chosen = _mm256_cmpeq_epi8(_mm256_and_si256(spread, bit), SET ? bit : _mm256_setzero_si256());
    return _mm256_or_si256(quants, _mm256_and_si256(chosen, _mm256_set1_epi8(step)));
#endif
}

struct q4_0 : block_of_32<block_q4_0, 4> {
    static LLAMA_CORE_INLINE __m256i quants(const block & b) {
        return _mm256_sub_epi8(nibbles(b.qs), _mm256_set1_epi8(8));
    }
};

struct q5_0 : block_of_32<block_q5_0, 5> {
    static LLAMA_CORE_INLINE __m256i quants(const block & b) { return five_bits<false>(b.qs, b.qh, -16); }
};

struct q5_1 : block_of_32<block_q5_1, 5> {
    using activation = block_q8_1;

    static LLAMA_CORE_INLINE __m256i quants(const block & b) { return five_bits<true>(b.qs, b.qh, 16); }
};

struct q8_0 : block_of_32<block_q8_0, 8> {
    static LLAMA_CORE_INLINE __m256i quants(const block & b) { return load32(b.qs); }
};

struct iq4_nl : block_of_32<block_iq4_nl, 8> {
    static LLAMA_CORE_INLINE __m256i quants(const block & b) { return look_up(IQ4_VALUES, nibbles(b.qs)); }
};

struct mxfp4 : block_of_32<block_mxfp4, 5> {
    static LLAMA_CORE_INLINE float   scale(const block & b) { return GGML_CPU_E8M0_TO_FP32_HALF(b.e); }
    static LLAMA_CORE_INLINE __m256i quants(const block & b) { return look_up(FP4_VALUES, nibbles(b.qs)); }
};

}  // namespace llama_core
