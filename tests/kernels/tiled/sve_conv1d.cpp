// definition: conv1d_k3
// One SVE vector of outputs at a time, in blocks of 32 channels. Predicates stand in for the padding and the tail.
#include <arm_sve.h>

#include "common.h"

constexpr int CHANNELS = 32;

extern "C" int armbench_entry_conv1d(const float* input, float* output, const float* weight, const float* bias, int N,
                                     int C_in, int W, int C_out) {
    int lanes = svcntw();
    svbool_t all = svptrue_b32();
    for (int n = 0; n < N; n++) {
        for (int o = 0; o < C_out; o++) {
            float* out = output + (n * C_out + o) * W;
            for (int c0 = 0; c0 < C_in; c0 += CHANNELS) {
                for (int x = 0; x < W; x += lanes) {
                    svbool_t live = svwhilelt_b32(x, W);
                    svbool_t has_left = svcmpgt(live, svindex_s32(x, 1), 0);
                    svbool_t has_right = svwhilelt_b32(x + 1, W);
                    svfloat32_t sums = c0 == 0 ? svdup_f32(bias[o]) : svld1(live, out + x);
                    for (int c = c0; c < min(c0 + CHANNELS, C_in); c++) {
                        const float* row = input + (n * C_in + c) * W + x;
                        const float* taps = weight + (o * C_in + c) * 3;
                        sums = svmla_m(has_left, sums, svld1(has_left, row - 1), taps[0]);
                        sums = svmla_x(all, sums, svld1(live, row), taps[1]);
                        sums = svmla_m(has_right, sums, svld1(has_right, row + 1), taps[2]);
                    }
                    svst1(live, out + x, sums);
                }
            }
        }
    }
    return 0;
}
