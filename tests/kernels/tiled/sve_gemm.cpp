// definition: gemm_f32
// SVE dot products of two rows at a time, with a predicated tail, in blocks of 128 terms.
#include <arm_sve.h>

#include "common.h"

constexpr int KC = 128;

static void two_dots(const float* a0, const float* a1, const float* b, int depth, float* dots) {
    int lanes = svcntw();
    svbool_t all = svptrue_b32();
    svfloat32_t first = svdup_f32(0.0f), second = svdup_f32(0.0f);
    int k = 0;
    for (; k + lanes <= depth; k += lanes) {
        svfloat32_t weights = svld1(all, b + k);
        first = svmla_x(all, first, svld1(all, a0 + k), weights);
        second = svmla_x(all, second, svld1(all, a1 + k), weights);
    }
    svbool_t live = svwhilelt_b32(k, depth);
    svfloat32_t weights = svld1(live, b + k);
    first = svmla_m(live, first, svld1(live, a0 + k), weights);
    second = svmla_m(live, second, svld1(live, a1 + k), weights);
    dots[0] = svaddv(all, first);
    dots[1] = svaddv(all, second);
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    for (int k0 = 0; k0 < K; k0 += KC) {
        int depth = min(KC, K - k0);
        for (int m = 0; m < M; m += 2) {
            int next = min(m + 1, M - 1);
            for (int n = 0; n < N; n++) {
                float dots[2];
                two_dots(A + m * K + k0, A + next * K + k0, B + n * K + k0, depth, dots);
                C[m * N + n] = k0 > 0 ? C[m * N + n] + dots[0] : dots[0];
                if (next > m) C[next * N + n] = k0 > 0 ? C[next * N + n] + dots[1] : dots[1];
            }
        }
    }
    return 0;
}
