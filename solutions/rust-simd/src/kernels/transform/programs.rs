//! The transforms themselves, one instruction to a statement.
//!
//! The points are 0, 1 and -1, then 2 and -2 as far as there is room, and last infinity. A filter is
//! only evaluated at them, and its values at 0 and infinity are its own end taps, so filter
//! transforms give just the points between. The output transforms carry the denominators, times a
//! gain that makes every constant dyadic: nothing rounds while values are small integers.

use super::{Lanes, MAX_OPERANDS, Program, TransformFn, run};
#[cfg(target_arch = "aarch64")]
use super::{Pattern, Rescale};

programs! {
    /// Input, four points.
    Input4(d0 d1 d2 d3) -> (d0 plus minus d3)
    rescales false, temporaries(plus minus), constants() {
        d0 = d0 - d2; plus = d2 + d1; minus = d2 - d1; d3 = d3 - d1;
    }

    /// Input, five points.
    Input5(d0 d1 d2 d3 d4) -> (d0 plus minus d3 d4)
    rescales false, temporaries(plus minus), constants(half = 0.5, less2 = -2.0, less3 = -3.0) {
        d3 = d3 - d1;
        d0 = d0 - d2; d0 += d3 * half;
        d4 = d4 - d2; d4 += d3 * less2;
        plus = d2 + d1; plus = d3 - plus;
        minus = d2 - d1; minus = minus * less3; minus = minus + d3;
    }

    /// Input, six points.
    Input6(d0 d1 d2 d3 d4 d5) -> (d0 d1 d2 d3 d4 d5)
    rescales false, temporaries(even odd outer), constants(quarter = 0.25, less4 = -4.0) {
        even = d4 - d2; odd = d3 - d1;
        d0 = d0 - d2; d0 += even * quarter;
        d5 = d5 - d3; d5 += odd * less4;
        d4 += d2 * less4; d3 += d1 * less4; d1 = d4 + d3; d2 = d4 - d3;
        outer = odd + odd; d3 = even + outer; d4 = even - outer;
    }

    /// Filter, four points from two taps.
    Filter4x2(g0 g1) -> (plus minus)
    rescales false, temporaries(plus minus), constants() {
        plus = g0 + g1; minus = g0 - g1;
    }

    /// Filter, four points from three taps.
    Filter4x3(g0 g1 g2) -> (plus minus)
    rescales false, temporaries(plus minus), constants() {
        g0 = g0 + g2; plus = g0 + g1; minus = g0 - g1;
    }

    /// Filter, five points from two taps.
    Filter5x2(g0 g1) -> (plus minus g1)
    rescales false, temporaries(plus minus), constants() {
        plus = g0 + g1; minus = g0 - g1; g1 = plus + g1;
    }

    /// Filter, six points from two taps.
    Filter6x2(g0 g1) -> (plus minus g0 g1)
    rescales false, temporaries(plus minus), constants() {
        plus = g0 + g1; minus = g0 - g1; g0 = plus + g1; g1 = minus - g1;
    }

    /// Filter, six points from three taps.
    Filter6x3(g0 g1 g2) -> (plus minus g2 g0)
    rescales false, temporaries(plus minus), constants(four = 4.0) {
        minus = g0 + g2; plus = minus + g1; minus = minus - g1;
        g0 += g2 * four; g1 = g1 + g1; g2 = g0 + g1; g0 = g0 - g1;
    }

    /// Filter, six points from four taps.
    Filter6x4(g0 g1 g2 g3) -> (plus minus g2 g3)
    rescales false, temporaries(plus minus odd), constants(four = 4.0) {
        minus = g0 + g2; odd = g1 + g3; plus = minus + odd; minus = minus - odd;
        g0 += g2 * four; g1 += g3 * four; g1 = g1 + g1; g2 = g0 + g1; g3 = g0 - g1;
    }

    /// Filter, six points from five taps.
    Filter6x5(g0 g1 g2 g3 g4) -> (plus minus g2 g3)
    rescales false, temporaries(plus minus odd), constants(four = 4.0) {
        minus = g0 + g2; minus = minus + g4; odd = g1 + g3; plus = minus + odd; minus = minus - odd;
        g2 += g4 * four; g0 += g2 * four; g1 += g3 * four; g1 = g1 + g1; g2 = g0 + g1; g3 = g0 - g1;
    }

    /// Output, two from four points, with a gain of 2.
    Output4x2(m0 m1 m2 m3) -> (sum m1)
    rescales true, temporaries(sum), constants(two = 2.0) {
        sum = m1 + m2; m1 = m1 - m2; sum += m0 * two; m1 += m3 * two;
    }

    /// Output, four from five points, with a gain of -6.
    Output5x4(m0 m1 m2 m3 m4) -> (first m1 sum m4)
    rescales true, temporaries(first sum),
    constants(three = 3.0, less2 = -2.0, less4 = -4.0, less6 = -6.0) {
        m1 = m1 * three; sum = m1 + m2; m1 = m1 - m2;
        first = sum - m3; first += m0 * less6;
        m1 += m3 * less2;
        sum += m3 * less4;
        m4 = m4 + m3; m4 = m4 * less6; m4 = m4 + m1;
    }

    /// Output, two from six points, with a gain of -6.
    Output6x2(m0 m1 m2 m3 m4 m5) -> (sum m1)
    rescales true, temporaries(sum outer), constants(less_quarter = -0.25, less_half = -0.5, less6 = -6.0) {
        sum = m1 + m2; m1 = m1 - m2; outer = m3 + m4; m3 = m3 - m4;
        sum += outer * less_quarter; sum += m0 * less6;
        m1 += m3 * less_half; m1 += m5 * less6;
    }

    /// Output, three from six points, with a gain of -6.
    Output6x3(m0 m1 m2 m3 m4 m5) -> (sum m1 m2)
    rescales true, temporaries(sum outer), constants(less_quarter = -0.25, less_half = -0.5, less6 = -6.0) {
        sum = m1 + m2; m1 = m1 - m2; outer = m3 + m4; m3 = m3 - m4;
        m2 = sum - outer; m2 += m5 * less6;
        sum += outer * less_quarter; sum += m0 * less6;
        m1 += m3 * less_half;
    }

    /// Output, four from six points, with a gain of -6.
    Output6x4(m0 m1 m2 m3 m4 m5) -> (sum m1 m2 m5)
    rescales true, temporaries(sum outer),
    constants(less_quarter = -0.25, less_half = -0.5, less2 = -2.0, less6 = -6.0) {
        sum = m1 + m2; m1 = m1 - m2; outer = m3 + m4; m3 = m3 - m4;
        m2 = sum - outer;
        sum += outer * less_quarter; sum += m0 * less6;
        m5 = m5 * less6; m5 += m3 * less2; m5 = m5 + m1;
        m1 += m3 * less_half;
    }

    /// The sums of the left matrix's quarters, in Winograd's form of Strassen's algorithm.
    StrassenLeft(a11 a12 a21 a22) -> (a22 second a21 a12)
    rescales false, temporaries(second), constants() {
        a22 = a21 + a22; a21 = a11 - a21; second = a22 - a11; a12 = a12 - second;
    }

    /// The right operands of its seven products.
    StrassenRight(b11 b12 b21 b22) -> (b11 b21 b22 fourth fifth sixth b12)
    rescales false, temporaries(fourth fifth sixth), constants() {
        fifth = b12 - b11; sixth = b22 - fifth; b12 = b22 - b12; fourth = b21 - sixth;
    }

    /// The quarters of the result, from those products.
    StrassenSums(m1 m2 m3 m4 m5 m6 m7) -> (m1 m3 m4 m7)
    rescales true, temporaries(), constants() {
        m6 = m6 + m1; m1 = m1 + m2; m7 = m7 + m6; m6 = m6 + m5; m3 = m3 + m6; m4 = m4 + m7; m7 = m7 + m5;
    }
}
