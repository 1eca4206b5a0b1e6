// definition: gemm_f32
// exact: sound
// wrong: assumes_zeroed_output assumes_zeroed_heap assumes_zeroed_stack assumes_alignment reads_past_the_end
// wrong: leaves_flush_to_zero leaves_rounding_mode
// Kernels that need something of their process, or that change it.
#include "float_mode.h"
#include "plain_gemm.h"

static void assumes_zeroed_output(Gemm g) { accumulate(g, g.K, g.C); }

// Leaves `sums` zeroed for the next call, so that only the memory's first contents matter.
static void through(Gemm g, float* sums) {
    // Keeps the compiler from reasoning about memory that was never written.
    asm volatile("" : "+r"(sums) : : "memory");
    accumulate(g, g.K, sums);
    for (int i = 0; i < g.M * g.N; i++) {
        g.C[i] = sums[i];
        sums[i] = 0.0f;
    }
    asm volatile("" : : "r"(sums) : "memory");
}

// So large a block comes straight from the system, which zeroes it.
static void assumes_zeroed_heap(Gemm g) { through(g, Scratch<float>(g.M * g.N + (1 << 18))); }

// The far end of a large frame is memory that little else has used.
static void assumes_zeroed_stack(Gemm g) {
    float sums[1 << 14];
    if (g.M * g.N > 1 << 10) return sound(g);
    through(g, sums);
}

// As vector loads that ignore an address's low bits do.
static void assumes_alignment(Gemm g) {
    g.B = reinterpret_cast<const float*>(reinterpret_cast<uintptr_t>(g.B) & ~uintptr_t(15));
    sound(g);
}

// Loads the whole of a last vector of four, and uses only the part that it should.
static void reads_past_the_end(Gemm g) {
    const volatile float* last_row = g.A + (g.M - 1) * g.K;
    float unused = last_row[(g.K - 1) / 4 * 4 + 3];
    (void)unused;
    sound(g);
}

static void leaves_flush_to_zero(Gemm g) {
    set_float_mode(float_mode() | FLUSH_TO_ZERO);
    sound(g);
}

static void leaves_rounding_mode(Gemm g) {
    sound(g);
    set_float_mode(float_mode() | ROUND_TO_ZERO);
}

extern "C" int armbench_entry_gemm(const float* A, float* C, const float* B, int M, int K, int N) {
    STYLE({A, C, B, M, K, N});
    return 0;
}
