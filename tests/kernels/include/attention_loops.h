// The loops of `causal_attention`, around a function that mixes the values for one query.
#pragma once
#include "common.h"

constexpr int HEADS = 4, KEY_HEADS = 2, DIM = 32;

// One head's values.
struct Values {
    const uint16_t* first;
    float at(int key, int d) const { return from_bf16(first[key * KEY_HEADS * DIM + d]); }
};

// `out` starts as zeros.
using Mix = void (*)(const float* scores, int count, Values values, float* out);

inline void attend(const uint16_t* Q, float* output, const uint16_t* K, const uint16_t* V, int M, int S, Mix mix) {
    Scratch<float> scores(S);
    for (int row = 0; row < M * HEADS; row++) {
        int visible = S - M + row / HEADS + 1;
        int start = row % HEADS / (HEADS / KEY_HEADS) * DIM;
        for (int s = 0; s < visible; s++) {
            float dot = 0.0f;
            for (int d = 0; d < DIM; d++) {
                dot += from_bf16(Q[row * DIM + d]) * from_bf16(K[start + s * KEY_HEADS * DIM + d]);
            }
            scores[s] = dot * (1.0f / __builtin_sqrtf(DIM));
        }
        for (int d = 0; d < DIM; d++) output[row * DIM + d] = 0.0f;
        mix(scores, visible, {V + start}, output + row * DIM);
    }
}

inline float largest(const float* scores, int count) {
    float peak = scores[0];
    for (int s = 1; s < count; s++) peak = max(peak, scores[s]);
    return peak;
}

// Weights each value by exp(score - shift), and multiplies by the reciprocal of the total.
inline void mix_shifted(const float* scores, int count, Values values, float* out, float shift, float (*exp)(float)) {
    float total = 0.0f;
    for (int s = 0; s < count; s++) {
        float share = exp(scores[s] - shift);
        total += share;
        for (int d = 0; d < DIM; d++) out[d] += share * values.at(s, d);
    }
    for (int d = 0; d < DIM; d++) out[d] *= 1.0f / total;
}
