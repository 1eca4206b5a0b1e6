// definition: conv1x1_sigmoid
// exact: by_clamped_exp by_exp2 by_tanh
// Three ways to a sigmoid.
#include "exponentials.h"

static float by_clamped_exp(float x) { return 1.0f / (1.0f + exp_clamped(-x)); }
static float by_tanh(float x) { return 0.5f + 0.5f * __builtin_tanhf(0.5f * x); }

static float by_exp2(float x) {
    float small = exp_by_exp2(-__builtin_fabsf(x));
    return (x < 0.0f ? small : 1.0f) / (1.0f + small);
}

extern "C" int armbench_entry_conv2d(const float* input, float* output, const float* weight, const float* bias, int N,
                                     int C_in, int H, int W, int C_out) {
    int plane = H * W;
    for (int n = 0; n < N; n++) {
        for (int o = 0; o < C_out; o++) {
            for (int pixel = 0; pixel < plane; pixel++) {
                float sum = bias[o];
                for (int c = 0; c < C_in; c++) sum += input[(n * C_in + c) * plane + pixel] * weight[o * C_in + c];
                output[(n * C_out + o) * plane + pixel] = STYLE(sum);
            }
        }
    }
    return 0;
}
