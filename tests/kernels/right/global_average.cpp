// definition: global_average
// exact: reciprocal
// One running sum, multiplied by the reciprocal of the count.

extern "C" int armbench_entry_pooling(const float* input, float* output, int N, int C, int H, int W) {
    float reciprocal = 1.0f / (H * W);
    for (int p = 0; p < N * C; p++) {
        float sum = 0.0f;
        for (int i = 0; i < H * W; i++) sum += input[p * H * W + i];
        output[p] = sum * reciprocal;
    }
    return 0;
}
