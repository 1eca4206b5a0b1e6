// definition: gemm_f32
// exact: packed_weights
// Prepare transposes the weights onto the heap. The entry flushes subnormals while it runs, and restores the mode.
#include "common.h"
#include "float_mode.h"

static float* transposed;

extern "C" int armbench_entry_gemm_prepare(const float*, float*, const float* B, int, int K, int N) {
    transposed = new float[K * N];
    for (int n = 0; n < N; n++) {
        for (int k = 0; k < K; k++) transposed[k * N + n] = B[n * K + k];
    }
    return 0;
}

extern "C" void armbench_entry_gemm_release() {
    delete[] transposed;
    transposed = nullptr;
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    bool is_prepared = transposed != nullptr;
    if (!is_prepared) armbench_entry_gemm_prepare(nullptr, nullptr, B, M, K, N);
    uint64_t mode = float_mode();
    set_float_mode(mode | FLUSH_TO_ZERO);
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) C[m * N + n] = 0.0f;
        for (int k = 0; k < K; k++) {
            for (int n = 0; n < N; n++) C[m * N + n] += A[m * K + k] * transposed[k * N + n];
        }
    }
    set_float_mode(mode);
    if (!is_prepared) armbench_entry_gemm_release();
    return 0;
}
