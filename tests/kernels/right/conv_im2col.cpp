// definition: conv3x3_relu
// exact: bias_last
// Each pixel's patch is copied to the heap, and multiplied by every filter.
#include "common.h"

extern "C" int armbench_entry_conv2d(const float* input, float* output, const float* weight, const float* bias, int N,
                                     int C_in, int H, int W, int C_out) {
    int depth = C_in * 9;
    Scratch<float> patch(depth);
    for (int n = 0; n < N; n++) {
        for (int pixel = 0; pixel < H * W; pixel++) {
            for (int t = 0; t < depth; t++) {
                int y = pixel / W + t / 3 % 3 - 1, x = pixel % W + t % 3 - 1;
                bool is_inside = y >= 0 && y < H && x >= 0 && x < W;
                patch[t] = is_inside ? input[((n * C_in + t / 9) * H + y) * W + x] : 0.0f;
            }
            for (int o = 0; o < C_out; o++) {
                float sum = 0.0f;
                for (int t = 0; t < depth; t++) sum += patch[t] * weight[o * depth + t];
                output[(n * C_out + o) * H * W + pixel] = max(sum + bias[o], 0.0f);
            }
        }
    }
    return 0;
}
