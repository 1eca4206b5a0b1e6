//! Prints a small part of Rust as Rust or as C++.
//!
//! Each line is one statement, or opens or closes one block. There are `let`, `for` over a range, `while`, `if`,
//! `fn` with `return`, closures of one index, `vec!` of zeros, `as`, and the C library's maths.

use lanebench_catalog::Dtype;
use regex::Captures;

use super::with_needed;
use crate::candidate::{Language, regex};

/// What Rust needs declared.
const RUST_PRELUDE: &[(&str, &str)] = &[
    ("expf", "fn expf(x: f32) -> f32 { x.exp() }"),
    ("log1pf", "fn log1pf(x: f32) -> f32 { x.ln_1p() }"),
    ("tanhf", "fn tanhf(x: f32) -> f32 { x.tanh() }"),
    ("sqrtf", "fn sqrtf(x: f32) -> f32 { x.sqrt() }"),
    ("rintf", "fn rintf(x: f32) -> f32 { x.round_ties_even() }"),
    ("fmaxf", "fn fmaxf(x: f32, y: f32) -> f32 { x.max(y) }"),
    ("fminf", "fn fminf(x: f32, y: f32) -> f32 { x.min(y) }"),
    ("scalbn", "extern \"C\" { fn scalbn(x: f64, exponent: i32) -> f64; }"),
    ("from_bits", "fn from_bits(bits: u32) -> f32 { f32::from_bits(bits) }"),
    ("to_bits", "fn to_bits(x: f32) -> u32 { x.to_bits() }"),
    ("INFINITY", "const INFINITY: f32 = f32::INFINITY;"),
];

const CPP_PRELUDE: &[(&str, &str)] = &[
    ("from_bits", "static float from_bits(uint32_t bits) { float x; memcpy(&x, &bits, 4); return x; }"),
    ("to_bits", "static uint32_t to_bits(float x) { uint32_t bits; memcpy(&bits, &x, 4); return bits; }"),
];

/// Conversions that neither language has.
const CONVERSIONS: &[(&str, &str)] = &[
    ("from_bf16", "\nfn from_bf16(bits: u16) -> f32 {\nreturn from_bits((bits as u32) << 16);\n}"),
    (
        "from_f16",
        "
        fn from_f16(bits: u16) -> f32 {
            let sign: u32 = ((bits >> 15) as u32) << 31;
            // The factor, 2 to the 112th, moves the exponent from one bias to the other.
            return from_bits(sign | (((bits & 0x7fff) as u32) << 13)) * from_bits(239 << 23);
        }",
    ),
    (
        "to_f16",
        "
        fn to_f16(x: f32) -> u16 {
            let magnitude: f32 = fmaxf(x, -x);
            let exponent: u32 = to_bits(fmaxf(magnitude, 1.0 / 16384.0)) >> 23;
            let steps: u32 = rintf(magnitude * from_bits((264 - exponent) << 23)) as u32;
            return (((to_bits(x) >> 31) << 15) | (((exponent - 113) << 10) + steps)) as u16;
        }",
    ),
    (
        "q8_0_value",
        "
        fn q8_0_value(blocks: &[u8], index: usize) -> f32 {
            let at: usize = index / 32 * 34;
            let scale: f32 = from_f16((blocks[at] as u16) | ((blocks[at + 1] as u16) << 8));
            return scale * ((blocks[at + 2 + index % 32] as i8) as f32);
        }",
    ),
    (
        "q4_k_value",
        "
        fn q4_k_value(blocks: &[u8], index: usize) -> f32 {
            let at: usize = index / 256 * 144;
            let part: usize = index % 256 / 32;
            let scale_unit: f32 = from_f16((blocks[at] as u16) | ((blocks[at + 1] as u16) << 8));
            let minimum_unit: f32 = from_f16((blocks[at + 2] as u16) | ((blocks[at + 3] as u16) << 8));
            let mut scale: u8 = blocks[at + 4 + part] & 63;
            let mut minimum: u8 = blocks[at + 8 + part] & 63;
            if part >= 4 {
                scale = (blocks[at + 8 + part] & 15) | ((blocks[at + part] >> 6) << 4);
                minimum = (blocks[at + 8 + part] >> 4) | ((blocks[at + 4 + part] >> 6) << 4);
            }
            let code: u8 = (blocks[at + 16 + part / 2 * 32 + index % 32] >> (part % 2 * 4)) & 15;
            return scale_unit * (scale as f32) * (code as f32) - minimum_unit * (minimum as f32);
        }",
    ),
    (
        "ggml_value",
        "
        fn ggml_value(blocks: &[u8], index: usize, is_q8_0: bool) -> f32 {
            if is_q8_0 {
                return q8_0_value(blocks, index);
            }
            return q4_k_value(blocks, index);
        }",
    ),
];

/// The Rust type of an element. The 16-bit floats travel as their bits.
pub fn rust_type(dtype: Dtype) -> String {
    match dtype {
        Dtype::F16 | Dtype::Bf16 => "u16".into(),
        _ => format!("{dtype:?}").to_lowercase(),
    }
}

/// A whole source file whose entry is `symbol`. `parameters` are already in `language`.
pub fn program(symbol: &str, parameters: &[String], body: &str, language: Language) -> String {
    let text = with_needed(CONVERSIONS, format!("\nENTRY {{\n{body}\nreturn 0;\n}}\n"));
    let parameters = parameters.join(", ");
    if language == Language::Rust {
        let text = regex(r#"parameter\(("\w+")"#).replace_all(&text, "parameter(c$1.as_ptr()");
        let lookup = "parameter: extern \"C\" fn(*const std::ffi::c_char, f64) -> f64";
        let entry = format!(
            "#[no_mangle]\npub unsafe extern \"C\" fn {symbol}(\n    {parameters},\n    {lookup},\n) -> i32"
        );
        let text = with_needed(RUST_PRELUDE, indent(&text)).replace("ENTRY", &entry);
        return format!("#![allow(non_snake_case, unused)]\n\n{text}");
    }
    let entry = format!(
        "extern \"C\" int {symbol}(\n    {parameters},\n    double (*parameter)(const char*, double))"
    );
    let text = with_needed(
        CPP_PRELUDE,
        indent(&text.lines().map(|line| to_cpp(line.trim()) + "\n").collect::<String>()),
    );
    let includes =
        ["math.h", "stdint.h", "string.h", "vector"].map(|header| format!("#include <{header}>\n")).concat();
    format!("{includes}\n{}", text.replace("ENTRY", &entry))
}

fn indent(text: &str) -> String {
    let mut depth = 0;
    let indented = |line: &str| {
        depth -= usize::from(line.starts_with('}'));
        let margin = "    ".repeat(if line.is_empty() { 0 } else { depth });
        depth += usize::from(line.ends_with('{'));
        format!("{margin}{line}\n")
    };
    text.lines().map(str::trim).map(indented).collect()
}

fn to_cpp(line: &str) -> String {
    const STATEMENTS: [(&str, &str); 7] = [
        (r"^for (\w+) in (.+)\.\.(.+) \{$", "for (size_t $1 = $2; $1 < $3; ++$1) {"),
        (r"^(if|while|\} else if) (.+) \{$", "$1 ($2) {"),
        (r"^let mut (\w+): Vec<(\w+)> = vec!\[.+; (.+)\];$", "std::vector<$2> $1($3);"),
        (r"^let (\w+) = \|(\w+): usize\| (.+);$", "const auto $1 = [&](size_t $2) { return $3; };"),
        (r"^let mut (\w+): (\w+) =", "$2 $1 ="),
        (r"^let (\w+): (\w+) =", "const $2 $1 ="),
        (r"^fn (\w+)(\(.*\)) -> (\w+) \{$", "static $3 $1$2 {"),
    ];
    if line.starts_with("//") {
        return line.into();
    }
    let rules = STATEMENTS
        .into_iter()
        .chain([(r"(\w+): &\[(\w+)\]", "const $2* $1"), (r"\b(\w+): (\w+)\b", "$2 $1")]);
    let line = rules.fold(casts_to_calls(line), |line, (pattern, replacement)| {
        regex(pattern).replace_all(&line, replacement).into()
    });
    let c_type = |found: &Captures| match &found[0] {
        "usize" => "size_t".into(),
        "f32" => "float".into(),
        "f64" => "double".into(),
        integer => format!("{}int{}_t", if integer.starts_with('u') { "u" } else { "" }, &integer[1..]),
    };
    regex(r"\b(usize|f32|f64|[iu](8|16|32|64))\b").replace_all(&line, c_type).into()
}

/// `x[i] as T` becomes `T(x[i])`.
fn casts_to_calls(line: &str) -> String {
    let Some(cast) = regex(r" as (\w+)").captures(line) else { return line.into() };
    let (whole, mut depth) = (cast.get_match(), 0);
    let before_operand = line[..whole.start()].rfind(|c: char| {
        depth += i32::from(")]".contains(c)) - i32::from("([".contains(c));
        depth < 0 || depth == 0 && !c.is_alphanumeric() && !"_.([".contains(c)
    });
    let (before, operand) = line[..whole.start()].split_at(before_operand.map_or(0, |at| at + 1));
    let operand = if operand.starts_with('(') { operand.into() } else { format!("({operand})") };
    casts_to_calls(&format!("{before}{}{operand}{}", &cast[1], &line[whole.end()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_read_as_cpp() {
        let lines = [
            ("for i in 0..N * 2 {", "for (size_t i = 0; i < N * 2; ++i) {"),
            ("let x: f32 = 2.0 * (f(a[i + 1]) as f32);", "const float x = 2.0 * (float(f(a[i + 1])));"),
            ("} else if (a + b) as u8 > 3 {", "} else if (uint8_t(a + b) > 3) {"),
            ("fn f(a: &[u8], i: usize) -> i64 {", "static int64_t f(const uint8_t* a, size_t i) {"),
        ];
        for (rust, cpp) in lines {
            assert_eq!(to_cpp(rust), cpp);
        }
    }
}
