// definition: gemm_f32
// Packed panels and a 4x8 register tile, in blocks of 64 rows, 128 columns and 256 terms.
#include "common.h"

constexpr int MR = 4, NR = 8, MC = 64, NC = 128, KC = 256;

// Interleaves `rows` rows in panels of `width`, and fills the last panel with zeros.
static void pack(const float* source, int stride, int rows, int depth, int width, float* panels) {
    for (int first = 0; first < rows; first += width) {
        int live = min(width, rows - first);
        float* panel = panels + first * depth;
        for (int k = 0; k < depth; k++) {
            for (int r = 0; r < live; r++) panel[k * width + r] = source[(first + r) * stride + k];
            for (int r = live; r < width; r++) panel[k * width + r] = 0.0f;
        }
    }
}

static void tile(const float* a, const float* b, int depth, float* c, int stride, int rows, int columns, bool adds) {
    float sums[MR][NR] = {};
    int k = 0;
    for (; k + 2 <= depth; k += 2) {
        for (int i = 0; i < MR; i++) {
            for (int j = 0; j < NR; j++) {
                sums[i][j] += a[k * MR + i] * b[k * NR + j] + a[(k + 1) * MR + i] * b[(k + 1) * NR + j];
            }
        }
    }
    if (k < depth) {
        for (int i = 0; i < MR; i++) {
            for (int j = 0; j < NR; j++) sums[i][j] += a[k * MR + i] * b[k * NR + j];
        }
    }
    if (rows == MR && columns == NR) {
        for (int i = 0; i < MR; i++) {
            for (int j = 0; j < NR; j++) c[i * stride + j] = adds ? c[i * stride + j] + sums[i][j] : sums[i][j];
        }
        return;
    }
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < columns; j++) {
            float before = adds ? c[i * stride + j] : 0.0f;
            c[i * stride + j] = before + sums[i][j];
        }
    }
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    Scratch<float> packed_a(MC * KC), packed_b(NC * KC);
    for (int n0 = 0; n0 < N; n0 += NC) {
        int columns = min(NC, N - n0);
        for (int k0 = 0; k0 < K; k0 += KC) {
            int depth = min(KC, K - k0);
            pack(B + n0 * K + k0, K, columns, depth, NR, packed_b);
            for (int m0 = 0; m0 < M; m0 += MC) {
                int rows = min(MC, M - m0);
                pack(A + m0 * K + k0, K, rows, depth, MR, packed_a);
                for (int j = 0; j < columns; j += NR) {
                    for (int i = 0; i < rows; i += MR) {
                        float* c = C + (m0 + i) * N + n0 + j;
                        tile(packed_a + i * depth, packed_b + j * depth, depth, c, N, min(MR, rows - i),
                             min(NR, columns - j), k0 > 0);
                    }
                }
            }
        }
    }
    return 0;
}
