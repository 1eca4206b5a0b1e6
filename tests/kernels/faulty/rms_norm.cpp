// definition: rms_norm
// exact: sound
// wrong: no_epsilon epsilon_outside_the_root estimate_of_12_bits
// Faults that only small rows show, and a reciprocal root that is not refined.
#include "common.h"

static float sound(float mean_square) { return 1.0f / __builtin_sqrtf(mean_square + 1e-6f); }
static float no_epsilon(float mean_square) { return mean_square > 0.0f ? 1.0f / __builtin_sqrtf(mean_square) : 0.0f; }
static float epsilon_outside_the_root(float mean_square) { return 1.0f / (__builtin_sqrtf(mean_square) + 1e-6f); }
static float estimate_of_12_bits(float mean_square) {
    return from_bits((to_bits(sound(mean_square)) + 0x800) & ~0xfff);
}

extern "C" int armbench_entry_rms_norm(const float* x, float* output, const float* weight, int M, int D) {
    for (int m = 0; m < M; m++) {
        float squares = 0.0f;
        for (int d = 0; d < D; d++) squares += x[m * D + d] * x[m * D + d];
        float scale = STYLE(squares / D);
        for (int d = 0; d < D; d++) output[m * D + d] = x[m * D + d] * scale * weight[d];
    }
    return 0;
}
