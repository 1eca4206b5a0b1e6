// definition: gemm_f32_q8_0
// exact: sound
// wrong: flushes_subnormal_scales divides_by_zero_block seven_bits truncates one_scale_for_a_row
// Faults of block scales, and quantisers of activations that lose more than they may.
#include "quantisers.h"

enum Fault { sound, flushes_subnormal_scales, divides_by_zero_block, seven_bits, truncates, one_scale_for_a_row };
constexpr Fault FAULT = STYLE;

static void quantise(float* x, int count) {
    float scale = largest_size(x, count) / (FAULT == seven_bits ? 63.0f : 127.0f);
    if (scale == 0.0f && FAULT != divides_by_zero_block) return;
    for (int i = 0; i < count; i++) {
        x[i] = (FAULT == truncates ? __builtin_truncf(x[i] / scale) : __builtin_rintf(x[i] / scale)) * scale;
    }
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const int8_t* B, const uint16_t* B_scales, int M, int K,
                                   int N, int blocks) {
    Scratch<uint16_t> scales(N * blocks);
    for (int i = 0; i < N * blocks; i++) {
        bool is_subnormal = (B_scales[i] & 0x7c00) == 0;
        scales[i] = FAULT == flushes_subnormal_scales && is_subnormal ? 0 : B_scales[i];
    }
    Scratch<float> row(K);
    for (int m = 0; m < M; m++) {
        round_row(A + m * K, K, FAULT == one_scale_for_a_row ? K : 32, quantise, row);
        for (int n = 0; n < N; n++) C[m * N + n] = dot_q8_0(row, B + n * K, scales + n * blocks, K);
    }
    return 0;
}
