// definition: deconv4x4_s2
// Each output row gathers from two input rows, for 16 input columns and 64 channels at a time.
#include "common.h"

constexpr int STRIP = 16, CHANNELS = 64;

// Adds one input row, through one row of taps, to the even and odd outputs of a strip.
static void add_row(const float* row, const float* taps, int W, int x0, int width, float* even, float* odd) {
    if (x0 > 0 && x0 + width < W) {
        for (int i = 0; i < STRIP; i++) {
            even[i] += row[x0 + i] * taps[1] + row[x0 + i - 1] * taps[3];
            odd[i] += row[x0 + i] * taps[2] + row[x0 + i + 1] * taps[0];
        }
        return;
    }
    for (int i = 0; i < width; i++) {
        int x = x0 + i;
        float before = x > 0 ? row[x - 1] : 0.0f;
        float after = x + 1 < W ? row[x + 1] : 0.0f;
        even[i] += row[x] * taps[1] + before * taps[3];
        odd[i] += row[x] * taps[2] + after * taps[0];
    }
}

extern "C" int armbench_entry_deconv2d(const float* input, float* output, const float* weight, const float* bias,
                                       int N, int C_in, int H, int W, int C_out) {
    for (int p = 0; p < N * C_out; p++) {
        int n = p / C_out;
        int o = p % C_out;
        for (int c0 = 0; c0 < C_in; c0 += CHANNELS) {
            for (int y = 0; y < 2 * H; y++) {
                for (int x0 = 0; x0 < W; x0 += STRIP) {
                    int width = min(STRIP, W - x0);
                    float even[STRIP] = {}, odd[STRIP] = {};
                    for (int tap = (y + 1) % 2; tap < 4; tap += 2) {
                        int source = (y + 1 - tap) / 2;
                        if (source < 0 || source >= H) continue;
                        for (int c = c0; c < min(c0 + CHANNELS, C_in); c++) {
                            const float* row = input + ((n * C_in + c) * H + source) * W;
                            add_row(row, weight + (o * C_in + c) * 16 + tap * 4, W, x0, width, even, odd);
                        }
                    }
                    float* out = output + ((p * 2 * H + y) * W + x0) * 2;
                    for (int i = 0; i < width; i++) {
                        out[2 * i] = even[i] + (c0 == 0 ? bias[o] : out[2 * i]);
                        out[2 * i + 1] = odd[i] + (c0 == 0 ? bias[o] : out[2 * i + 1]);
                    }
                }
            }
        }
    }
    return 0;
}
