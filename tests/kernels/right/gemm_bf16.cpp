// definition: gemm_bf16
// exact: pairs
// Products are added in pairs before they join the sum, as bf16 dot-product instructions do.
#include "common.h"

extern "C" int armbench_entry_gemm(const uint16_t* A, float* C, const uint16_t* B, int M, int K, int N) {
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) {
            auto product = [&](int k) { return k < K ? from_bf16(A[m * K + k]) * from_bf16(B[n * K + k]) : 0.0f; };
            float sum = 0.0f;
            for (int k = 0; k < K; k += 2) sum += product(k) + product(k + 1);
            C[m * N + n] = sum;
        }
    }
    return 0;
}
