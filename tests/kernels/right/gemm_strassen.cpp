// definition: gemm_f32
// exact: one_level
// Strassen's seven products of quarters. Odd sizes are padded with zeros.
#include "common.h"

// How much of each quarter, in row-major order, a product takes from A and from the transpose of B, and gives to C.
struct Product {
    int a[4], b[4], c[4];
};

constexpr Product PRODUCTS[] = {
    {{1, 0, 0, 1}, {1, 0, 0, 1}, {1, 0, 0, 1}},   {{0, 0, 1, 1}, {1, 0, 0, 0}, {0, 0, 1, -1}},
    {{1, 0, 0, 0}, {0, 1, 0, -1}, {0, 1, 0, 1}},  {{0, 0, 0, 1}, {-1, 0, 1, 0}, {1, 0, 1, 0}},
    {{1, 1, 0, 0}, {0, 0, 0, 1}, {-1, 1, 0, 0}},  {{-1, 0, 1, 0}, {1, 1, 0, 0}, {0, 0, 0, 1}},
    {{0, 1, 0, -1}, {0, 0, 1, 1}, {1, 0, 0, 0}},
};

static void combine(const float* matrix, int rows, int K, const int (&signs)[4], float* sum) {
    int half_rows = (rows + 1) / 2, half_k = (K + 1) / 2;
    for (int i = 0; i < half_rows * half_k; i++) sum[i] = 0.0f;
    for (int row = 0; row < rows; row++) {
        for (int k = 0; k < K; k++) {
            int sign = signs[row / half_rows * 2 + k / half_k];
            if (sign != 0) sum[row % half_rows * half_k + k % half_k] += sign * matrix[row * K + k];
        }
    }
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    int half_m = (M + 1) / 2, half_k = (K + 1) / 2, half_n = (N + 1) / 2;
    Scratch<float> a(half_m * half_k), b(half_n * half_k);
    for (int i = 0; i < M * N; i++) C[i] = 0.0f;
    for (const Product& product : PRODUCTS) {
        combine(A, M, K, product.a, a);
        combine(B, N, K, {product.b[0], product.b[2], product.b[1], product.b[3]}, b);
        for (int i = 0; i < half_m; i++) {
            for (int j = 0; j < half_n; j++) {
                float dot = 0.0f;
                for (int k = 0; k < half_k; k++) dot += a[i * half_k + k] * b[j * half_k + k];
                for (int quarter = 0; quarter < 4; quarter++) {
                    int m = i + quarter / 2 * half_m, n = j + quarter % 2 * half_n;
                    if (m < M && n < N && product.c[quarter] != 0) C[m * N + n] += product.c[quarter] * dot;
                }
            }
        }
    }
    return 0;
}
