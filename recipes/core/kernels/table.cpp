#include "table.h"

#if defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include "x86/dots.h"
#include "x86/interleaved-nibbles.h"
#include "x86/interleaved-q2-k.h"
#include "x86/interleaved-q4-k.h"
#include "x86/panels.h"
#define LLAMA_CORE_AVX2
#endif

namespace llama_core {
namespace {

struct table {
    routines plain[GGML_TYPE_COUNT], interleaved[GGML_TYPE_COUNT];
};

#ifdef LLAMA_CORE_AVX2

template <auto gemm> void upstream(const product & p) {
    gemm(p.depth, p.out, p.out_stride, p.weights, p.activations, p.columns, p.rows);
}

constexpr table fill() {
    table t;
    t.plain[GGML_TYPE_Q4_0]   = { dots<q4_0>, panels<q4_0> };
    t.plain[GGML_TYPE_Q5_0]   = { dots<q5_0>, panels<q5_0> };
    t.plain[GGML_TYPE_Q8_0]   = { dots<q8_0>, panels<q8_0> };
    t.plain[GGML_TYPE_IQ4_NL] = { dots<iq4_nl>, panels<iq4_nl> };
    t.plain[GGML_TYPE_Q5_1]   = { dots<q5_1> };
    t.plain[GGML_TYPE_MXFP4]  = { dots<mxfp4> };
    t.plain[GGML_TYPE_Q2_K]   = { dots<q2_k> };
    t.plain[GGML_TYPE_Q3_K]   = { dots<q3_k> };
    t.plain[GGML_TYPE_Q4_K]   = { dots<q4_k> };
    t.plain[GGML_TYPE_Q5_K]   = { dots<q5_k> };
    t.plain[GGML_TYPE_Q6_K]   = { dots<q6_k> };
    t.plain[GGML_TYPE_IQ4_XS] = { dots<iq4_xs> };

    constexpr auto q8_0_group = ggml_quantize_mat_q8_0_4x8, q8_k_group = ggml_quantize_mat_q8_K_4x8;
    t.interleaved[GGML_TYPE_Q4_0]   = { nibbles_vector<q4_0x8>, upstream<ggml_gemm_q4_0_8x8_q8_0>, q8_0_group };
    t.interleaved[GGML_TYPE_IQ4_NL] = { nibbles_vector<iq4_nlx8>, upstream<ggml_gemm_iq4_nl_8x8_q8_0>, q8_0_group };
    t.interleaved[GGML_TYPE_MXFP4]  = { nibbles_vector<mxfp4x8>, upstream<ggml_gemm_mxfp4_8x8_q8_0>, q8_0_group };
    t.interleaved[GGML_TYPE_Q2_K]   = { q2_kx8_vector, upstream<ggml_gemm_q2_K_8x8_q8_K>, q8_k_group };
#ifdef __AVX512F__
    constexpr auto q4_k_matrix = upstream<ggml_gemm_q4_K_8x8_q8_K>;  // ours is no faster there
#else
    constexpr auto q4_k_matrix = q4_kx8_product<INTERLEAVED_COLUMNS, block_q8_Kx4>;
#endif
    t.interleaved[GGML_TYPE_Q4_K] = { q4_kx8_product<1, block_q8_K>, q4_k_matrix, q8_k_group, interleave_q4_k };
    return t;
}

#else

constexpr table fill() {
    return {};
}

#endif

// Filled by the compiler: a kernel is opened to ask for its score on CPUs that cannot run it.
constexpr table TABLE = fill();

}  // namespace

const routines * routines_for(ggml_type type, layout order) {
    const routines & found = (order == layout::plain ? TABLE.plain : TABLE.interleaved)[type];
    return found.vector ? &found : nullptr;
}

}  // namespace llama_core
