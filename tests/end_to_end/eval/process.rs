//! Candidates that are right only in a fresh process, or that leave it changed.

use super::*;

/// Fails with the number of the first kind of memory that is not as a checked call should find it.
const SURVEY: &str = r#"
#include <malloc.h>
#include <new>
#include <stdlib.h>
#include <string.h>
static bool is_all(const volatile void* block, size_t start, size_t end, bool garbage) {
    for (size_t i = start; i < end; i++) {
        unsigned char byte = ((const volatile unsigned char*)block)[i];
        if (garbage ? byte != 0xff && byte != 0x7f : byte != 0) return false;
    }
    return true;
}
static void* hide(void* block) { __asm__ volatile("" : "+r"(block) : : "memory"); return block; }
static int survey() {
    const size_t sizes[] = {24, 1000, 3 << 20};
    for (size_t size : sizes) {
        free(hide(memset(hide(malloc(size)), 0, size)));
        void* aligned;
        posix_memalign(&aligned, 64, size);
        void* blocks[] = {malloc(size), operator new(size), aligned, aligned_alloc(8, size), memalign(64, size),
                          operator new(size, std::align_val_t(64))};
        for (int i = 0; i < 6; i++) if (!is_all(hide(blocks[i]), 0, size, true)) return 1 + i;
        void* zeros = hide(calloc(size, 1));
        if (!is_all(zeros, 0, size, false)) return 7;
        void* grown = hide(realloc(zeros, 2 * size + 16384));
        if (!is_all(grown, 0, size, false) || !is_all(grown, size + 8192, 2 * size + 16384, true)) return 8;
    }
    return 100;
}
"#;

#[test]
fn every_way_to_allocate_gives_garbage_but_calloc() {
    let source = conv_source(SURVEY, "return survey();");
    assert_refused(evaluate("kernel.cpp", &source, &[SMALL]), "failed", &["returned 100"]);
}

/// Zero times NaN shows one kind of garbage, and a maximum, which drops NaN, the other.
#[test]
fn reading_the_stack_unset_is_wrong() {
    for term in ["0 * unset[15]", "(unset[0] > 1e30f)"] {
        let body = format!("volatile float unset[16]; convolve(ARGUMENTS); output[0] += {term}; return 0;");
        let outcome = evaluate("kernel.c", &conv_source("", &body), &[SMALL, "--flag=-O0"]);
        assert_refused(outcome, "wrong", &["output[0, 0, 0, 0]"]);
    }
}

#[test]
fn a_changed_mode_is_wrong_and_named() {
    let mut changes = vec![("fesetround(FE_UPWARD)", "floating-point mode")];
    if cfg!(target_arch = "x86_64") {
        changes.push((r#"short word = 0x27f; __asm__("fldcw %0" : : "m"(word))"#, "x87 control word"));
        changes.push((r#"__asm__("std")"#, "direction flag"));
    }
    for (change, name) in changes {
        let source = conv_source("#include <fenv.h>", &format!("convolve(ARGUMENTS); {change}; return 0;"));
        assert_refused(evaluate("kernel.c", &source, &[SMALL, "--flag=-O0"]), "wrong", &[name]);
    }
}

#[test]
fn a_mode_set_on_loading_is_wrong_unless_the_linker_would_have_added_it() {
    let initialiser =
        "#include <fenv.h>\n__attribute__((constructor)) static void set(void) { fesetround(FE_UPWARD); }";
    let outcome = evaluate("kernel.c", &conv_source(initialiser, RIGHT), &[SMALL, "--flag=-O0"]);
    assert_refused(outcome, "wrong", &["floating-point mode", "being loaded"]);
    assert_passes(evaluate(
        "kernel.c",
        &conv_source("", RIGHT),
        &[SMALL, "--flag=-Ofast", "--flag=-ffast-math"],
    ));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn an_alignment_fault_names_the_option() {
    let source =
        conv_source("", r#"__asm__ volatile("movaps 4(%0), %%xmm0" : : "r"(input) : "xmm0"); return 0;"#);
    assert_refused(evaluate("kernel.c", &source, &[SMALL]), "failed", &["only to their element", "--align"]);
}

/// One worker is bound to several sizes in turn.
#[test]
fn release_comes_before_every_later_prepare() {
    let source = conv_source("", RIGHT)
        + "static int held;
           int armbench_entry_conv2d_prepare(PARAMETERS) { return held++; }
           void armbench_entry_conv2d_release(void) { held--; }";
    assert_passes(evaluate("kernel.c", &source, &[SMALL]));
}
