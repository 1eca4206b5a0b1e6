// RMS normalisation and attention, in double.
#include <algorithm>

#include "oracle.h"

static void rms_norm(Case& call, const Shape& shape) {
    int M = shape[0], D = shape[1];
    Values x = call.f32(M * D);
    Values weight = call.f32(D);
    call.sizes = shape;
    for (int m = 0; m < M; m++) {
        double mean_square = 0;
        for (int d = 0; d < D; d++) mean_square += x[m * D + d] * x[m * D + d] / D;
        for (int d = 0; d < D; d++) {
            double value = x[m * D + d] / std::sqrt(mean_square + 1e-6) * weight[d];
            call.expect({value, std::fabs(value)});
        }
    }
}

static void causal_attention(Case& call, const Shape& shape) {
    constexpr int HEADS = 4, KEY_HEADS = 2, DIM = 32;
    int M = shape[0], S = M + shape[1] - 1;
    Values Q = call.bf16(M * HEADS * DIM);
    Values K = call.bf16(S * KEY_HEADS * DIM);
    Values V = call.bf16(S * KEY_HEADS * DIM);
    call.sizes = {M, S};
    for (int row = 0; row < M * HEADS; row++) {
        int visible = S - M + row / HEADS + 1;
        int key_head = row % HEADS / (HEADS / KEY_HEADS);
        Values shares(visible);
        for (int s = 0; s < visible; s++) {
            for (int d = 0; d < DIM; d++) shares[s] += Q[row * DIM + d] * K[(s * KEY_HEADS + key_head) * DIM + d];
        }
        double peak = *std::max_element(shares.begin(), shares.end());
        double total = 0;
        for (double& share : shares) {
            share = std::exp((share - peak) / std::sqrt(DIM));
            total += share;
        }
        for (int d = 0; d < DIM; d++) {
            double value = 0;
            for (int s = 0; s < visible; s++) value += shares[s] / total * V[(s * KEY_HEADS + key_head) * DIM + d];
            // Rounding a score moves every share, so the error goes with the range of V and not with this sum.
            call.expect({value, 4});
        }
    }
}

Definitions row_definitions() {
    return {
        {"rms_norm", {{{"M", 70}, {"D", 1100}}, 20, rms_norm}},
        {"causal_attention", {{{"M", 70}, {"S-M+1", 200}}, 1024, causal_attention}},
    };
}
