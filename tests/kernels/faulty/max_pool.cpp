// definition: max_pool3x3_s2
// exact: sound
// wrong: starts_at_zero starts_at_half_limit ignores_the_batch
// Maxima that start too high, and a kernel for one image.
#include "common.h"

enum Fault { sound, starts_at_zero, starts_at_half_limit, ignores_the_batch };
constexpr Fault FAULT = STYLE;
constexpr float START = FAULT == starts_at_zero ? 0.0f : FAULT == starts_at_half_limit ? -65504.0f : -__FLT_MAX__;

extern "C" int armbench_entry_pooling(const float* input, float* output, int N, int C, int H, int W) {
    for (int p = 0; p < N * C; p++) {
        const float* plane = input + (FAULT == ignores_the_batch ? p % C : p) * H * W;
        for (int y = 0; y < H; y += 2) {
            for (int x = 0; x < W; x += 2) {
                float best = START;
                for (int i = max(y - 1, 0); i < min(y + 2, H); i++) {
                    for (int j = max(x - 1, 0); j < min(x + 2, W); j++) best = max(best, plane[i * W + j]);
                }
                *output++ = best;
            }
        }
    }
    return 0;
}
