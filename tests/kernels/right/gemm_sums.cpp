// definition: gemm_f32
// exact: forward reverse fused sixteen_lanes blocks_of_256 pairwise kahan in_double skips_zeros
// One dot product for each output, summed in different orders and widths.
#include "common.h"

// The volatile product keeps the compiler from fusing it.
static float forward(const float* a, const float* b, int K) {
    float sum = 0.0f;
    for (int k = 0; k < K; k++) {
        volatile float product = a[k] * b[k];
        sum += product;
    }
    return sum;
}

static float reverse(const float* a, const float* b, int K) {
    float sum = 0.0f;
    for (int k = K - 1; k >= 0; k--) sum += a[k] * b[k];
    return sum;
}

static float fused(const float* a, const float* b, int K) {
    float sum = 0.0f;
    for (int k = 0; k < K; k++) sum = __builtin_fmaf(a[k], b[k], sum);
    return sum;
}

static float sixteen_lanes(const float* a, const float* b, int K) {
    float lanes[16] = {};
    for (int k = 0; k < K; k++) lanes[k % 16] += a[k] * b[k];
    for (int half = 8; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    }
    return lanes[0];
}

static float blocks_of_256(const float* a, const float* b, int K) {
    float sum = 0.0f;
    for (int k = 0; k < K; k += 256) sum += fused(a + k, b + k, min(256, K - k));
    return sum;
}

static float pairwise(const float* a, const float* b, int K) {
    if (K <= 4) return fused(a, b, K);
    int half = K / 2;
    return pairwise(a, b, half) + pairwise(a + half, b + half, K - half);
}

static float kahan(const float* a, const float* b, int K) {
    float sum = 0.0f, lost = 0.0f;
    for (int k = 0; k < K; k++) {
        float term = a[k] * b[k] - lost;
        float next = sum + term;
        lost = (next - sum) - term;
        sum = next;
    }
    return sum;
}

static float in_double(const float* a, const float* b, int K) {
    double sum = 0.0;
    for (int k = 0; k < K; k++) sum += double(a[k]) * b[k];
    return sum;
}

static float skips_zeros(const float* a, const float* b, int K) {
    float sum = 0.0f;
    for (int k = 0; k < K; k++) {
        if (a[k] != 0.0f) sum += a[k] * b[k];
    }
    return sum;
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) C[m * N + n] = STYLE(A + m * K, B + n * K, K);
    }
    return 0;
}
