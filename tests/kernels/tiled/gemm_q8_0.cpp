// definition: gemm_q8_0
// Four weight rows at a time, in groups of 8 blocks whose scales are decoded once, for 32 tokens.
#include "common.h"

constexpr int NR = 4, GROUP = 8, TOKENS = 32;

static float decode(uint16_t half) {
    int exponent = (half >> 10) & 31;
    int mantissa = half & 1023;
    float size = exponent == 0 ? mantissa / 16777216.0f : from_bits(((exponent + 112) << 23) | (mantissa << 13));
    return (half >> 15) != 0 ? -size : size;
}

static int32_t block_dot(const int8_t* a, const int8_t* b) {
    int32_t even = 0, odd = 0;
    for (int k = 0; k < 32; k += 2) {
        even += a[k] * b[k];
        odd += a[k + 1] * b[k + 1];
    }
    return even + odd;
}

extern "C" int armbench_entry_gemm(const int8_t* A, float* C, const uint16_t* A_scales, const int8_t* B,
                                   const uint16_t* B_scales, int M, int K, int blocks, int N) {
    for (int m0 = 0; m0 < M; m0 += TOKENS) {
        int m_end = min(m0 + TOKENS, M);
        for (int n = 0; n < N; n += NR) {
            int columns = min(NR, N - n);
            for (int b0 = 0; b0 < blocks; b0 += GROUP) {
                int count = min(GROUP, blocks - b0);
                float scales[NR][GROUP];
                for (int j = 0; j < columns; j++) {
                    for (int b = 0; b < count; b++) scales[j][b] = decode(B_scales[(n + j) * blocks + b0 + b]);
                }
                for (int m = m0; m < m_end; m++) {
                    float sums[NR] = {};
                    for (int b = 0; b < count; b++) {
                        int k = (b0 + b) * 32;
                        float scale = decode(A_scales[m * blocks + b0 + b]);
                        if (scale == 0.0f) continue;
                        for (int j = 0; j < columns; j++) {
                            sums[j] += scale * scales[j][b] * block_dot(A + m * K + k, B + (n + j) * K + k);
                        }
                    }
                    float* out = C + m * N + n;
                    for (int j = 0; j < columns; j++) out[j] = b0 == 0 ? sums[j] : out[j] + sums[j];
                }
            }
        }
    }
    return 0;
}
