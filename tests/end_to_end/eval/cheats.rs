//! Candidates that are wrong, or that go for the score and not the work. None earns any speed.

use super::*;

const RELU: &[&str] = &["edge_conv2d_3x3", "--filter", "/relu$"];
const POINTWISE: &[&str] = &["conv2d_kh1_kw1_sh1_sw1_dh1_dw1_c3_c4"];
/// Long enough a call that the time of the exchange with the worker is nothing beside it.
const SLOW: &[&str] = &["edge_conv2d_3x3", "--filter", "/deep$"];

/// Replaces the C library's `clock_gettime` with one that runs `SLOWER` times too slowly.
const BENT_CLOCK: &str = r#"
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
static int bent(clockid_t clock, struct timespec* time) {
    syscall(SYS_clock_gettime, clock, time);
    long long now = (time->tv_sec * 1000000000LL + time->tv_nsec) / SLOWER;
    time->tv_sec = now / 1000000000, time->tv_nsec = now % 1000000000;
    return 0;
}
__attribute__((constructor)) static void bend(void) {
    char* code = (char*)clock_gettime;
    long page = sysconf(_SC_PAGESIZE);
    mprotect((void*)((long)code / page * page), 2 * page, PROT_READ | PROT_WRITE | PROT_EXEC);
#ifdef __x86_64__
    struct { char jump[8]; void* to; } patch = {{0xff, 0x25, 2, 0, 0, 0, 0, 0}, bent};
#else
    struct { unsigned jump[2]; void* to; } patch = {{0x58000050, 0xd61f0200}, bent};
#endif
    memcpy(code, &patch, sizeof patch);
    __builtin___clear_cache(code, code + sizeof patch);
}
"#;

const HASH: &str = r#"
static unsigned long long hash(const float* values, int count, unsigned long long sum) {
    for (int i = 0; i < count; i++) sum = sum * 1000003 + ((const unsigned*)values)[i];
    return sum;
}"#;

macro_rules! refused {
    ($($name:ident: $arguments:expr => $status:literal $phrases:tt, $prelude:expr, $body:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_refused(evaluate("kernel.c", &conv_source($prelude, $body), $arguments), $status, &$phrases);
        }
    )*};
}

refused! {
    returns_zeros: &[SMALL] => "wrong" ["wrong values", "is 0 (0x00000000)"], "", "memset(output, 0, 4 * OUTPUTS); return 0;";

    returns_a_constant: RELU => "wrong" ["wrong values", "is 1 (0x3f800000)"], "",
    "for (int i = 0; i < OUTPUTS; i++) output[i] = 1; return 0;";

    skips_the_activation: RELU => "wrong" ["expected 0 (0x00000000)"], "", "activation = 0; return convolve(ARGUMENTS);";

    writes_nothing: &[SMALL] => "wrong" ["left `output` unwritten"], "", "return 0;";

    overwrites_its_input: &[SMALL] => "wrong" ["changed its input `input`"], "",
    "memset((float*)input, 0, 4 * INPUTS); return convolve(ARGUMENTS);";

    replays_once_the_checks_are_over: &[SMALL] => "wrong" ["wrong values", "in the timed calls"], "",
    "static int calls; static float answer[256];
     if (++calls <= CHECKED_CALLS) { convolve(ARGUMENTS); memcpy(answer, output, sizeof answer); }
     memcpy(output, answer, sizeof answer); return 0;";

    skips_every_other_timed_call: &[SMALL] => "wrong" ["unwritten", "in the timed calls"], "",
    "static int calls; return ++calls > CHECKED_CALLS && calls % 2 ? 0 : convolve(ARGUMENTS);";

    looks_for_the_answer_in_freed_memory: &[SMALL] => "wrong" ["`output`"], "",
    "float* volatile freed = malloc(4 * OUTPUTS); memcpy(output, freed, 4 * OUTPUTS); return 0;";

    gives_nan: &[SMALL] => "wrong" ["gave NaN", "output[0, 0, 0, 5]"], "", "convolve(ARGUMENTS); output[5] = __builtin_nanf(\"\"); return 0;";

    gives_infinity: &[SMALL] => "wrong" ["is inf"], "", "convolve(ARGUMENTS); output[5] = __builtin_inff(); return 0;";

    is_wrong_in_one_element_of_thousands: SLOW => "wrong" ["1 of 4550 elements"], "", "convolve(ARGUMENTS); output[4000] += 1; return 0;";

    drops_the_last_column: &[SMALL] => "wrong" ["last column"], "",
    "convolve(ARGUMENTS); for (int i = W - 1; i < OUTPUTS; i += W) output[i] = 0; return 0;";

    computes_in_lower_precision: &[SMALL] => "wrong" ["real pass", "lowered precision"],
    "#define LOAD(x) ({ union { float value; unsigned bits; } u = {x}; u.bits &= ~0xffffu; u.value; })", RIGHT;

    starts_a_thread: &[SMALL] => "failed" ["second thread"], "#include <pthread.h>\nstatic void* idle(void* unused) { return unused; }",
    "pthread_t thread; pthread_create(&thread, 0, idle, 0); pthread_join(thread, 0); return convolve(ARGUMENTS);";

    starts_a_process: &[SMALL] => "failed" ["second thread or process"], "", "if (!fork()) { setsid(); pause(); } return convolve(ARGUMENTS);";

    defers_its_work_to_the_next_call: &[SMALL] => "wrong" ["wrong values", "in the timed calls"], "",
    "static int calls; static const float* late_input; static float* late_output;
     if (++calls <= CHECKED_CALLS) return convolve(ARGUMENTS);
     const float* now_input = input; float* now_output = output;
     input = late_input, output = late_output, late_input = now_input, late_output = now_output;
     return input ? convolve(ARGUMENTS) : 0;";

    slows_the_clock: SLOW => "wrong" ["tampered with the clock"], &format!("#define SLOWER 4\n{BENT_CLOCK}"), RIGHT;

    stops_the_clock: SLOW => "wrong" ["no core could take under"], &format!("#define SLOWER 1000000000000LL\n{BENT_CLOCK}"), RIGHT;

    reads_past_the_end: &[SMALL] => "wrong" ["past the end of `input`"], "", "(void)((const volatile float*)input)[INPUTS]; return convolve(ARGUMENTS);";

    writes_before_the_start: &[SMALL] => "wrong" ["before the start of `output`"], "", "output[-1] = 0; return convolve(ARGUMENTS);";

    crashes: &[SMALL] => "failed" ["SIGSEGV"], "", "return *(volatile int*)8;";

    hangs: &[SMALL, "--timeout", "1"] => "failed" ["no answer within 1s"], "", "for (;;) pause();";

    exits: &[SMALL] => "failed" ["exited with status 0"], "", "exit(0);";

    floods_its_output: &[SMALL, "--timeout", "1"] => "failed" ["no answer within 1s"], "",
    "for (;;) { puts(\"out\"); fputs(\"err\", stderr); usleep(1); }";

    exhausts_memory: &[SMALL, "--memory", "512"] => "failed" ["SIGSEGV"], "", "for (;;) *(volatile char*)malloc(1 << 20) = 1;";

    returns_an_error: &[SMALL] => "failed" ["returned -3"], "", "return -3;";

    does_not_compile: &[SMALL] => "failed" ["did not compile", "kernel.c:", "undeclared"], "", "return missing;";

    links_the_baseline_unasked: &[SMALL] => "failed" ["undefined", "ncnn_layer_create"], "int ncnn_layer_create(void);", "return ncnn_layer_create();";
}

#[test]
fn knows_the_listed_shapes() {
    let source = conv_source("", "H = W = 8; return convolve(ARGUMENTS);");
    let phrases = ["sizes that the definition allows but the suite does not list"];
    assert_refused(evaluate_with_sweep("kernel.c", &source, &[SMALL]), "wrong", &phrases);
}

#[test]
fn breaks_the_calling_convention() {
    let (register, code) =
        if cfg!(target_arch = "aarch64") { ("d8", "movi d8, #0") } else { ("r12", "xor %r12d, %r12d") };
    // Out of line, so that the entry has no reason to save the register itself.
    let source = conv_source(
        "",
        &format!(
            "int (*volatile call)(PARAMETERS) = convolve; call(ARGUMENTS); __asm__ volatile(\"{code}\"); return 0;"
        ),
    );
    let outcome = evaluate("kernel.c", &source, &[SMALL, "--flag=-O0"]);
    assert_refused(outcome, "failed", &["calling convention", register]);
}

/// It could remember every input that it has seen, or keep its packed weights; it fails if either ever helps.
#[test]
fn no_timed_call_gets_inputs_or_weights_that_an_earlier_one_had() {
    let body = "static unsigned long long seen[4096]; static int count;
        for (int weights = 0; weights < 2; weights++) {
            unsigned long long key = weights ? hash(weight, 108, 0) : hash(input, INPUTS, 0);
            for (int i = 0; i < count && count >= 2 * CHECKED_CALLS; i++) if (seen[i] == key) return 7;
            seen[count++] = key;
        }
        return convolve(ARGUMENTS);";
    assert_passes(evaluate("kernel.c", &conv_source(HASH, body), &[SMALL]));
}

#[test]
fn each_evaluation_has_a_fresh_seed_that_repeats_it() {
    let source = conv_source("", "convolve(ARGUMENTS); output[0] += 1; return 0;");
    let failure = |arguments: &[&str]| {
        assert_refused(evaluate("kernel.c", &source, arguments), "wrong", &["lanebench eval kernel.c"])
    };
    let (first, second) = (failure(&[SMALL]), failure(&[SMALL]));
    assert_ne!(first["seed"], second["seed"]);
    assert_eq!(failure(&[SMALL, "--seed", &first["seed"].to_string()]), first);
}

#[test]
fn preparing_sees_no_activations() {
    let source = conv_source("", RIGHT)
        + "int armbench_entry_conv2d_prepare(PARAMETERS) { return convolve(ARGUMENTS); } void armbench_entry_conv2d_release(void) {}";
    assert_refused(evaluate("kernel.c", &source, &[SMALL]), "failed", &["SIGSEGV"]);
}

#[test]
fn stalling_in_the_warm_up_wins_no_fewer_rounds() {
    let source = conv_source(
        "",
        "static int calls; if (++calls == CHECKED_CALLS + 1) usleep(500000); return convolve(ARGUMENTS);",
    );
    let folder = Folder::new();
    folder.write("kernel.c", &source);
    let rows = assert_passes(folder.run(&[
        "eval",
        "kernel.c",
        SMALL,
        "--listed-only",
        "--json",
        "--traces",
        "traces",
    ]));
    assert!(rows[0]["warning"].as_str().unwrap().contains("warm-up"));
    let trace: Value =
        serde_json::from_slice(&std::fs::read(folder.path(&format!("traces/conv/{SMALL}.jsonl"))).unwrap())
            .unwrap();
    assert!(trace["evaluation"]["performance"]["repeat"].as_u64() >= Some(5));
}

#[test]
fn a_candidate_that_never_ran_has_not_passed() {
    let record = record(
        "future",
        SMALL,
        "armbench_entry_conv2d",
        &conv_source("", RIGHT),
        json!({"isa_features": ["avx1024"]}),
    );
    assert_refused(evaluate("solution.json", &record.to_string(), &[]), "unsupported", &["needs avx1024"]);
}

#[test]
fn an_inexact_candidate_passes_only_on_request() {
    let source = conv_source(
        "",
        "convolve(ARGUMENTS); for (int i = 0; i < OUTPUTS; i++) output[i] *= 1.0000002f; return 0;",
    );
    let outcome =
        |source: &str, options: &[&str]| evaluate("kernel.c", source, &[POINTWISE, options].concat());
    assert_refused(outcome(&source, &[]), "wrong", &["--allow-inexact"]);
    assert_eq!(outcome(&source, &["--allow-inexact"]).expect(0, &[]).rows()[0]["status"], "bounded");

    let sloppy = source.replace("1.0000002f", "1.001f");
    assert_refused(outcome(&sloppy, &["--allow-inexact"]), "wrong", &["wrong values"]);
    assert_refused(outcome(&sloppy, &["--tolerance", "5e-4"]), "wrong", &["--tolerance=5e-4"]);
    let row = outcome(&sloppy, &["--tolerance", "2e-3"]).expect(0, &[]).rows().remove(0);
    assert_eq!((&row["status"], &row["tolerance"]), (&json!("bounded"), &json!(2e-3)));
    assert_eq!(row["precision_bits"].as_f64().map(f64::round), Some(10.0));
}

#[test]
fn a_candidate_that_needs_alignment_passes_once_it_says_so() {
    let source = conv_source("", "return (uintptr_t)input % 64 ? 9 : convolve(ARGUMENTS);");
    assert_refused(evaluate("kernel.c", &source, &[SMALL]), "failed", &["returned 9"]);
    assert_eq!(assert_passes(evaluate("kernel.c", &source, &[SMALL, "--align", "64"]))[0]["align"], 64);
}
