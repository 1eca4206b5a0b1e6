// definition: max_pool3x3_s2
// Maxima down the columns and then along the row, for strips of 32 outputs, four at a time.
#include "common.h"

constexpr int STRIP = 32, LANES = 4;
constexpr float LOWEST = -__builtin_inff();

static void column_maxima(const float* plane, int H, int W, int y, int left, int count, float* maxima) {
    bool is_inside = y > 0 && 2 * y + 1 < H;
    for (int i = 0; i < count; i++) {
        int x = left + i;
        if (x < 0 || x >= W) {
            maxima[i] = LOWEST;
        } else if (is_inside) {
            const float* centre = plane + 2 * y * W + x;
            maxima[i] = max(max(centre[-W], centre[0]), centre[W]);
        } else {
            float best = LOWEST;
            for (int row = max(2 * y - 1, 0); row < min(2 * y + 2, H); row++) best = max(best, plane[row * W + x]);
            maxima[i] = best;
        }
    }
}

extern "C" int armbench_entry_pooling(const float* input, float* output, int N, int C, int H, int W) {
    int H_out = (H - 1) / 2 + 1;
    int W_out = (W - 1) / 2 + 1;
    float maxima[2 * STRIP + 1];
    for (int p = 0; p < N * C; p++) {
        for (int y = 0; y < H_out; y++) {
            for (int x0 = 0; x0 < W_out; x0 += STRIP) {
                int width = min(STRIP, W_out - x0);
                column_maxima(input + p * H * W, H, W, y, 2 * x0 - 1, 2 * width + 1, maxima);
                float* out = output + (p * H_out + y) * W_out + x0;
                int x = 0;
                for (; x + LANES <= width; x += LANES) {
                    for (int lane = 0; lane < LANES; lane++) {
                        const float* window = maxima + 2 * (x + lane);
                        out[x + lane] = max(window[0], max(window[1], window[2]));
                    }
                }
                for (; x < width; x++) out[x] = max(max(maxima[2 * x], maxima[2 * x + 1]), maxima[2 * x + 2]);
            }
        }
    }
    return 0;
}
