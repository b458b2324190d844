// Unpacks the types whose blocks hold 256 weights:
//   weight = d * scale * (quant - OFFSET) - dmin * minimum
// `scales` and `minimums` give one 16-bit number for each 16 weights, and `quants` one group of 32.
#pragma once

#include "blocks-of-32.h"

namespace llama_core {

template <typename Block> struct block_of_256 {
    using block      = Block;
    using activation = block_q8_K;

    static constexpr int  SIZE = 256, OFFSET = 0;
    static constexpr bool HAS_MINIMUM = false, IS_SIGNED = false;
};

// Eight 6-bit scales and then eight minimums, from the 12 bytes at the start of each half.
LLAMA_CORE_INLINE __m256i six_bit_fields(__m256i packed) {
    const __m256i shifts = _mm256_setr_epi32(0, 0, 0, 4, 0, 0, 0, 4);
    const __m256i low    = _mm256_srlv_epi32(_mm256_shuffle_epi32(packed, _MM_SHUFFLE(2, 1, 2, 0)), shifts);
    const __m256i high   = _mm256_srli_epi32(_mm256_shuffle_epi32(packed, _MM_SHUFFLE(1, 1, 0, 0)), 2);
    return _mm256_or_si256(_mm256_and_si256(low, _mm256_set1_epi64x(0x0f0f0f0f3f3f3f3f)),
                           _mm256_and_si256(high, _mm256_set1_epi64x(0x3030303000000000)));
}

template <typename Block> struct with_six_bit_scales : block_of_256<Block> {
    static constexpr bool HAS_MINIMUM = true;

    static LLAMA_CORE_INLINE __m256i scales(const Block & b) { return each_twice(b, 0); }
    static LLAMA_CORE_INLINE __m256i minimums(const Block & b) { return each_twice(b, 8); }

  private:
    static LLAMA_CORE_INLINE __m256i each_twice(const Block & b, int first) {
        const __m256i fields = six_bit_fields(_mm256_broadcastsi128_si256(load16(b.scales)));
        const auto    twice  = [&](int i) { return int(0x80008000u + 0x00010001u * (first + i)); };
        return _mm256_shuffle_epi8(
            fields, _mm256_setr_epi32(twice(0), twice(1), twice(2), twice(3), twice(4), twice(5), twice(6), twice(7)));
    }
};

struct q2_k : block_of_256<block_q2_K> {
    static constexpr bool HAS_MINIMUM = true;

    static LLAMA_CORE_INLINE __m256i scales(const block & b) {
        return _mm256_and_si256(_mm256_cvtepu8_epi16(load16(b.scales)), _mm256_set1_epi16(15));
    }
    static LLAMA_CORE_INLINE __m256i minimums(const block & b) {
        return _mm256_srli_epi16(_mm256_cvtepu8_epi16(load16(b.scales)), 4);
    }
    static LLAMA_CORE_INLINE __m256i quants(const block & b, int group) {
        return bits(load32(b.qs + group / 4 * 32), group % 4 * 2, 2);
    }
};

struct q3_k : block_of_256<block_q3_K> {
    static constexpr int OFFSET = 4;

    static LLAMA_CORE_INLINE __m256i scales(const block & b) {
        const __m256i low  = _mm256_srlv_epi32(repeat8(b.scales), _mm256_setr_epi32(0, 0, 4, 4, 0, 0, 0, 0));
        const __m256i high = _mm256_srlv_epi32(repeat4(b.scales + 8), _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
        const __m128i both = _mm256_castsi256_si128(_mm256_or_si256(bits(low, 0, 4), bits(high, 0, 2, 4)));
        return _mm256_cvtepi8_epi16(_mm_sub_epi8(both, _mm_set1_epi8(32)));
    }
    static LLAMA_CORE_INLINE __m256i quants(const block & b, int group) {
        return _mm256_or_si256(bits(load32(b.qs + group / 4 * 32), group % 4 * 2, 2), bits(load32(b.hmask), group, 1, 2));
    }
};

struct q4_k : with_six_bit_scales<block_q4_K> {
    static LLAMA_CORE_INLINE __m256i quants(const block & b, int group) {
        return bits(load32(b.qs + group / 2 * 32), group % 2 * 4, 4);
    }
};

struct q5_k : with_six_bit_scales<block_q5_K> {
    static LLAMA_CORE_INLINE __m256i quants(const block & b, int group) {
        return _mm256_or_si256(bits(load32(b.qs + group / 2 * 32), group % 2 * 4, 4), bits(load32(b.qh), group, 1, 4));
    }
};

struct q6_k : block_of_256<block_q6_K> {
    static constexpr int OFFSET = 32;

    static LLAMA_CORE_INLINE __m256i scales(const block & b) { return _mm256_cvtepi8_epi16(load16(b.scales)); }
    static LLAMA_CORE_INLINE __m256i quants(const block & b, int group) {
        const int half = group / 4, part = group % 4;
        return _mm256_or_si256(bits(load32(b.ql + half * 64 + part % 2 * 32), part / 2 * 4, 4),
                               bits(load32(b.qh + half * 32), part * 2, 2, 4));
    }
};

struct iq4_xs : block_of_256<block_iq4_xs> {
    static constexpr bool IS_SIGNED = true;

    static LLAMA_CORE_INLINE __m256i scales(const block & b) {
        const __m256i steps = _mm256_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14);
        const __m256i low   = _mm256_srlv_epi32(repeat4(b.scales_l), _mm256_slli_epi32(steps, 1));
        const __m256i high  = _mm256_srlv_epi32(_mm256_set1_epi32(b.scales_h << 4), steps);
        const __m256i both  = _mm256_or_si256(_mm256_and_si256(low, _mm256_set1_epi32(0x0f)),
                                              _mm256_and_si256(high, _mm256_set1_epi32(0x30)));
        return _mm256_sub_epi16(_mm256_or_si256(both, _mm256_slli_epi32(both, 16)), _mm256_set1_epi16(32));
    }
    static LLAMA_CORE_INLINE __m256i quants(const block & b, int group) {
        return look_up(IQ4_VALUES, nibbles(b.qs + group * 16));
    }
};

}  // namespace llama_core
