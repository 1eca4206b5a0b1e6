// definition: rms_norm
// Squares are summed in 8 lanes and blocks of 256. Rows are scaled in pairs, which share the weights' loads.
#include "common.h"

constexpr int LANES = 8, BLOCK = 256;

static float block_squares(const float* x, int count) {
    float lanes[LANES] = {};
    int d = 0;
    for (; d + LANES <= count; d += LANES) {
        for (int lane = 0; lane < LANES; lane++) lanes[lane] += x[d + lane] * x[d + lane];
    }
    for (int half = LANES / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++) lanes[lane] += lanes[lane + half];
    }
    float sum = lanes[0];
    for (; d < count; d++) sum += x[d] * x[d];
    return sum;
}

static float inverse_rms(const float* x, int D) {
    float sum = 0.0f;
    for (int d0 = 0; d0 < D; d0 += BLOCK) sum += block_squares(x + d0, min(BLOCK, D - d0));
    return 1.0f / __builtin_sqrtf(sum / D + 1e-6f);
}

extern "C" int armbench_entry_rms_norm(const float* x, float* output, const float* weight, int M, int D) {
    int m = 0;
    for (; m + 2 <= M; m += 2) {
        const float* in = x + m * D;
        float* out = output + m * D;
        float first = inverse_rms(in, D);
        float second = inverse_rms(in + D, D);
        int d = 0;
        for (; d + 4 <= D; d += 4) {
            for (int i = d; i < d + 4; i++) {
                out[i] = in[i] * first * weight[i];
                out[D + i] = in[D + i] * second * weight[i];
            }
        }
        for (; d < D; d++) {
            out[d] = in[d] * first * weight[d];
            out[D + d] = in[D + d] * second * weight[d];
        }
    }
    if (m < M) {
        float scale = inverse_rms(x + m * D, D);
        for (int d = 0; d < D; d++) output[m * D + d] = x[m * D + d] * scale * weight[d];
    }
    return 0;
}
