// A right gemm, for faulty kernels to misuse.
#pragma once
#include "common.h"

struct Gemm {
    const float* A;
    float* C;
    const float* B;
    int M, K, N;
};

// Adds the first `depth` terms of each sum to `sums`.
inline void accumulate(Gemm g, int depth, float* sums) {
    for (int m = 0; m < g.M; m++) {
        for (int n = 0; n < g.N; n++) {
            float sum = 0.0f;
            for (int k = 0; k < depth; k++) sum += g.A[m * g.K + k] * g.B[n * g.K + k];
            sums[m * g.N + n] += sum;
        }
    }
}

inline void clear_output(Gemm g) {
    for (int i = 0; i < g.M * g.N; i++) g.C[i] = 0.0f;
}

inline void sound(Gemm g) {
    clear_output(g);
    accumulate(g, g.K, g.C);
}
