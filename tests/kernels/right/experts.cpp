// definition: moe_q8_0
// exact: unrounded symmetric like_q8_0
// bounded: asymmetric
// The activations of both layers are rounded to int8 in blocks of 32, or not at all. The router sees them unrounded.
#include "exponentials.h"
#include "quantisers.h"

constexpr int EMBEDDING = 128, HIDDEN = 64, EXPERTS = 4;

static int best_expert(const float* logits, int other_than) {
    int best = other_than == 0 ? 1 : 0;
    for (int e = 0; e < EXPERTS; e++) {
        if (e != other_than && logits[e] > logits[best]) best = e;
    }
    return best;
}

extern "C" int armbench_entry_moe(const float* tokens, float* output, const float* router, const int8_t* gate,
                                  const uint16_t* gate_scales, const int8_t* up, const uint16_t* up_scales,
                                  const int8_t* down, const uint16_t* down_scales, int n_tokens) {
    for (int t = 0; t < n_tokens; t++) {
        const float* token = tokens + t * EMBEDDING;
        float* out = output + t * EMBEDDING;
        float logits[EXPERTS] = {};
        for (int i = 0; i < EXPERTS * EMBEDDING; i++) logits[i / EMBEDDING] += router[i] * token[i % EMBEDDING];
        int first = best_expert(logits, -1);
        int chosen[] = {first, best_expert(logits, first)};
        float odds[] = {1.0f, exp_library(logits[chosen[1]] - logits[first])};

        float x[EMBEDDING];
        round_row(token, EMBEDDING, 32, STYLE, x);
        for (int i = 0; i < EMBEDDING; i++) out[i] = 0.0f;
        for (int rank = 0; rank < 2; rank++) {
            float hidden[HIDDEN];
            for (int i = 0; i < HIDDEN; i++) {
                int start = (chosen[rank] * HIDDEN + i) * EMBEDDING;
                float opening = dot_q8_0(x, gate + start, gate_scales + start / 32, EMBEDDING);
                float value = dot_q8_0(x, up + start, up_scales + start / 32, EMBEDDING);
                hidden[i] = opening / (1.0f + exp_clamped(-opening)) * value;
            }
            round_row(hidden, HIDDEN, 32, STYLE, hidden);
            float share = odds[rank] / (odds[0] + odds[1]);
            for (int i = 0; i < EMBEDDING; i++) {
                int start = (chosen[rank] * EMBEDDING + i) * HIDDEN;
                out[i] += share * dot_q8_0(hidden, down + start, down_scales + start / 32, HIDDEN);
            }
        }
    }
    return 0;
}
