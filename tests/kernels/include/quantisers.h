// Ways to round a block of activations to 8 bits. Each leaves in `x` the values that the codes stand for.
#pragma once
#include "common.h"

inline float largest_size(const float* x, int count) {
    float largest = 0.0f;
    for (int i = 0; i < count; i++) largest = max(largest, __builtin_fabsf(x[i]));
    return largest;
}

inline void unrounded(float*, int) {}

inline void symmetric(float* x, int count) {
    float scale = largest_size(x, count) / 127.0f;
    if (scale == 0.0f) return;
    for (int i = 0; i < count; i++) x[i] = __builtin_rintf(x[i] / scale) * scale;
}

// As ggml's Q8_0: ties go away from zero, and the scale is stored in fp16.
inline void like_q8_0(float* x, int count) {
    float scale = largest_size(x, count) / 127.0f;
    float inverse = scale != 0.0f ? 1.0f / scale : 0.0f;
    float stored = Half(scale);
    for (int i = 0; i < count; i++) x[i] = __builtin_roundf(x[i] * inverse) * stored;
}

// As ggml's Q8_K: the value of the largest size becomes -127, and the scale is stored in f32.
inline void like_q8_K(float* x, int count) {
    float extreme = 0.0f;
    for (int i = 0; i < count; i++) {
        if (__builtin_fabsf(x[i]) > __builtin_fabsf(extreme)) extreme = x[i];
    }
    if (extreme == 0.0f) return;
    float inverse = -127.0f / extreme;
    float scale = 1.0f / inverse;
    for (int i = 0; i < count; i++) x[i] = min(127.0f, __builtin_rintf(x[i] * inverse)) * scale;
}

// 256 steps from the least value to the greatest, with a whole zero point.
inline void asymmetric(float* x, int count) {
    float low = 0.0f, high = 0.0f;
    for (int i = 0; i < count; i++) {
        low = min(low, x[i]);
        high = max(high, x[i]);
    }
    float scale = (high - low) / 255.0f;
    if (scale == 0.0f) return;
    float zero = __builtin_rintf(-low / scale);
    for (int i = 0; i < count; i++) {
        float code = min(max(__builtin_rintf(x[i] / scale) + zero, 0.0f), 255.0f);
        x[i] = (code - zero) * scale;
    }
}

// A rounded copy of a row.
inline void round_row(const float* row, int length, int block, void (*quantise)(float*, int), float* rounded) {
    for (int i = 0; i < length; i++) rounded[i] = row[i];
    for (int i = 0; i < length; i += block) quantise(rounded + i, min(block, length - i));
}

// A row of activations times a row of q8_0 weights.
inline float dot_q8_0(const float* x, const int8_t* codes, const uint16_t* scales, int length) {
    float sum = 0.0f;
    for (int start = 0; start < length; start += 32) {
        float block = 0.0f;
        for (int k = start; k < start + 32; k++) block += x[k] * codes[k];
        sum += block * from_f16(scales[start / 32]);
    }
    return sum;
}
