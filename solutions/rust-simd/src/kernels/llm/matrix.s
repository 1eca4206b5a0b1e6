// ROWS tokens by one panel of weights of BITS, in NEON or in SVE of any length. `arm.rs` binds the operands.
//
// Each 128 bits of weights hold eight bytes of two columns, each 128 bits of tokens eight bytes of two rows,
// and each 128 bits of sums [column 0 row 0, column 0 row 1, column 1 row 0, column 1 row 1]. A pair of rows
// owns four registers: four sums for bf16, and otherwise two sums and the two products of the current block.
//
// A block of tokens starts with two vectors for each pair: first, for all pairs, the scales (8 bits) or the
// products' start (4 bits); then -BIAS times the scales, or the sums of the values.
//
// Nibbles become the bf16 128 + n, and a block's products start at -128 times the sum of its tokens.
// Of every sixteen values, a token's step i has those at i, 4 + i, 8 + i and 12 + i.

// ---- What differs between the two instruction sets.

.macro load_pair to, base, pair
    either "ldr q\to, [\base, #16 * \pair]", "ld1rqb z\to\().b, p0/z, [\base, #16 * \pair]"
.endm
.macro halves op, to, left, right
    either "\op v\to\().4s, v\left\().8h, v\right\().8h", "\op z\to\().s, z\left\().h, z\right\().h"
.endm
// The bf16 128, whose lowest bits count in ones.
.macro base to
    either "movi v\to\().8h, #0x43, lsl #8", "mov z\to\().h, #0x4300"
.endm
// The lowest or highest nibble of each 16 bits. In NEON, `to` keeps its upper bits from one block to the next.
.macro nibbles to, base, vector, highest
    load 28, \base, \vector
    .if \highest
        either "sri v\to\().8h, v28.8h, #12", "lsr z28.h, z28.h, #12"
    .else
        either "bit v\to\().16b, v28.16b, v30.16b", "and z28.d, z28.d, z30.d"
    .endif
    .if {SVE}
        orr z\to\().d, z28.d, z31.d
    .endif
.endm

// ---- Steps that are taken for each pair of rows, whose registers are sum_a to sum_d.

.macro on_pair pair, action, x, y
    alias sum_a, (4 * \pair)
    alias sum_b, (4 * \pair + 1)
    alias sum_c, (4 * \pair + 2)
    alias sum_d, (4 * \pair + 3)
    \action \pair, \x, \y
.endm
.macro each action, x=0, y=0
    repeat {PAIRS}, on_pair, \action, \x, \y
.endm
// A lone row fills both halves of its pair, so `bfdot` gives each column in two parts, and sooner.
.macro multiply to, weights
    .if {BITS} == 8
        either "smmla v\to\().4s, v\weights\().16b, v29.16b", "smmla z\to\().s, z\weights\().b, z29.b"
    .elseif {ROWS} == 1
        halves bfdot, \to, \weights, 29
    .else
        halves bfmmla, \to, \weights, 29
    .endif
.endm
.macro add_parts to, other
    .if {SVE}
        lanes uzp2, 29, \to, \other
        lanes uzp1, \to, \to, \other
        lanes fadd, \to, \to, 29
    .else
        lanes faddp, \to, \to, \other
    .endif
.endm
.macro clear pair, x, y
    zeroed sum_a
    zeroed sum_b
    zeroed sum_c
    zeroed sum_d
.endm
.macro start_block pair, x, y
    .if {BITS} == 8
        load_pair sum_c, {before}, 0
        load_pair sum_d, {before}, 0
    .else
        load_pair sum_c, {first}, \pair
        load_pair sum_d, {first}, \pair
    .endif
.endm
.macro add_products pair, x, y
    load_pair 29, {tokens}, \pair
    .if {BITS} == 16
        multiply sum_a, 24
        multiply sum_b, 25
    .endif
    multiply sum_c, \x
    multiply sum_d, \y
.endm
.macro step x, y
    each add_products, \x, \y
    add {tokens}, {tokens}, #16 * {PAIRS}
.endm
.macro nibble_step x, y, base, vector, highest
    nibbles \x, \base, \vector, \highest
    nibbles \y, \base, (\vector+1), \highest
    step \x, \y
.endm
// Spreads the scales in 28 over 28 and 29, as the sums lie.
.macro spread
    lanes zip2, 29, 28, 28
    lanes zip1, 28, 28, 28
.endm
.macro add_scaled pair, x, y
    .if {BITS} == 8
        load_pair 26, {first}, \pair
        load_pair 24, {second}, \pair
        load_pair 25, {second}, \pair
        merging fmla, 24, sum_c, 26
        merging fmla, 25, sum_d, 26
        merging fmla, sum_a, 24, 28
        merging fmla, sum_b, 25, 29
    .else
        merging fmla, sum_a, sum_c, 28
        merging fmla, sum_b, sum_d, 29
    .endif
.endm
.macro subtract_minima pair, x, y
    load_pair sum_c, {second}, \pair
    merging fmls, sum_a, sum_c, 28
    merging fmls, sum_b, sum_c, 29
.endm
.macro store_row pick
    lanes \pick, 28, sum_a, sum_b
    store 28, {out}, 0
    .if {BITS} == 16
        lanes \pick, 28, sum_c, sum_d
        store 28, {out}, 1
    .endif
    add {out}, {out}, {stride}, lsl #2
.endm
.macro store_pair pair, x, y
    store_row uzp1
    .if 2 * \pair + 1 < {ROWS}
        store_row uzp2
    .endif
.endm

// ---- The tile.

.if {SVE}
    ptrue p0.b
.endif
each clear
.if {BITS} == 4
    either "movi v30.8h, #15", "mov z30.h, #15"
    .irp to, 20, 21, 22, 23, 24, 25, 26, 27, 31
        base \to
    .endr
.endif

2:
.if {BITS} == 16
    load 24, {panel}, 0
    load 25, {panel}, 1
    load 26, {panel}, 2
    load 27, {panel}, 3
    step 26, 27
    advance {panel}, 4
.else
    mov {first}, {tokens}
    add {second}, {tokens}, #16 * {PAIRS}
    add {tokens}, {tokens}, #32 * {PAIRS}
    mov {scales}, {panel}
    each start_block
.endif

.if {BITS} == 8
    either "add {panel}, {panel}, #8", "inch {panel}"
    .irp vector, 0, 2, 4, 6
        load 24, {panel}, \vector
        load 25, {panel}, (\vector+1)
        step 24, 25
    .endr
    advance {panel}, 8
    either "ldr d28, [{scales}]", "ld1h z28.s, p0/z, [{scales}]"
    either "fcvtl v28.4s, v28.4h", "fcvt z28.s, p0/m, z28.h"
    spread
    each add_scaled
.endif

.if {BITS} == 4
    // Loads from a byte to either side bring the middle nibbles to the ends.
    sub {before}, {panel}, #1
    add {after}, {panel}, #1
    .irp vector, 2, 4
        nibble_step 20, 21, {panel}, \vector, 0
        nibble_step 22, 23, {before}, \vector, 1
        nibble_step 24, 25, {after}, \vector, 0
        nibble_step 26, 27, {panel}, \vector, 1
    .endr
    .if {ROWS} == 1
        add_parts 2, 3
        load 28, {panel}, 0
        merging fmla, 0, 2, 28
        load 28, {panel}, 1
        load_pair 29, {second}, 0
        merging fmls, 0, 29, 28
    .else
        load 28, {panel}, 0
        spread
        each add_scaled
        load 28, {panel}, 1
        spread
        each subtract_minima
    .endif
    advance {panel}, 6
.endif

subs {steps}, {steps}, #1
b.ne 2b

.if {ROWS} > 1 || {BITS} == 8
    each store_pair
.elseif {BITS} == 16
    add_parts 0, 1
    add_parts 2, 3
    store 0, {out}, 0
    store 2, {out}, 1
.else
    store 0, {out}, 0
.endif

forget load_pair, halves, base, nibbles, on_pair, each, multiply, add_parts, clear, start_block, add_products, step
forget nibble_step, spread, add_scaled, subtract_minima, store_row, store_pair
