// definition: gemm_int8
// Dot products of four bytes in a 2x4 tile, in blocks of 32 columns and 128 terms, then requantisation.
#include "common.h"

constexpr int MR = 2, NR = 4, NC = 32, KC = 128;

static int32_t dot4(const int8_t* a, const int8_t* b) {
    int32_t low = a[0] * b[0] + a[1] * b[1];
    int32_t high = a[2] * b[2] + a[3] * b[3];
    return low + high;
}

static void tile(const int8_t* a, const int8_t* b, int K, int depth, int rows, int columns, int32_t* sums) {
    int whole = depth / 4 * 4;
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            int32_t sum = 0;
            for (int k = 0; k < whole; k += 4) sum += dot4(a + i * K + k, b + j * K + k);
            for (int k = whole; k < depth; k++) sum += a[i * K + k] * b[j * K + k];
            sums[i * NC + j] += sum;
        }
    }
}

static int8_t requantise(int32_t sum, float scale) {
    float rounded = __builtin_rintf(float(sum) * scale);
    return int8_t(min(max(rounded, -128.0f), 127.0f));
}

static int8_t requantise_last(int32_t sum, float scale) {
    float value = float(sum) * scale;
    if (value >= 127.0f) return 127;
    if (value <= -128.0f) return -128;
    return int8_t(__builtin_rintf(value));
}

extern "C" int armbench_entry_gemm(const int8_t* A, int8_t* C, const int8_t* B, const float* weight_scales, int M,
                                   int K, int N, Parameter parameter) {
    float input_scale = parameter("input_scale", 1);
    for (int n0 = 0; n0 < N; n0 += NC) {
        int columns = min(NC, N - n0);
        for (int m = 0; m < M; m += MR) {
            int rows = min(MR, M - m);
            int32_t sums[MR * NC] = {};
            for (int k0 = 0; k0 < K; k0 += KC) {
                for (int j = 0; j < columns; j += NR) {
                    tile(A + m * K + k0, B + (n0 + j) * K + k0, K, min(KC, K - k0), rows, min(NR, columns - j),
                         sums + j);
                }
            }
            for (int i = 0; i < rows; i++) {
                int8_t* out = C + (m + i) * N + n0;
                int j = 0;
                for (; j < columns - columns % NR; j++) {
                    out[j] = requantise(sums[i * NC + j], input_scale * weight_scales[n0 + j]);
                }
                for (; j < columns; j++) {
                    out[j] = requantise_last(sums[i * NC + j], input_scale * weight_scales[n0 + j]);
                }
            }
        }
    }
    return 0;
}
