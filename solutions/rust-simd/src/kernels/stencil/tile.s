// ROWS output rows of one vector, in SVE: weighted sums, or with MAX maxima. Y and X are the strides.
//
// z0 holds an input row, z16 on hold a column's weights, and z24 on the results. p1 holds the column's lanes
// that lie inside the image, which keeps padding out of the results.

.macro start_result index
    alias result, (24 + \index)
    splat result, {start}
.endm
.macro load_weight tap
    alias weight, (16 + \tap)
    splat weight, {weight}
    add {weight}, {weight}, {window_width}
.endm
// Folds input row `row` into one result, if a tap of that result lies on it.
.macro fold index, row
    .if (\row >= \index * {Y}) && (\row < \index * {Y} + {TAPS})
        alias result, (24 + \index)
        .if {MAX}
            fmax zresult.s, p1/m, zresult.s, z0.s
        .else
            alias weight, (16 + \row - \index * {Y})
            fmla zresult.s, p1/m, z0.s, zweight.s
        .endif
    .endif
.endm
.macro input_row row
    // Only the first and last few rows can lie outside the plane.
    .if \row < {TAPS} / 2
        cmp {above}, #\row
        b.hi 4f
    .endif
    .if {LAST} - \row < {TAPS} / 2
        cmp {below}, #{LAST} - \row
        b.hi 4f
    .endif
    .if {X} == 0
        ld1w z0.s, p1/z, [{at}, z2.s, uxtw #2]
    .else
        ld1w z0.s, p0/z, [{at}]
    .endif
    .if {X} == 2
        ld1w z1.s, p0/z, [{at}, #1, mul vl]
        uzp1 z0.s, z0.s, z1.s
    .endif
    repeat {ROWS}, fold, \row
4:  add {at}, {at}, {row_step}
.endm
.macro clamp_result index
    alias result, (24 + \index)
    merging fmax, result, result, 0
    merging fmin, result, result, 1
.endm
.macro store_result index
    alias result, (24 + \index)
    st1w zresult.s, p1, [{output}]
    add {output}, {output}, {output_step}
.endm

    ptrue p0.s
    repeat {ROWS}, start_result
    .if {X} == 0
        index z2.s, #0, {stride:w}
    .endif
    cbz {passes}, 5f
2:  // Each pass: the whole window, or one row of it.
    mov {column}, {first_column}
3:  // Each column of the window.
    ldr p1, [{column}]
    ldpsw {at}, {weight}, [{column}, #{OFFSET}]
    add {column}, {column}, #{COLUMN}
    add {at}, {input}, {at}, lsl #2
    .if {MAX} == 0
        add {weight}, {weights}, {weight}, lsl #2
        repeat {TAPS}, load_weight
    .endif
    repeat ({LAST} + 1), input_row
    cmp {column}, {columns_end}
    b.ne 3b
    .if {TAPS} == 1
        add {input}, {input}, {pass_step}
        add {weights}, {weights}, {window_width}
        subs {passes}, {passes}, #1
        b.ne 2b
    .endif
5:  // Limit the results, if there are bounds, and store them.
    cbz {bounds}, 6f
    ld1rw z0.s, p0/z, [{bounds}]
    ld1rw z1.s, p0/z, [{bounds}, #4]
    repeat {ROWS}, clamp_result
6:  whilelo p1.s, xzr, {width}
    repeat {ROWS}, store_result

forget start_result, load_weight, fold, input_row, clamp_result, store_result
