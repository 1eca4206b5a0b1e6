// definition: conv5x5_s2_relu6
// im2col for 48 pixels and 128 taps at a time, multiplied by three filters at once.
#include "common.h"

constexpr int PIXELS = 48, TAPS = 128, FILTERS = 3;

static void gather(const float* image, int H, int W, int W_out, int p0, int pixels, int t0, int taps, float* patches) {
    for (int t = 0; t < taps; t++) {
        int c = (t0 + t) / 25;
        int i = (t0 + t) / 5 % 5;
        int j = (t0 + t) % 5;
        for (int p = 0; p < pixels; p++) {
            int y = (p0 + p) / W_out * 2 + i - 2;
            int x = (p0 + p) % W_out * 2 + j - 2;
            bool is_inside = y >= 0 && y < H && x >= 0 && x < W;
            patches[t * PIXELS + p] = is_inside ? image[(c * H + y) * W + x] : 0.0f;
        }
    }
}

extern "C" int armbench_entry_conv2d(const float* input, float* output, const float* weight, const float* bias, int N,
                                     int C_in, int H, int W, int C_out) {
    int W_out = (W + 1) / 2;
    int plane = (H + 1) / 2 * W_out;
    int depth = C_in * 25;
    Scratch<float> patches(TAPS * PIXELS);
    for (int n = 0; n < N; n++) {
        for (int p0 = 0; p0 < plane; p0 += PIXELS) {
            int pixels = min(PIXELS, plane - p0);
            for (int t0 = 0; t0 < depth; t0 += TAPS) {
                int taps = min(TAPS, depth - t0);
                gather(input + n * C_in * H * W, H, W, W_out, p0, pixels, t0, taps, patches);
                for (int o = 0; o < C_out; o += FILTERS) {
                    int filters = min(FILTERS, C_out - o);
                    float sums[FILTERS][PIXELS] = {};
                    for (int t = 0; t < taps; t++) {
                        for (int f = 0; f < filters; f++) {
                            float tap = weight[(o + f) * depth + t0 + t];
                            for (int p = 0; p < pixels; p++) sums[f][p] += tap * patches[t * PIXELS + p];
                        }
                    }
                    for (int f = 0; f < filters; f++) {
                        float* out = output + (n * C_out + o + f) * plane + p0;
                        for (int p = 0; p < pixels; p++) {
                            float sum = sums[f][p] + (t0 > 0 ? out[p] : bias[o + f]);
                            out[p] = t0 + taps == depth ? min(max(sum, 0.0f), 6.0f) : sum;
                        }
                    }
                }
            }
        }
    }
    return 0;
}
