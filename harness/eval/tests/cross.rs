//! Compiling for a modelled core.

use lanebench_eval::{Candidate, Compiler};
use lanebench_model::Cpu;
use lanebench_ops::{Case, CaseText};

#[test]
#[ignore = "needs the aarch64 cross compiler"]
fn native_stands_for_the_modelled_core() {
    let text = CaseText {
        path: "definitions/loop_001.json".into(),
        definition: include_str!("../../../definitions/simd-loop/loop_001.json").into(),
        workload: r#"{"uuid": "w", "axes": {"N": 8}}"#.into(),
    };
    let case = Case::parse(&text).unwrap();
    let source = "#include <arm_sve.h>
        extern \"C\" int armbench_entry_loop_001(float* a, float* b, int64_t n, uint32_t* out) {
            svst1(svptrue_b32(), out, svbext(svdup_u32(n), 5u));
            return 0;
        }";
    let cache = tempfile::tempdir().unwrap();
    for flag in ["-march=native", "-mcpu=native"] {
        let candidate = Candidate {
            sources: [("kernel.cpp".into(), source.into())].into(),
            entry_file: "kernel.cpp".into(),
            compile_flags: vec![flag.into(), "-mtune=native".into()],
            ..Candidate::default()
        };
        let build = |cpu| {
            Compiler::new(Some(cpu), Vec::new(), cache.path().into()).build(&candidate, &case.definition)
        };
        build(Cpu::NEOVERSE_V2).unwrap();
        assert!(build(Cpu::NEOVERSE_V2).unwrap().is_reused);
        assert!(build(Cpu::NEOVERSE_V1).unwrap_err().message.contains("sve2"));
    }
}
