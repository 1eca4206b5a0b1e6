// definition: causal_attention
// exact: sound
// wrong: subtracts_nothing subtracts_first_score peak_starts_at_zero peak_starts_at_half_limit crude_exp
// Softmaxes that overflow, underflow or are imprecise.
#include "attention_loops.h"
#include "exponentials.h"

static void sound(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, largest(scores, count), exp_library);
}

static void subtracts_nothing(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, 0.0f, exp_library);
}

static void subtracts_first_score(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, scores[0], exp_library);
}

static void peak_starts_at_zero(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, max(0.0f, largest(scores, count)), exp_library);
}

static void peak_starts_at_half_limit(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, max(-65504.0f, largest(scores, count)), exp_library);
}

// Good to about 10 bits.
static void crude_exp(const float* scores, int count, Values values, float* out) {
    auto exp = [](float x) { return from_bits(to_bits(exp_library(x)) & 0xffffc000); };
    mix_shifted(scores, count, values, out, largest(scores, count), exp);
}

extern "C" int armbench_entry_gqa(const uint16_t* Q, float* output, const uint16_t* K, const uint16_t* V, int M,
                                  int S) {
    attend(Q, output, K, V, M, S, STYLE);
    return 0;
}
