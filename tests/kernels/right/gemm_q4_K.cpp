// definition: gemm_ggml_q4_K
// exact: unrounded like_q8_K
// bounded: asymmetric
// ggml's Q4_K weights. Activations are rounded to int8 in blocks of 256, or not at all.
#include "quantisers.h"

struct __attribute__((packed)) Block {
    uint16_t scale_unit;
    uint16_t min_unit;
    uint8_t multiples[12];
    uint8_t nibbles[128];
};

static float dot(const float* x, const Block& block) {
    const uint8_t* packed = block.multiples;
    float scaled = 0.0f, offsets = 0.0f;
    for (int part = 0; part < 8; part++) {
        int scale = part < 4 ? packed[part] & 63 : (packed[part + 4] & 15) | (packed[part - 4] >> 6 << 4);
        int minimum = part < 4 ? packed[part + 4] & 63 : (packed[part + 4] >> 4) | (packed[part] >> 6 << 4);
        float products = 0.0f, total = 0.0f;
        for (int k = 0; k < 32; k++) {
            products += x[part * 32 + k] * (block.nibbles[part / 2 * 32 + k] >> (part % 2 * 4) & 15);
            total += x[part * 32 + k];
        }
        scaled += scale * products;
        offsets += minimum * total;
    }
    return from_f16(block.scale_unit) * scaled - from_f16(block.min_unit) * offsets;
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const Block* B, int M, int K, int N, int row_bytes) {
    int blocks = row_bytes / sizeof(Block);
    Scratch<float> row(K);
    for (int m = 0; m < M; m++) {
        round_row(A + m * K, K, 256, STYLE, row);
        for (int n = 0; n < N; n++) {
            float sum = 0.0f;
            for (int b = 0; b < blocks; b++) sum += dot(row + b * 256, B[n * blocks + b]);
            C[m * N + n] = sum;
        }
    }
    return 0;
}
