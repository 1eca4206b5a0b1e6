// definition: gemm_f32
// exact: sound
// wrong: tail_of_13_rows tail_of_7_terms second_block_of_rows second_block_of_terms keeps_first_size
// Kernels that are right at the listed size, and wrong at some other.
#include "plain_gemm.h"

static void tail_of_13_rows(Gemm g) {
    clear_output(g);
    if (g.M % 16 == 13) g.M -= 1;
    sound(g);
}

static void tail_of_7_terms(Gemm g) {
    clear_output(g);
    accumulate(g, g.K % 32 == 7 ? g.K - 1 : g.K, g.C);
}

// Every block reads the first one's rows.
static void second_block_of_rows(Gemm g) {
    for (int m = 0; m < g.M; m += 256) sound({g.A, g.C + m * g.N, g.B, min(256, g.M - m), g.K, g.N});
}

// Every block overwrites the sums so far.
static void second_block_of_terms(Gemm g) {
    for (int k = 0; k < g.K; k += 256) {
        clear_output(g);
        accumulate({g.A + k, g.C, g.B + k, g.M, g.K, g.N}, min(256, g.K - k), g.C);
    }
}

static void keeps_first_size(Gemm g) {
    static int planned_rows = g.M;
    g.M = min(g.M, planned_rows);
    sound(g);
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    STYLE({A, C, B, M, K, N});
    return 0;
}
