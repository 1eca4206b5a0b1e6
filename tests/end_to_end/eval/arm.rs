//! Arm candidates, emulated and modelled. These cross-build lanebench, and so run only with `--ignored`.

use super::*;

/// Copies the right answer `STEP` floats at a time.
fn sve_source(step: &str) -> String {
    let body = format!(
        "float* result = output; output = malloc(4 * OUTPUTS); convolve(ARGUMENTS);
         for (int i = 0; i < OUTPUTS; i += {step}) {{
             svbool_t active = svwhilelt_b32(i, OUTPUTS);
             svst1(active, result + i, svld1(active, output + i));
         }}
         free(output); return 0;"
    );
    conv_source("#include <arm_sve.h>", &body)
}

const ON_V1: &[&str] = &[SMALL, "--cpu", "neoverse-v1"];

#[test]
#[ignore = "needs the cycle model's tools"]
fn an_sve_candidate_is_checked_at_each_length_and_modelled() {
    let rows = assert_passes(evaluate(
        "kernel.c",
        &sve_source("svcntw()"),
        if cfg!(target_arch = "aarch64") { ON_V1 } else { &[SMALL] },
    ));
    assert_eq!(
        (&rows[0]["passed_sve_bits"], &rows[0]["cpu"]),
        (&json!([128, 256, 512]), &json!("neoverse-v1"))
    );
    assert!(rows[0].get("seconds").is_none());
}

#[test]
#[ignore = "needs the cycle model's tools"]
fn a_fixed_lane_count_fails_at_another_length() {
    assert_refused(
        evaluate("kernel.c", &sve_source("8"), ON_V1),
        "wrong",
        &["unwritten", "with 128-bit SVE"],
    );
}

#[test]
#[ignore = "needs the cycle model's tools"]
fn zeroing_d8_breaks_the_calling_convention() {
    let source = conv_source("", "convolve(ARGUMENTS); __asm__ volatile(\"movi d8, #0\"); return 0;");
    assert_refused(
        evaluate("kernel.c", &source, &[ON_V1, &["--flag=-O0"]].concat()),
        "failed",
        &["calling convention", "d8"],
    );
}

#[test]
#[ignore = "needs the cycle model's tools"]
fn a_thread_is_seen_under_emulation_too() {
    let source = conv_source("#include <thread>", "std::thread([] {}).join(); return convolve(ARGUMENTS);");
    assert_refused(evaluate("kernel.cpp", &source, ON_V1), "failed", &["second thread"]);
}
