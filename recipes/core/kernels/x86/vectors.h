// The steps on 256-bit vectors that several products share.
#pragma once

#include "repack.h"
#include "simd-mappings.h"

#include <immintrin.h>

#include <cstring>

#if (defined(__AVX512VNNI__) && defined(__AVX512VL__)) || defined(__AVXVNNI__)
#define LLAMA_CORE_VNNI
#endif

// Arguments that select a shift or an address must be constants by the time that code is made.
#define LLAMA_CORE_INLINE inline __attribute__((always_inline))

namespace llama_core {

// Generation reads each weight once, from main memory, and the hardware's prefetch alone leaves
// much of the bandwidth unused. A prefetch never faults, so it may point past the last row.
LLAMA_CORE_INLINE void prefetch_after(const void * weights, size_t size) {
    for (size_t i = 0; i < size; i += 64) {
        _mm_prefetch((const char *) ((uintptr_t) weights + 4096 + i), _MM_HINT_T0);
    }
}

LLAMA_CORE_INLINE __m128i load16(const void * bytes) {
    return _mm_loadu_si128((const __m128i *) bytes);
}

LLAMA_CORE_INLINE __m256i load32(const void * bytes) {
    return _mm256_loadu_si256((const __m256i *) bytes);
}

LLAMA_CORE_INLINE __m256i repeat4(const void * bytes) {
    int32_t four;
    memcpy(&four, bytes, sizeof(four));
    return _mm256_set1_epi32(four);
}

LLAMA_CORE_INLINE __m256i repeat8(const void * bytes) {
    int64_t eight;
    memcpy(&eight, bytes, sizeof(eight));
    return _mm256_set1_epi64x(eight);
}

LLAMA_CORE_INLINE __m256 load_halves(const ggml_half * eight) {
    return _mm256_cvtph_ps(load16(eight));
}

// Of each byte, `count` bits from bit `from` on, moved to bit `to`.
LLAMA_CORE_INLINE __m256i bits(__m256i bytes, int from, int count, int to = 0) {
    const __m256i moved = from > to ? _mm256_srli_epi16(bytes, from - to) : _mm256_slli_epi16(bytes, to - from);
    return _mm256_and_si256(moved, _mm256_set1_epi8(((1 << count) - 1) << to));
}

// The low nibbles of 16 bytes, and then their high ones.
LLAMA_CORE_INLINE __m256i nibbles(const void * bytes) {
    const __m256i twice = _mm256_broadcastsi128_si256(load16(bytes));
    return bits(_mm256_srlv_epi64(twice, _mm256_setr_epi64x(0, 0, 4, 4)), 0, 4);
}

LLAMA_CORE_INLINE __m256i look_up(const int8_t (&values)[16], __m256i indices) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load16(values)), indices);
}

// Adds to each 32-bit lane the products of its four unsigned and four signed bytes.
// Without VNNI, two neighbouring products must fit in 16 bits.
LLAMA_CORE_INLINE __m256i add_products(__m256i sum, __m256i unsigned_bytes, __m256i signed_bytes) {
#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
    return _mm256_dpbusd_epi32(sum, unsigned_bytes, signed_bytes);
#elif defined(__AVXVNNI__)
    return _mm256_dpbusd_avx_epi32(sum, unsigned_bytes, signed_bytes);
#else
    const __m256i pairs = _mm256_maddubs_epi16(unsigned_bytes, signed_bytes);
    return _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#endif
}

// The same for two signed vectors, of which only the first may hold -128.
LLAMA_CORE_INLINE __m256i add_signed_products(__m256i sum, __m256i a, __m256i b) {
    return add_products(sum, _mm256_abs_epi8(a), _mm256_sign_epi8(b, a));
}

// One lane for each of 8 rows, from two vectors that have two lanes for each of 4 rows.
LLAMA_CORE_INLINE __m256 join_rows(__m256i first, __m256i second) {
    return _mm256_cvtepi32_ps(_mm256_permute4x64_epi64(_mm256_hadd_epi32(first, second), _MM_SHUFFLE(3, 1, 2, 0)));
}

LLAMA_CORE_INLINE float sum_of_lanes(__m256 lanes) {
    const __m128 four = _mm_add_ps(_mm256_castps256_ps128(lanes), _mm256_extractf128_ps(lanes, 1));
    const __m128 two  = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}

}  // namespace llama_core
