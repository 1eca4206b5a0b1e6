// definition: causal_attention
// exact: clamped_exp by_exp2 normalises_first online
// Softmax in different orders, and with different exponentials.
#include "attention_loops.h"
#include "exponentials.h"

static void clamped_exp(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, largest(scores, count), exp_clamped);
}

static void by_exp2(const float* scores, int count, Values values, float* out) {
    mix_shifted(scores, count, values, out, largest(scores, count), exp_by_exp2);
}

static void normalises_first(const float* scores, int count, Values values, float* out) {
    float peak = largest(scores, count);
    float total = 0.0f;
    for (int s = 0; s < count; s++) total += exp_library(scores[s] - peak);
    for (int s = 0; s < count; s++) {
        float share = exp_library(scores[s] - peak) / total;
        for (int d = 0; d < DIM; d++) out[d] += share * values.at(s, d);
    }
}

static void online(const float* scores, int count, Values values, float* out) {
    float peak = scores[0];
    float total = 0.0f;
    for (int s = 0; s < count; s++) {
        float next_peak = max(peak, scores[s]);
        float shrink = exp_clamped(peak - next_peak);
        float share = exp_clamped(scores[s] - next_peak);
        for (int d = 0; d < DIM; d++) out[d] = out[d] * shrink + share * values.at(s, d);
        total = total * shrink + share;
        peak = next_peak;
    }
    for (int d = 0; d < DIM; d++) out[d] /= total;
}

extern "C" int armbench_entry_gqa(const uint16_t* Q, float* output, const uint16_t* K, const uint16_t* V, int M,
                                  int S) {
    attend(Q, output, K, V, M, S, STYLE);
    return 0;
}
