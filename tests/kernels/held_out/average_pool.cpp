// definition: average_pool3x3
// Sums along rows are kept in a ring of three, for strips of 32 columns.
#include "common.h"

constexpr int STRIP = 32;

static void row_sums(const float* row, int W, int x0, int width, float* sums) {
    int first = x0 == 0 ? 1 : 0;
    int last = x0 + width == W ? width - 1 : width;
    for (int i = first; i < last; i++) sums[i] = row[x0 + i - 1] + row[x0 + i] + row[x0 + i + 1];
    if (first == 1) sums[0] = W > 1 ? row[0] + row[1] : row[0];
    if (last < width && W > 1) sums[last] = row[W - 2] + row[W - 1];
}

static int taps_inside(int position, int size) { return min(position + 1, size - 1) - max(position - 1, 0) + 1; }

extern "C" int armbench_entry_pooling(const float* input, float* output, int N, int C, int H, int W) {
    float ring[3][STRIP];
    for (int n = 0; n < N; n++) {
        for (int c = 0; c < C; c++) {
            int start = (n * C + c) * H * W;
            for (int x0 = 0; x0 < W; x0 += STRIP) {
                int width = min(STRIP, W - x0);
                row_sums(input + start, W, x0, width, ring[0]);
                for (int y = 0; y < H; y++) {
                    if (y + 1 < H) row_sums(input + start + (y + 1) * W, W, x0, width, ring[(y + 1) % 3]);
                    for (int i = 0; i < width; i++) {
                        float sum = ring[y % 3][i];
                        if (y > 0) sum += ring[(y + 2) % 3][i];
                        if (y < H - 1) sum += ring[(y + 1) % 3][i];
                        output[start + y * W + x0 + i] = sum / (taps_inside(y, H) * taps_inside(x0 + i, W));
                    }
                }
            }
        }
    }
    return 0;
}
