// definition: conv3x3_relu
// exact: F2
// bounded: F4 F6
// Winograd's F(m, 3) with the textbook matrices: output = AT [(G filter GT) * (BT tile B)] A.
#include "common.h"

struct F2 {
    static constexpr int OUT = 2;
    static constexpr float BT[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
    static constexpr float G[4][3] = {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
    static constexpr float AT[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
};

struct F4 {
    static constexpr int OUT = 4;
    static constexpr float BT[6][6] = {
        {4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0}, {0, 4, -4, -1, 1, 0},
        {0, -2, -1, 2, 1, 0}, {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1},
    };
    static constexpr float G[6][3] = {
        {1 / 4.0, 0, 0},               {-1 / 6.0, -1 / 6.0, -1 / 6.0}, {-1 / 6.0, 1 / 6.0, -1 / 6.0},
        {1 / 24.0, 1 / 12.0, 1 / 6.0}, {1 / 24.0, -1 / 12.0, 1 / 6.0}, {0, 0, 1},
    };
    static constexpr float AT[4][6] = {
        {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1},
    };
};

struct F6 {
    static constexpr int OUT = 6;
    static constexpr float BT[8][8] = {
        {1, 0, -5.25, 0, 5.25, 0, -1, 0},       {0, 1, 1, -4.25, -4.25, 1, 1, 0},
        {0, -1, 1, 4.25, -4.25, -1, 1, 0},      {0, 0.5, 0.25, -2.5, -1.25, 2, 1, 0},
        {0, -0.5, 0.25, 2.5, -1.25, -2, 1, 0},  {0, 2, 4, -2.5, -5, 0.5, 1, 0},
        {0, -2, 4, 2.5, -5, -0.5, 1, 0},        {0, -1, 0, 5.25, 0, -5.25, 0, 1},
    };
    static constexpr float G[8][3] = {
        {1, 0, 0},                         {-2 / 9.0, -2 / 9.0, -2 / 9.0},
        {-2 / 9.0, 2 / 9.0, -2 / 9.0},     {1 / 90.0, 1 / 45.0, 2 / 45.0},
        {1 / 90.0, -1 / 45.0, 2 / 45.0},   {32 / 45.0, 16 / 45.0, 8 / 45.0},
        {32 / 45.0, -16 / 45.0, 8 / 45.0}, {0, 0, 1},
    };
    static constexpr float AT[6][8] = {
        {1, 1, 1, 1, 1, 1, 1, 0},
        {0, 1, -1, 2, -2, 1 / 2.0, -1 / 2.0, 0},
        {0, 1, 1, 4, 4, 1 / 4.0, 1 / 4.0, 0},
        {0, 1, -1, 8, -8, 1 / 8.0, -1 / 8.0, 0},
        {0, 1, 1, 16, 16, 1 / 16.0, 1 / 16.0, 0},
        {0, 1, -1, 32, -32, 1 / 32.0, -1 / 32.0, 1},
    };
};

constexpr int OUT = STYLE::OUT, IN = OUT + 2, AREA = IN * IN;

// result = matrix * square * transpose(matrix)
template <int ROWS, int COLUMNS>
static void transform(const float (&matrix)[ROWS][COLUMNS], const float* square, float* result) {
    for (int i = 0; i < ROWS; i++) {
        float row[COLUMNS] = {};
        for (int k = 0; k < COLUMNS; k++) {
            for (int j = 0; j < COLUMNS; j++) row[j] += matrix[i][k] * square[k * COLUMNS + j];
        }
        for (int j = 0; j < ROWS; j++) {
            float sum = 0.0f;
            for (int k = 0; k < COLUMNS; k++) sum += row[k] * matrix[j][k];
            result[i * ROWS + j] = sum;
        }
    }
}

static void transform_tile(const float* plane, int H, int W, int top, int left, float* result) {
    float tile[AREA];
    for (int i = 0; i < AREA; i++) {
        int y = top + i / IN - 1, x = left + i % IN - 1;
        tile[i] = y >= 0 && y < H && x >= 0 && x < W ? plane[y * W + x] : 0.0f;
    }
    transform(STYLE::BT, tile, result);
}

extern "C" int armbench_entry_conv2d(const float* input, float* output, const float* weight, const float* bias, int N,
                                     int C_in, int H, int W, int C_out) {
    Scratch<float> filters(C_out * C_in * AREA), tiles(C_in * AREA);
    for (int i = 0; i < C_out * C_in; i++) transform(STYLE::G, weight + i * 9, filters + i * AREA);
    for (int n = 0; n < N; n++) {
        for (int top = 0; top < H; top += OUT) {
            for (int left = 0; left < W; left += OUT) {
                for (int c = 0; c < C_in; c++) {
                    transform_tile(input + (n * C_in + c) * H * W, H, W, top, left, tiles + c * AREA);
                }
                for (int o = 0; o < C_out; o++) {
                    float sums[AREA] = {}, result[OUT * OUT];
                    for (int c = 0; c < C_in; c++) {
                        for (int i = 0; i < AREA; i++) {
                            sums[i] += tiles[c * AREA + i] * filters[(o * C_in + c) * AREA + i];
                        }
                    }
                    transform(STYLE::AT, sums, result);
                    for (int i = 0; i < OUT * OUT; i++) {
                        int y = top + i / OUT, x = left + i % OUT;
                        if (y < H && x < W) output[((n * C_out + o) * H + y) * W + x] = max(result[i] + bias[o], 0.0f);
                    }
                }
            }
        }
    }
    return 0;
}
