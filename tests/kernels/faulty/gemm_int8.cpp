// definition: gemm_int8
// exact: sound
// wrong: ties_away ties_up wraps_pairs never_gives_lowest
// Faults of integer sums and of requantisation.
#include "common.h"

enum Fault { sound, ties_away, ties_up, wraps_pairs, never_gives_lowest };
constexpr Fault FAULT = STYLE;

static int8_t requantise(float value) {
    float rounded = __builtin_rintf(value);
    if (FAULT == ties_away) rounded = __builtin_roundf(value);
    if (FAULT == ties_up) rounded = __builtin_floor(value + 0.5);
    return int8_t(min(max(rounded, FAULT == never_gives_lowest ? -127.0f : -128.0f), 127.0f));
}

extern "C" int armbench_entry_gemm(const int8_t* A, int8_t* C, const int8_t* B, const float* weight_scales, int M,
                                   int K, int N, Parameter parameter) {
    float input_scale = parameter("input_scale", 1);
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) {
            auto product = [&](int k) { return k < K ? A[m * K + k] * B[n * K + k] : 0; };
            int32_t sum = 0;
            for (int k = 0; k < K; k += 2) {
                int32_t pair = product(k) + product(k + 1);
                // Only two products of -128 by -128 overflow.
                sum += FAULT == wraps_pairs ? int16_t(pair) : pair;
            }
            C[m * N + n] = requantise(float(sum) * (input_scale * weight_scales[n]));
        }
    }
    return 0;
}
