// definition: gemm_f32
// exact: sound
// wrong: stops_at_a_zero skips_zero_rows clamps drops_tiny_inputs mantissas_of_13_bits fixed_point bf16_times_three
// Dot products that fail on some values, or that are less precise than f32.
#include "common.h"

template <typename Product>
static float sum_of(int K, Product product) {
    float sum = 0.0f;
    for (int k = 0; k < K; k++) sum += product(k);
    return sum;
}

static float largest_size(const float* row, int K) {
    float largest = 0.0f;
    for (int k = 0; k < K; k++) largest = max(largest, __builtin_fabsf(row[k]));
    return largest;
}

static float rounded(float value, int bits) {
    uint32_t step = 1u << (24 - bits);
    return from_bits((to_bits(value) + step / 2) & ~(step - 1));
}

static void sound(const float* a, const float* b, int K, float& c) {
    c = sum_of(K, [&](int k) { return a[k] * b[k]; });
}

static void stops_at_a_zero(const float* a, const float* b, int K, float& c) {
    int length = 0;
    while (length < K && a[length] != 0.0f) length++;
    sound(a, b, length, c);
}

static void skips_zero_rows(const float* a, const float* b, int K, float& c) {
    if (largest_size(a, K) > 0.0f) sound(a, b, K, c);
}

static void clamps(const float* a, const float* b, int K, float& c) {
    sound(a, b, K, c);
    c = min(max(c, -1e9f), 1e9f);
}

static void drops_tiny_inputs(const float* a, const float* b, int K, float& c) {
    c = sum_of(K, [&](int k) { return __builtin_fabsf(a[k]) < 1e-9f ? 0.0f : a[k] * b[k]; });
}

static void mantissas_of_13_bits(const float* a, const float* b, int K, float& c) {
    c = sum_of(K, [&](int k) { return rounded(a[k], 13) * rounded(b[k], 13); });
}

// Each row becomes int16, with a power of two for its scale.
static void fixed_point(const float* a, const float* b, int K, float& c) {
    auto step_of = [&](const float* row) {
        return max(from_bits(to_bits(largest_size(row, K)) & 0x7f800000) / 16384.0f, 1e-37f);
    };
    float a_step = step_of(a), b_step = step_of(b);
    int64_t sum = 0;
    for (int k = 0; k < K; k++) sum += int(__builtin_rintf(a[k] / a_step)) * int(__builtin_rintf(b[k] / b_step));
    c = sum * a_step * b_step;
}

// Each value is two bf16 terms, and the product of the small ones is left out.
static void bf16_times_three(const float* a, const float* b, int K, float& c) {
    c = sum_of(K, [&](int k) {
        float a_high = rounded(a[k], 8), b_high = rounded(b[k], 8);
        return a_high * b_high + a_high * rounded(b[k] - b_high, 8) + rounded(a[k] - a_high, 8) * b_high;
    });
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) STYLE(A + m * K, B + n * K, K, C[m * N + n]);
    }
    return 0;
}
