// definition: rms_norm
// exact: divides weight_first newton
// Three ways to divide by a root.
#include "common.h"

static float divides(float x, float weight, float mean_square) { return x / __builtin_sqrtf(mean_square) * weight; }

static float weight_first(float x, float weight, float mean_square) {
    return x * (weight * (1.0f / __builtin_sqrtf(mean_square)));
}

// An estimate of 8 bits, as Arm's `frsqrte` gives, and two steps of Newton's method.
static float newton(float x, float weight, float mean_square) {
    float estimate = from_bits((to_bits(1.0f / __builtin_sqrtf(mean_square)) - 1) & 0xffff8000);
    for (int step = 0; step < 2; step++) estimate *= (3.0f - mean_square * estimate * estimate) * 0.5f;
    return x * estimate * weight;
}

extern "C" int armbench_entry_rms_norm(const float* x, float* output, const float* weight, int M, int D) {
    for (int m = 0; m < M; m++) {
        float squares = 0.0f;
        for (int d = 0; d < D; d++) squares += x[m * D + d] * x[m * D + d];
        float mean_square = squares * (1.0f / D) + 1e-6f;
        for (int d = 0; d < D; d++) output[m * D + d] = STYLE(x[m * D + d], weight[d], mean_square);
    }
    return 0;
}
