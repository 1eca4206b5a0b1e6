// definition: global_average
// Four planes at a time and then single ones, summed in 16 lanes and blocks of 512.
#include "common.h"

constexpr int PLANES = 4, LANES = 16, BLOCK = 512;

static float block_sum(const float* values, int count) {
    float lanes[LANES] = {};
    int whole = count - count % LANES;
    for (int i = 0; i < whole; i += LANES) {
        for (int lane = 0; lane < LANES; lane++) lanes[lane] += values[i + lane];
    }
    for (int i = whole; i < count; i++) lanes[i - whole] += values[i];
    float sum = 0.0f;
    for (int lane = 0; lane < min(LANES, count); lane++) sum += lanes[lane];
    return sum;
}

extern "C" int armbench_entry_pooling(const float* input, float* output, int N, int C, int H, int W) {
    int size = H * W;
    int planes = N * C;
    int p = 0;
    for (; p + PLANES <= planes; p += PLANES) {
        float sums[PLANES] = {};
        for (int start = 0; start < size; start += BLOCK) {
            for (int i = 0; i < PLANES; i++) {
                sums[i] += block_sum(input + (p + i) * size + start, min(BLOCK, size - start));
            }
        }
        for (int i = 0; i < PLANES; i++) output[p + i] = sums[i] / size;
    }
    for (; p < planes; p++) {
        float sum = 0.0f;
        for (int start = 0; start < size; start += BLOCK) {
            sum += block_sum(input + p * size + start, min(BLOCK, size - start));
        }
        output[p] = sum / size;
    }
    return 0;
}
