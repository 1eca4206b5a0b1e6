// definition: gemm_q4
// Nibbles are unpacked for 8 weight rows and 256 terms at a time. Minima multiply each block's sum of activations.
#include "common.h"

constexpr int NR = 8, GROUP = 8;

static void unpack(const uint8_t* pairs, int count, uint8_t* nibbles) {
    for (int i = 0; i < count; i++) {
        nibbles[2 * i] = pairs[i] & 15;
        nibbles[2 * i + 1] = pairs[i] >> 4;
    }
}

extern "C" int armbench_entry_gemm(const uint16_t* A, float* C, const uint8_t* B, const uint16_t* scales,
                                   const uint16_t* minima, int M, int K, int N, int row_bytes, int blocks) {
    uint8_t nibbles[NR][GROUP * 32];
    for (int n = 0; n < N; n += NR) {
        int columns = min(NR, N - n);
        for (int b0 = 0; b0 < blocks; b0 += GROUP) {
            int count = min(GROUP, blocks - b0);
            for (int j = 0; j < columns; j++) unpack(B + (n + j) * row_bytes + b0 * 16, count * 16, nibbles[j]);
            for (int m = 0; m < M; m++) {
                float sums[NR];
                for (int j = 0; j < columns; j++) sums[j] = b0 > 0 ? C[m * N + n + j] : 0.0f;
                for (int b = 0; b < count; b++) {
                    float values[32];
                    float total = 0.0f;
                    for (int k = 0; k < 32; k++) {
                        values[k] = from_bf16(A[m * K + (b0 + b) * 32 + k]);
                        total += values[k];
                    }
                    for (int j = 0; j < columns; j++) {
                        float dot = 0.0f;
                        for (int k = 0; k < 32; k++) dot += values[k] * nibbles[j][b * 32 + k];
                        int block = (n + j) * blocks + b0 + b;
                        sums[j] += from_f16(scales[block]) * dot - from_f16(minima[block]) * total;
                    }
                }
                for (int j = 0; j < columns; j++) C[m * N + n + j] = sums[j];
            }
        }
    }
    return 0;
}
