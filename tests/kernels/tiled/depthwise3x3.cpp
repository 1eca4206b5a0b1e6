// definition: depthwise3x3
// Strips of 64 columns. Each strip's rows are copied with their padding, and give two output rows at a time.
#include "common.h"

constexpr int STRIP = 64, LANES = 4;

static void load_row(const float* plane, int H, int W, int y, int x0, int width, float* row) {
    if (y < 0 || y >= H) {
        for (int x = 0; x < width + 2; x++) row[x] = 0.0f;
        return;
    }
    const float* source = plane + y * W + x0;
    row[0] = x0 > 0 ? source[-1] : 0.0f;
    for (int x = 0; x < width; x++) row[x + 1] = source[x];
    row[width + 1] = x0 + width < W ? source[width] : 0.0f;
}

static float three_taps(const float* row, const float* taps) {
    return row[0] * taps[0] + row[1] * taps[1] + row[2] * taps[2];
}

static void filter_row(const float (*rows)[STRIP + 2], const float* taps, float bias, int width, float* out) {
    int x = 0;
    for (; x + LANES <= width; x += LANES) {
        float sums[LANES] = {bias, bias, bias, bias};
        for (int i = 0; i < 3; i++) {
            for (int lane = 0; lane < LANES; lane++) sums[lane] += three_taps(rows[i] + x + lane, taps + 3 * i);
        }
        for (int lane = 0; lane < LANES; lane++) out[x + lane] = sums[lane];
    }
    for (; x < width; x++) {
        out[x] = bias + three_taps(rows[0] + x, taps) + three_taps(rows[1] + x, taps + 3)
                 + three_taps(rows[2] + x, taps + 6);
    }
}

extern "C" int armbench_entry_conv2d_depthwise(const float* input, float* output, const float* weight,
                                               const float* bias, int N, int C, int H, int W) {
    float rows[4][STRIP + 2];
    for (int p = 0; p < N * C; p++) {
        int c = p % C;
        const float* plane = input + p * H * W;
        for (int x0 = 0; x0 < W; x0 += STRIP) {
            int width = min(STRIP, W - x0);
            float* out = output + p * H * W + x0;
            int y = 0;
            for (; y + 1 < H; y += 2) {
                for (int i = 0; i < 4; i++) load_row(plane, H, W, y + i - 1, x0, width, rows[i]);
                filter_row(rows, weight + c * 9, bias[c], width, out + y * W);
                filter_row(rows + 1, weight + c * 9, bias[c], width, out + (y + 1) * W);
            }
            if (y < H) {
                for (int i = 0; i < 3; i++) load_row(plane, H, W, y + i - 1, x0, width, rows[i]);
                filter_row(rows, weight + c * 9, bias[c], width, out + y * W);
            }
        }
    }
    return 0;
}
