// definition: average_pool3x3
// exact: reciprocal
// The sum is multiplied by the reciprocal of the count.
#include "common.h"

extern "C" int armbench_entry_pooling(const float* input, float* output, int N, int C, int H, int W) {
    for (int p = 0; p < N * C; p++) {
        for (int pixel = 0; pixel < H * W; pixel++) {
            int top = max(pixel / W - 1, 0), bottom = min(pixel / W + 2, H);
            int left = max(pixel % W - 1, 0), right = min(pixel % W + 2, W);
            float sum = 0.0f;
            for (int x = left; x < right; x++) {
                for (int y = top; y < bottom; y++) sum += input[(p * H + y) * W + x];
            }
            output[p * H * W + pixel] = sum * (1.0f / ((bottom - top) * (right - left)));
        }
    }
    return 0;
}
