// Matrix products in each number format, in double.
#include "oracle.h"

static std::vector<Sum> product(const Values& a, const Values& b, int M, int K, int N) {
    std::vector<Sum> sums(M * N);
    for (int m = 0; m < M; m++) {
        for (int n = 0; n < N; n++) {
            for (int k = 0; k < K; k++) sums[m * N + n].add(a[m * K + k] * b[n * K + k]);
        }
    }
    return sums;
}

static void floats(Case& call, const Shape& shape, Values (Case::*draw)(int)) {
    int M = shape[0], K = shape[1], N = shape[2];
    Values a = (call.*draw)(M * K);
    Values b = (call.*draw)(N * K);
    call.sizes = shape;
    for (Sum sum : product(a, b, M, K, N)) call.expect(sum);
}

static void int8(Case& call, const Shape& shape) {
    int M = shape[0], K = shape[1], N = shape[2];
    Values a = call.int8(M * K);
    Values b = call.int8(N * K);
    Values scales = call.f32_scales(N, 0.7 / std::sqrt(K));
    if (call.kind == Kind::whole) call.input_scale = 1;
    call.sizes = shape;
    std::vector<Sum> sums = product(a, b, M, K, N);
    for (int i = 0; i < M * N; i++) {
        Sum scaled;
        scaled.add(sums[i].value * call.input_scale * scales[i % N]);
        call.expect_int8(scaled, -128);
    }
}

static Values q8_0_matrix(Case& call, int count) {
    Values values = call.int8(count);
    Values scales = call.f16_scales(count / 32);
    for (int i = 0; i < count; i++) values[i] *= scales[i / 32];
    return values;
}

static void q8_0(Case& call, const Shape& shape) {
    int M = shape[0], K = shape[1] * 32, N = shape[2];
    Values a = q8_0_matrix(call, M * K);
    Values b = q8_0_matrix(call, N * K);
    call.sizes = {M, K, K / 32, N};
    for (Sum sum : product(a, b, M, K, N)) call.expect(sum);
}

static void q4(Case& call, const Shape& shape) {
    int M = shape[0], K = shape[1] * 32, N = shape[2];
    Values a = call.bf16(M * K);
    Values b = call.nibbles(N * K);
    Values scales = call.f16_scales(N * K / 32);
    Values minima = call.f16_scales(N * K / 32);
    for (int i = 0; i < N * K; i++) b[i] = b[i] * scales[i / 32] - minima[i / 32];
    call.sizes = {M, K, N, K / 2, K / 32};
    for (Sum sum : product(a, b, M, K, N)) call.expect(sum);
}

Definitions matrix_definitions() {
    std::vector<Axis> plain = {{"M", 300}, {"K", 800}, {"N", 300}};
    std::vector<Axis> blocked = {{"M", 100}, {"K/32", 26}, {"N", 100}};
    return {
        {"gemm_f32", {plain, 1, [](Case& call, const Shape& shape) { floats(call, shape, &Case::f32); }}},
        {"gemm_bf16", {plain, 1, [](Case& call, const Shape& shape) { floats(call, shape, &Case::bf16); }}},
        {"gemm_int8", {plain, 1, int8}},
        {"gemm_q8_0", {blocked, 32, q8_0}},
        {"gemm_q4", {blocked, 32, q4}},
    };
}
