// The dot products of M packed rows with four rows in place, in SVE.
//
// x0 to x3 point to the rows in place, and z0 to z3 hold them. z4 holds a packed row, and z16 on the sums.

.macro on_sum column, row, action
    alias sum, (16 + \row * 4 + \column)
    \action \column, \row
.endm
.macro on_row row, action
    repeat 4, on_sum, \row, \action
.endm
.macro clear_sum column, row
    zeroed sum
.endm
.macro add_products column, row
    sdot zsum.s, z\column\().b, z4.b
.endm
.macro store_total column, row
    uaddv d0, p0, zsum.s
    str s0, [{sums}, #16 * \row + 4 * \column]
.endm
.macro load_in_place column
    ld1b z\column\().b, p0/z, [x\column, {at}]
.endm
.macro step_row row
    ld1b z4.b, p0/z, [{row}, {at}]
    add {row}, {row}, {pitch}
    on_row \row, add_products
.endm

    ptrue p0.b
    repeat {M}, on_row, clear_sum
2:  // Each vector along the sum.
    repeat 4, load_in_place
    mov {row}, {packed}
    repeat {M}, step_row
    add {at}, {at}, {bytes}
    subs {steps}, {steps}, #1
    b.ne 2b
    repeat {M}, on_row, store_total

forget on_sum, on_row, clear_sum, add_products, store_total, load_in_place, step_row
