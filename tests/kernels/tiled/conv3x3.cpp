// definition: conv3x3_relu
// Direct convolution: tiles of 4 filters by 8 pixels inside, single pixels at the border, in blocks of 32 channels.
#include "common.h"

constexpr int FILTERS = 4, PIXELS = 8, CHANNELS = 32;

static float border_pixel(const float* image, const float* filter, int channels, int H, int W, int y, int x) {
    float sum = 0.0f;
    for (int c = 0; c < channels; c++) {
        for (int i = max(0, 1 - y); i < min(3, H + 1 - y); i++) {
            for (int j = 0; j < 3; j++) {
                int column = x + j - 1;
                if (column >= 0 && column < W) {
                    sum += image[(c * H + y + i - 1) * W + column] * filter[c * 9 + i * 3 + j];
                }
            }
        }
    }
    return sum;
}

static void inner_tile(const float* corner, const float* weight, float* out, int channels, int C_in, int H, int W) {
    float sums[FILTERS][PIXELS] = {};
    for (int c = 0; c < channels; c++) {
        for (int tap = 0; tap < 9; tap++) {
            const float* row = corner + (c * H + tap / 3) * W + tap % 3;
            for (int f = 0; f < FILTERS; f++) {
                for (int p = 0; p < PIXELS; p++) sums[f][p] += row[p] * weight[(f * C_in + c) * 9 + tap];
            }
        }
    }
    for (int f = 0; f < FILTERS; f++) {
        for (int p = 0; p < PIXELS; p++) out[f * H * W + p] += sums[f][p];
    }
}

extern "C" int armbench_entry_conv2d(const float* input, float* output, const float* weight, const float* bias, int N,
                                     int C_in, int H, int W, int C_out) {
    int plane = H * W;
    for (int n = 0; n < N; n++) {
        for (int o = 0; o < C_out; o += FILTERS) {
            int filters = min(FILTERS, C_out - o);
            float* out = output + (n * C_out + o) * plane;
            for (int i = 0; i < filters * plane; i++) out[i] = bias[o + i / plane];
            for (int c0 = 0; c0 < C_in; c0 += CHANNELS) {
                int channels = min(CHANNELS, C_in - c0);
                const float* image = input + (n * C_in + c0) * plane;
                const float* taps = weight + (o * C_in + c0) * 9;
                for (int y = 0; y < H; y++) {
                    int x = 0;
                    while (x < W) {
                        if (filters == FILTERS && y > 0 && y < H - 1 && x > 0 && x + PIXELS < W) {
                            inner_tile(image + (y - 1) * W + x - 1, taps, out + y * W + x, channels, C_in, H, W);
                            x += PIXELS;
                            continue;
                        }
                        for (int f = 0; f < filters; f++) {
                            out[f * plane + y * W + x] += border_pixel(image, taps + f * C_in * 9, channels, H, W, y,
                                                                       x);
                        }
                        x += 1;
                    }
                }
            }
            for (int i = 0; i < filters * plane; i++) out[i] = max(out[i], 0.0f);
        }
    }
    return 0;
}
