//! What each numbered loop computes, and the tensors that it takes.

use lanebench_catalog::Dtype::{self, *};

/// What a loop computes. `a` and `b` are its inputs in order, and integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    /// The sum of `a[i] * b[i]`.
    Dot(Dtype),
    /// The sum of `a`.
    Sum(Dtype),
    /// 1 if every `f32` is below zero, 2 if some are, and 3 if none is.
    Signs,
    /// The sum of `|a[i] - b[i]|` over bytes.
    AbsoluteDifferences,
    /// Minus the sum of `a[t] * b[5t + 4]`, in `f64`.
    StridedDot,
    /// A `u32` dot product whose running sum is rounded up to even at each step.
    EvenDot,
    /// A `u32` dot product that stops after the first [`super::Loop::SENTINEL`] in `a`.
    DotUntil,
    /// The square root of each `f32`.
    SquareRoot,
    /// `a[i] / b[i]` in `f64`.
    Divide,
    /// `a[i]` times two to the power of `b[i] as i32`, in `f64`.
    Scale,
    /// `a[i] + b[i]`, in ascending order of `i`.
    Add(Dtype),
    /// The sums of adjacent pairs of `a` and of `b`, interleaved.
    PairSums,
    /// A quarter of each 2x2 window of `a`, added to `b` in `f16`.
    Stencil,
    /// Bytes at twice the rate, by linear interpolation.
    Upsample,
    /// The bits of each `u32`, separated by each of [`super::Loop::MASKS`] in turn.
    PermuteBits,
    /// The brightness of each packed pixel.
    Luma,
    /// The product of each two complex numbers.
    ComplexProduct(Dtype),
    /// `a + i * b` over complex `u32`.
    ComplexRotatedSum,
    /// Sums of two products of complex `i8`.
    ComplexDot,
    /// For each lag, the high half of a sum of shifted `i16` products.
    Autocorrelation,
    /// A checksum of the lengths of NUL-terminated strings.
    StringLengths {
        /// Whether strings have about a thousand bytes, or about eight.
        long: bool,
    },
    /// A checksum of `strcmp` at irregular offsets.
    StringCompare,
    /// The number of words.
    Words,
    /// How often each value occurs.
    Histogram(Dtype),
    /// `i32` keys in ascending order, in place.
    Sort,
    /// A product of two row-major matrices.
    MatrixProduct(Dtype),
    /// The dot product of each row of `a` with `b`.
    RowProducts(Dtype),
    /// The dot product of each column of `a` with `b`.
    ColumnProducts(Dtype),
    /// The transpose of a `u32` matrix.
    Transpose,
}

/// A tensor's element type and axes.
pub(super) type Port = (Dtype, &'static [&'static str]);

pub(super) struct Signature {
    pub kind: LoopKind,
    pub a: (&'static str, Port),
    pub b: Option<(&'static str, Port)>,
    pub output: Port,
    /// If upstream's kernel takes only powers of two, the least of them.
    pub least_power_of_two: Option<usize>,
}

/// The loop that `op_type` numbers.
#[rustfmt::skip]
pub(super) fn of(op_type: &str) -> Option<Signature> {
    use LoopKind::*;
    const ONE: &[&str] = &[];
    const N: &[&str] = &["N"];
    const LOWER_M: &[&str] = &["m"];
    const LOWER_N: &[&str] = &["n"];
    const MN: &[&str] = &["m", "n"];
    const NM: &[&str] = &["n", "m"];
    const PAIRS: &[&str] = &["size", "cdim"];
    const BINS: &[&str] = &["histogram_size"];

    let unary = |kind, name, a: Port, output: Port| {
        Signature { kind, a: (name, a), b: None, output, least_power_of_two: None }
    };
    let mixed = |kind, [first, second]: [&'static str; 2], a: Port, b: Port, output: Port| {
        Signature { b: Some((second, b)), ..unary(kind, first, a, output) }
    };
    let binary = |kind, names, both, output| mixed(kind, names, both, both, output);
    let reduction = |kind, operand, result| binary(kind, ["a", "b"], (operand, N), (result, ONE));
    let elementwise = |kind, names, all| binary(kind, names, all, all);
    let product = |operand, result| {
        mixed(MatrixProduct(operand), ["a", "b"], (operand, &["m", "k"]), (operand, &["k", "n"]), (result, MN))
    };
    let by_vector = |kind, axes, vector, operand, result| {
        mixed(kind, ["a", vector], (operand, axes), (operand, LOWER_N), (result, LOWER_M))
    };

    Some(match op_type.strip_prefix("loop_")? {
        "001" => reduction(Dot(F32), F32, F32),
        "002" => reduction(Dot(U32), U32, U32),
        "003" | "033" => reduction(Dot(F64), F64, F64),
        "004" => reduction(Dot(U64), U64, U64),
        "005" => unary(StringLengths { long: false }, "p", (U8, N), (U32, ONE)),
        "006" => unary(StringLengths { long: true }, "p", (U8, N), (U32, ONE)),
        "008" => unary(Sum(F64), "a", (F64, N), (F64, ONE)),
        "010" => unary(Signs, "a", (F32, N), (I32, ONE)),
        "024" => reduction(AbsoluteDifferences, U8, U32),
        "027" => unary(SquareRoot, "input", (F32, N), (F32, N)),
        "028" => elementwise(Divide, ["input1", "input2"], (F64, N)),
        "029" => mixed(Scale, ["input", "scale"], (F64, N), (I64, N), (F64, N)),
        "032" => reduction(StridedDot, F64, F64),
        "034" => reduction(StringCompare, U8, U32),
        "035" => elementwise(Add(F32), ["a", "b"], (F32, N)),
        "037" => elementwise(ComplexProduct(F32), ["a0", "b0"], (F32, PAIRS)),
        "038" => elementwise(Stencil, ["a", "b"], (F16, &["dim", "dim"])),
        "101" => unary(Upsample, "b", (U8, LOWER_N), (U8, &["out_len"])),
        "102" => unary(Histogram(U32), "records", (U32, &["num_records"]), (U32, BINS)),
        "103" => unary(Words, "p", (U8, N), (I32, ONE)),
        "104" => unary(Histogram(U8), "data", (U8, LOWER_N), (U32, BINS)),
        "105" => Signature { least_power_of_two: Some(16), ..reduction(Sum(F32), F32, F32) },
        "106" => unary(PermuteBits, "a", (U32, LOWER_N), (U32, LOWER_N)),
        "108" => unary(Luma, "rgba", (U32, N), (U8, N)),
        "109" => elementwise(ComplexRotatedSum, ["a0", "b0"], (U32, PAIRS)),
        "110" => binary(ComplexDot, ["a0", "b0"], (I8, &["size2", "cdim"]), (I32, PAIRS)),
        "112" => elementwise(ComplexProduct(U32), ["a0", "b0"], (U32, PAIRS)),
        "113" => elementwise(PairSums, ["a0", "b0"], (U32, N)),
        "114" => unary(Autocorrelation, "data", (I16, LOWER_N), (I16, &["lags"])),
        "120" | "121" | "122" | "124" => unary(Sort, "data", (I32, N), (I32, N)),
        "123" => Signature { least_power_of_two: Some(8), ..unary(Sort, "data", (I32, N), (I32, N)) },
        "126" => reduction(EvenDot, U32, U32),
        "127" => reduction(DotUntil, U32, U32),
        "128" => elementwise(Add(U32), ["a", "b"], (U32, N)),
        "130" => product(F32, F32),
        "135" => product(I8, I32),
        "216" => by_vector(ColumnProducts(F32), NM, "x", F32, F32),
        "217" => by_vector(RowProducts(U8), MN, "b", U8, U32),
        "218" => by_vector(ColumnProducts(F64), NM, "x", F64, F64),
        "219" => by_vector(ColumnProducts(U8), NM, "b", U8, U32),
        "220" => by_vector(RowProducts(F32), MN, "x", F32, F32),
        "221" => by_vector(RowProducts(F64), MN, "x", F64, F64),
        "223" => unary(Transpose, "a", (U32, MN), (U32, NM)),
        _ => return None,
    })
}
