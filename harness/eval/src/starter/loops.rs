//! Starting points for the SIMD loops. The inputs are `a` and `b`.

use lanebench_ops::{Dtype, Loop, LoopKind};

use super::Draft;
use super::notation::rust_type;

fn for_each(count: &str, statements: &str) -> String {
    format!("for i in 0..{count} {{\n{statements}\n}}")
}

/// Runs `statements`, which update `sum`, for each `i` below `count`.
fn reduce(kind: &str, count: &str, statements: &str) -> String {
    format!("let mut sum: {kind} = 0 as {kind};\n{}\noutput[0] = sum;", for_each(count, statements))
}

/// For each output `i`, the sum over `k` of the product of two elements.
fn products(operand: Dtype, outputs: &str, depth: &str, [left, right]: [&str; 2]) -> String {
    let kind = match operand {
        Dtype::I8 => "i32".into(),
        Dtype::U8 => "u32".into(),
        _ => rust_type(operand),
    };
    let sum = format!("for k in 0..{depth} {{\nsum += (a[{left}] as {kind}) * (b[{right}] as {kind});\n}}");
    for_each(outputs, &format!("let mut sum: {kind} = 0 as {kind};\n{sum}\noutput[i] = sum;"))
}

pub fn body(draft: &mut Draft, op: &Loop) -> String {
    use LoopKind::*;
    draft.is_unsigned = !matches!(op.kind, Scale | ComplexDot | Autocorrelation | Sort | MatrixProduct(_));
    draft.size("scale", "0");
    let length = draft.definition().inputs[0].shape.as_ref().map_or("1".into(), |axes| axes[0].clone());
    let each = |statements: &str| for_each(&length, statements);
    match op.kind {
        Dot(dtype) => reduce(&rust_type(dtype), "N", "sum += a[i] * b[i];"),
        Sum(dtype) => reduce(&rust_type(dtype), "N", "sum += a[i];"),
        Signs => reduce("u32", "N", "sum += (a[i] < 0.0) as u32;").replace("= sum;", "= 3 - ((sum > 0) as u32) - (((sum as usize) == N) as u32);"),
        AbsoluteDifferences => reduce("u32", "N", "if a[i] > b[i] {\nsum += (a[i] - b[i]) as u32;\n} else {\nsum += (b[i] - a[i]) as u32;\n}"),
        StridedDot => reduce("f64", "N / 5", "sum -= a[i] * b[5 * i + 4];"),
        EvenDot => reduce("u32", "N", "sum += a[i] * b[i];\nsum += sum & 1;"),
        DotUntil => reduce("u32", "N", &format!("sum += a[i] * b[i];\nif a[i] == {} {{\nbreak;\n}}", Loop::SENTINEL)),
        SquareRoot => each("output[i] = sqrtf(a[i]);"),
        Divide => each("output[i] = a[i] / b[i];"),
        Scale => each("output[i] = scalbn(a[i], b[i] as i32);"),
        Add(_) => each("output[i] = a[i] + b[i];"),
        PairSums => each(
            "let first: usize = i / 2 * 2;
            let has_second: u32 = (first + 1 < N) as u32;
            if i == first {
                output[i] = a[first] + has_second * a[first + (has_second as usize)];
            } else {
                output[i] = b[first] + b[i];
            }",
        ),
        Stencil => for_each(
            "dim * dim",
            "output[i] = 0;
            if i / dim + 1 < dim && i % dim + 1 < dim {
                output[i] = b[i];
                for k in 0..4 {
                    let quarter: u16 = to_f16(0.25 * from_f16(a[i + k / 2 * dim + k % 2]));
                    output[i] = to_f16(from_f16(output[i]) + from_f16(quarter));
                }
            }",
        ),
        Upsample => for_each(
            "n - 1",
            "output[2 * i] = ((3 * (a[i] as u32) + (a[i + 1] as u32) + 2) >> 2) as u8;
            output[2 * i + 1] = (((a[i] as u32) + 3 * (a[i + 1] as u32) + 2) >> 2) as u8;",
        ),
        PermuteBits => each(&permute_bits()),
        Luma => each("output[i] = ((a[i] >> 26) + ((a[i] >> 17) & 127) + ((a[i] >> 19) & 31) + ((a[i] >> 11) & 31)) as u8;"),
        ComplexProduct(_) => each(
            "output[2 * i] = a[2 * i] * b[2 * i] - a[2 * i + 1] * b[2 * i + 1];
            output[2 * i + 1] = a[2 * i] * b[2 * i + 1] + a[2 * i + 1] * b[2 * i];",
        ),
        ComplexRotatedSum => each("output[2 * i] = a[2 * i] - b[2 * i + 1];\noutput[2 * i + 1] = a[2 * i + 1] + b[2 * i];"),
        ComplexDot => for_each(
            "size",
            "output[2 * i] = 0;
            output[2 * i + 1] = 0;
            for k in 2 * i..2 * i + 2 {
                output[2 * i] += (a[2 * k] as i32) * (b[2 * k] as i32) - (a[2 * k + 1] as i32) * (b[2 * k + 1] as i32);
                output[2 * i + 1] += (a[2 * k] as i32) * (b[2 * k + 1] as i32) + (a[2 * k + 1] as i32) * (b[2 * k] as i32);
            }",
        ),
        Autocorrelation => for_each(
            "lags",
            "let mut sum: u32 = 0;
            for k in 0..n - i {
                sum += (((a[k] as i32) * (a[k + i] as i32)) >> scale) as u32;
            }
            output[i] = (sum >> 16) as i16;",
        ),
        StringLengths { .. } => {
            let step = "if a[i] == 0 {\nsum = (sum + 1) ^ ((((i - start) % 65535) as u32) << 16);\nstart = i + 1;\n}";
            format!("let mut start: usize = 0;\n{}", reduce("u32", "N", step))
        }
        StringCompare => STRING_COMPARE.into(),
        Words => {
            let is_letter = Loop::SEPARATORS.map(|separator| format!("a[i] != {separator}")).join(" && ");
            let step = format!("let is_letter: bool = {is_letter};\nsum += (is_letter && !was_letter) as u32;\nwas_letter = is_letter;");
            format!("let mut was_letter: bool = false;\n{}", reduce("u32", "N", &step))
        }
        Histogram(_) => for_each("histogram_size", "output[i] = 0;") + "\n" + &each("output[a[i] as usize] += 1;"),
        Sort => SHELL_SORT.into(),
        MatrixProduct(dtype) => {
            // Here `k` is an axis.
            products(dtype, "m * n", "depth", ["i / n * depth + k", "k * n + i % n"]).replacen("for", "let depth: usize = k;\nfor", 1)
        }
        RowProducts(dtype) => products(dtype, "m", "n", ["i * n + k", "k"]),
        ColumnProducts(dtype) => products(dtype, "m", "n", ["k * m + i", "k"]),
        Transpose => for_each("m * n", "output[i % n * m + i / n] = a[i];"),
    }
}

fn permute_bits() -> String {
    let step = |mask: u32| {
        format!(
            "high = 0;
            low = 0;
            for k in 0..32 {{
                let bit: u32 = (bits >> (31 - k)) & 1;
                if ((({mask:#x} as u64) >> (31 - k)) & 1) == 1 {{
                    high = (high << 1) | bit;
                }} else {{
                    low = (low << 1) | bit;
                }}
            }}
            bits = (high << 16) | low;\n"
        )
    };
    format!(
        "let mut bits: u32 = a[i];\nlet mut high: u32 = 0;\nlet mut low: u32 = 0;\n{}output[i] = bits;",
        Loop::MASKS.map(step).concat()
    )
}

const STRING_COMPARE: &str = "
    let mut sum: u32 = 0;
    let mut turn: u32 = 0;
    let mut offset: usize = 0;
    let mut step: usize = 13;
    while offset < N {
        let mut at: usize = offset;
        while a[at] == b[at] && a[at] != 0 {
            at += 1;
        }
        sum += turn * (1 + ((a[at] > b[at]) as u32) + 2 * ((a[at] < b[at]) as u32));
        turn += 1;
        offset += step;
        step = 3 + (step + 11) % 43;
    }
    output[0] = sum;";

const SHELL_SORT: &str = "
    // The keys are sorted in place: `a` and `output` are one buffer.
    let mut gap: usize = N;
    while gap > 1 {
        gap = gap / 3 + 1;
        for i in gap..N {
            let key: i32 = output[i];
            let mut at: usize = i;
            while at >= gap && output[at - gap] > key {
                output[at] = output[at - gap];
                at -= gap;
            }
            output[at] = key;
        }
    }";
