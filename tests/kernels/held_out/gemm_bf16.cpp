// definition: gemm_bf16
// Weights are widened into panels of 16 columns by 64 terms. Rows go six at a time, then two, then one.
#include "common.h"

constexpr int NR = 16, KC = 64, MC = 96;

static void multiply(const uint16_t* a, const float* panel, float* c, int K, int N, int rows, int columns, int depth) {
    float sums[6][NR] = {};
    for (int k = 0; k < depth; k++) {
        for (int i = 0; i < rows; i++) {
            float value = from_bits(uint32_t(a[i * K + k]) << 16);
            for (int j = 0; j < NR; j++) sums[i][j] += value * panel[k * NR + j];
        }
    }
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) c[i * N + j] += sums[i][j];
    }
}

extern "C" int armbench_entry_gemm(const uint16_t* A, float* C, const uint16_t* B, int M, int K, int N) {
    float panel[KC * NR];
    for (int m0 = 0; m0 < M; m0 += MC) {
        int end = min(M, m0 + MC);
        for (int i = m0 * N; i < end * N; i++) C[i] = 0.0f;
        for (int n = 0; n < N; n += NR) {
            int columns = min(NR, N - n);
            for (int k0 = 0; k0 < K; k0 += KC) {
                int depth = min(KC, K - k0);
                for (int j = 0; j < NR; j++) {
                    for (int k = 0; k < depth; k++) {
                        panel[k * NR + j] = j < columns ? from_bf16(B[(n + j) * K + k0 + k]) : 0.0f;
                    }
                }
                int m = m0;
                for (; m + 6 <= end; m += 6) multiply(A + m * K + k0, panel, C + m * N + n, K, N, 6, columns, depth);
                for (; m + 2 <= end; m += 2) multiply(A + m * K + k0, panel, C + m * N + n, K, N, 2, columns, depth);
                if (m < end) multiply(A + m * K + k0, panel, C + m * N + n, K, N, 1, columns, depth);
            }
        }
    }
    return 0;
}
