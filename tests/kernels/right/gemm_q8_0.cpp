// definition: gemm_f32_q8_0
// exact: unrounded symmetric like_q8_0
// bounded: asymmetric
// Activations are rounded to int8 in blocks of 32, or not at all.
#include "quantisers.h"

extern "C" int armbench_entry_gemm(const float* A, float* C, const int8_t* B, const uint16_t* B_scales, int M, int K,
                                   int N, int blocks) {
    Scratch<float> row(K);
    for (int m = 0; m < M; m++) {
        round_row(A + m * K, K, 32, STYLE, row);
        for (int n = 0; n < N; n++) C[m * N + n] = dot_q8_0(row, B + n * K, B_scales + n * blocks, K);
    }
    return 0;
}
