// Ways to compute exp(x) in f32.
#pragma once
#include "common.h"

inline float exp_library(float x) { return __builtin_expf(x); }

// Clamped, reduced by a two-part ln 2, then a Taylor polynomial: the form of most vector libraries.
inline float exp_clamped(float x) {
    x = min(max(x, -87.3f), 88.3f);
    float n = __builtin_rintf(x * 1.44269504f);
    float r = x - n * 0.693359375f + n * 2.12194440e-4f;
    float series = 1.0f;
    for (int term = 7; term > 0; term--) series = 1.0f + series * r / term;
    return series * from_bits(uint32_t(int(n) + 127) << 23);
}

// A power of two, split into its whole part and a polynomial of the rest. It gives 0 below the normal range.
inline float exp_by_exp2(float x) {
    float power = min(x * 1.44269504f, 127.0f);
    if (power < -126.0f) return 0.0f;
    float n = __builtin_rintf(power);
    float r = (power - n) * 0.693147181f;
    float series = 1.0f + r * (1.0f + r * (0.5f + r * (1 / 6.0f + r * (1 / 24.0f + r * (1 / 120.0f + r / 720.0f)))));
    return series * from_bits(uint32_t(int(n) + 127) << 23);
}
