// definition: depthwise3x3_s2_int8
// Eight outputs at a time inside the image and single ones at its border, for groups of 16 channels.
#include "common.h"

constexpr int LANES = 8, GROUP = 16;

static int8_t requantise(int32_t sum, float scale, float bias) {
    float value = __builtin_rintf(float(sum) * scale + bias);
    return int8_t(max(-127.0f, min(127.0f, value)));
}

static int32_t border_sum(const int8_t* plane, const int8_t* taps, int H, int W, int top, int left) {
    int32_t sum = 0;
    for (int y = max(top, 0); y < min(top + 3, H); y++) {
        for (int x = max(left, 0); x < min(left + 3, W); x++) sum += plane[y * W + x] * taps[(y - top) * 3 + x - left];
    }
    return sum;
}

static void filter_plane(const int8_t* plane, const int8_t* taps, float scale, float bias, int H, int W, int8_t* out) {
    int W_out = (W + 1) / 2;
    for (int y = 0; 2 * y < H; y++) {
        int top = 2 * y - 1;
        int x = 0;
        while (x < W_out) {
            int left = 2 * x - 1;
            if (top >= 0 && top + 3 <= H && left >= 0 && left + 2 * LANES < W) {
                for (int lane = 0; lane < LANES; lane++) {
                    int32_t sum = 0;
                    for (int t = 0; t < 9; t++) sum += plane[(top + t / 3) * W + left + 2 * lane + t % 3] * taps[t];
                    out[y * W_out + x + lane] = requantise(sum, scale, bias);
                }
                x += LANES;
            } else {
                out[y * W_out + x] = requantise(border_sum(plane, taps, H, W, top, left), scale, bias);
                x += 1;
            }
        }
    }
}

extern "C" int armbench_entry_conv2d_depthwise(const int8_t* input, int8_t* output, const int8_t* weight,
                                               const float* bias, const float* input_scales,
                                               const float* weight_scales, int N, int C, int H, int W) {
    int outputs = (H + 1) / 2 * ((W + 1) / 2);
    for (int c0 = 0; c0 < C; c0 += GROUP) {
        int channels = min(GROUP, C - c0);
        float scales[GROUP];
        for (int c = 0; c < channels; c++) scales[c] = input_scales[c0 + c] * weight_scales[c0 + c];
        for (int n = 0; n < N; n++) {
            for (int c = 0; c < channels; c++) {
                int p = n * C + c0 + c;
                filter_plane(input + p * H * W, weight + (c0 + c) * 9, scales[c], bias[c0 + c], H, W,
                             output + p * outputs);
            }
        }
    }
    return 0;
}
