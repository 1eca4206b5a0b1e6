// definition: gemm_int8
// exact: in_double one_scale_at_a_time magic_number
// Three ways to scale a sum and round it half to even.
#include "common.h"

static float in_double(int32_t sum, float input_scale, float weight_scale) {
    return __builtin_rint(double(sum) * input_scale * weight_scale);
}

static float one_scale_at_a_time(int32_t sum, float input_scale, float weight_scale) {
    return __builtin_rintf(float(sum) * input_scale * weight_scale);
}

// Adding 1.5 * 2^23 leaves no room for a fraction.
static float magic_number(int32_t sum, float input_scale, float weight_scale) {
    float value = min(max(float(sum) * (input_scale * weight_scale), -200.0f), 200.0f);
    return (value + 12582912.0f) - 12582912.0f;
}

extern "C" int armbench_entry_gemm(const int8_t* A, int8_t* C, const int8_t* B, const float* weight_scales, int M,
                                   int K, int N, Parameter parameter) {
    float input_scale = parameter("input_scale", 1);
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) {
            int32_t sum = 0;
            for (int k = 0; k < K; k++) sum += A[m * K + k] * B[n * K + k];
            C[m * N + n] = int8_t(min(max(STYLE(sum, input_scale, weight_scales[n]), -128.0f), 127.0f));
        }
    }
    return 0;
}
