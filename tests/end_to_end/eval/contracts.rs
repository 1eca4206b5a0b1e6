//! A right candidate in each contract and language passes, and other contracts are refused by name.

use super::*;

const GEMM: &str = "gemm_fp32_n29_k800";

#[cfg(feature = "ncnn")]
const NCNN_SIGNATURE: &str = "
#include \"conv2d.h\"
int ncnn::convolution_kernel(const Mat& bottom, Mat& top, const Mat& weight, const Mat& bias, int kw, int kh,
    int sw, int sh, int dw, int dh, int activation, const Mat& activation_params, const Option& opt)";

#[test]
fn raw_conv2d_in_c_with_a_bias_a_batch_and_activation_parameters() {
    let rows = assert_passes(evaluate(
        "My Kernel.C",
        &conv_source("", RIGHT),
        &["edge_conv2d_3x3", "--filter", "batch|leaky"],
    ));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["protocol"])), ["oneshot", "oneshot"]);
}

#[test]
fn raw_conv2d_through_its_kernel_name_and_our_header() {
    let source = conv_source("#include \"conv2d.h\"", RIGHT)
        .replace("armbench_entry_conv2d", "armbench_conv2d_kernel");
    let record = record("mine", "edge_conv2d_oblong", "armbench_conv2d_kernel", &source, json!({}));
    assert_passes(evaluate("solution.JSON", &format!("\u{feff}{record:#}").replace('\n', "\r\n"), &[]));
}

#[cfg(feature = "ncnn")]
#[test]
fn ncnn_kernel_on_an_input_that_the_harness_pads() {
    let body = "{
        for (int o = 0; o < top.c; o++) for (int y = 0; y < top.h; y++) for (int x = 0; x < top.w; x++) {
            float sum = bias.empty() ? 0 : bias[o];
            for (int c = 0; c < bottom.c; c++) for (int i = 0; i < kh; i++) for (int j = 0; j < kw; j++)
                sum += bottom.channel(c).row(y * sh + i * dh)[x * sw + j * dw] * weight[((o * bottom.c + c) * kh + i) * kw + j];
            top.channel(o).row(y)[x] = sum;
        }
        return 0;
    }";
    let spec = json!({"dependencies": ["ncnn", "openmp"], "compile_flags": ["-O1", "-std=c++14"]});
    let record =
        record("mine", "edge_conv2d_oblong", "convolution_kernel", &format!("{NCNN_SIGNATURE}{body}"), spec);
    assert_passes(evaluate("solution.json", &record.to_string(), &[]));
}

#[cfg(feature = "ncnn")]
#[test]
fn calling_the_baseline_is_right_but_earns_no_speed_up() {
    let body = "{
        Layer* layer = create_layer_cpu(\"Convolution\");
        ParamDict parameters;
        parameters.set(0, top.c), parameters.set(1, kw), parameters.set(6, weight.w);
        layer->load_param(parameters), layer->load_model(ModelBinFromMatArray(&weight)), layer->create_pipeline(opt);
        int status = layer->forward(bottom, top, opt);
        layer->destroy_pipeline(opt);
        delete layer;
        return status;
    }";
    let source = format!("#include \"layer.h\"{NCNN_SIGNATURE}{body}");
    let row = evaluate("kernel.cpp", &source, &[SMALL]).expect(0, &[]).rows().remove(0);
    assert_eq!((&row["status"], &row["delegates_to"]), (&json!("exact"), &json!(["ncnn::create_layer_cpu"])));
    assert!(
        row["seconds"].is_f64() && row["baseline"]["speedup"].is_null() && row["ours"]["speedup"].is_null()
    );
}

#[test]
fn raw_form_with_its_own_binding_header_and_flags() {
    let mut record = record(
        "mine",
        GEMM,
        "inner_gemm",
        "",
        json!({"compile_flags": ["-O1", "-DDEPTH=800"], "link_flags": ["-lm"]}),
    );
    record["sources"] = json!([
        {"path": "gemm.h", "content": "namespace gemm_def { constexpr int N = 29; }\nvoid inner_gemm(const float*, float*, const float*, int);"},
        {"path": "./binding/entry.cpp", "content": "#include \"gemm.h\"
            extern \"C\" int kernelshift_entry_gemm(const float* A, float* C, const float* B, int M) { inner_gemm(A, C, B, M); return 0; }"},
        {"path": "kernel.cpp", "content": "#include \"gemm.h\"
            void inner_gemm(const float* A, float* C, const float* B, int M) {
                for (int i = 0; i < M * gemm_def::N; i++) {
                    C[i] = 0;
                    for (int k = 0; k < DEPTH; k++) C[i] += A[i / gemm_def::N * DEPTH + k] * B[i % gemm_def::N * DEPTH + k];
                }
            }"},
    ]);
    assert_passes(evaluate("solution.json", &record.to_string(), &["--filter", "small"]));
}

#[test]
fn raw_conv2d_with_only_the_variable_axes_and_a_parameter_by_name() {
    let source = format!(
        "{RIGHT_CONV}\n#include \"conv2d.h\"\nusing namespace conv2d_def;
        extern \"C\" int armbench_entry_conv2d(const float* input, float* output, const float* weight, int N, int H, int W,
                                             double (*parameter)(const char*, double)) {{
            int pad = parameter(\"pad_top\", 0);
            return convolve(input, output, weight, 0, N, C_in, H, W, C_out, Kh, Kw, Sh, Sw, Dh, Dw, pad, pad, parameter(\"absent\", 0), 0, 0);
        }}"
    );
    assert_passes(evaluate("kernel.cpp", &source, &[SMALL]));
}

#[test]
fn rust_with_prepare_and_release_is_timed_under_both_protocols() {
    let source = r#"
        // definition: gemm_fp32_n29_k800
        use std::slice::{from_raw_parts, from_raw_parts_mut};
        static PACKED: std::sync::Mutex<Vec<f32>> = std::sync::Mutex::new(Vec::new());
        #[no_mangle]
        pub unsafe extern "C" fn armbench_entry_gemm_prepare(a: *const f32, c: *mut f32, b: *const f32, _: i32) -> i32 {
            PACKED.lock().unwrap().extend(from_raw_parts(b, 29 * 800));
            i32::from(!a.is_null() || !c.is_null())
        }
        #[no_mangle]
        pub extern "C" fn armbench_entry_gemm_release() {
            PACKED.lock().unwrap().clear();
        }
        #[no_mangle]
        pub unsafe extern "C" fn armbench_entry_gemm(a: *const f32, c: *mut f32, _: *const f32, m: i32) -> i32 {
            let (a, b) = (from_raw_parts(a, m as usize * 800), PACKED.lock().unwrap());
            for (i, c) in from_raw_parts_mut(c, m as usize * 29).iter_mut().enumerate() {
                *c = a[i / 29 * 800..][..800].iter().zip(&b[i % 29 * 800..]).map(|(a, b)| a * b).sum();
            }
            0
        }"#;
    let rows =
        assert_passes(evaluate("kernel.rs", &source.replace("        //", "//"), &["--filter", "small"]));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["protocol"])), ["oneshot", "steady"]);
}

#[test]
fn other_contracts_are_unsupported_by_name() {
    let refused = |source: &str, spec: Value, phrases: &[&str]| {
        let record = record("other", GEMM, "armbench_entry_gemm", source, spec);
        assert_refused(
            evaluate("solution.json", &record.to_string(), &["--filter", "small"]),
            "unsupported",
            phrases,
        );
    };
    refused(
        "int armbench_entry_gemm(const void* const* inputs, void* output, const int64_t* axes) {}",
        json!({}),
        &["llama.cpp baseline contract"],
    );
    refused(
        "int armbench_entry_gemm(void* a, void* c, void* b, void* opt) { ncnn::Mat m; }",
        json!({}),
        &["ncnn baseline contract"],
    );
    refused(
        "int armbench_entry_gemm(float* a, float* c) {}",
        json!({}),
        &["takes 2 arguments", "(A, C, B, M)"],
    );
    refused("", json!({"dependencies": ["xnnpack"]}), &["depends on `xnnpack`"]);
}

#[test]
fn a_mistake_in_a_record_names_its_place_and_nothing_is_built() {
    let mut record = record("escape", SMALL, "f", "", json!({"compile_flag": []}));
    record["sources"] =
        json!([{"path": "../kernel.cpp", "content": ""}, {"path": "/tmp/kernel.cpp", "content": ""}]);
    let phrases = [
        "solution.json:8: `sources[0].path`",
        "`sources[1].path`",
        "inside the build folder",
        "did you mean `compile_flags`?",
    ];
    evaluate("solution.json", &format!("{record:#}"), &[]).expect(2, &phrases);
    evaluate("kernel.c", "", &[]).expect(2, &["kernel.c", "does not name its definition"]);
    evaluate("kernel.c", "", &["gemm_fp32_n29_k80"]).expect(2, &["did you mean `gemm_fp32_n29_k800`?"]);
}

#[test]
fn only_a_change_to_the_sources_compiles_again() {
    let folder = Folder::new();
    folder.write("cc", "echo \"$@\" >> \"$LOG\"; exec cc \"$@\"");
    folder.write(
        "kernel.c",
        &conv_source("#include \"local/status.h\"", "convolve(ARGUMENTS); return STATUS;"),
    );
    let compilations_after = |header: &str, code: i32| {
        folder.write("local/status.h", header);
        let mut command = folder.command(&["eval", "kernel.c", SMALL, "--listed-only"]);
        Outcome::of(
            command.env("CC", format!("sh {}", folder.path("cc").display())).env("LOG", folder.path("log")),
        )
        .expect(code, &[]);
        std::fs::read_to_string(folder.path("log")).unwrap().matches("kernel.c").count()
    };
    assert_eq!(
        [compilations_after("#define STATUS 0", 0), compilations_after("#define STATUS 0", 0)],
        [1, 1]
    );
    assert_eq!(compilations_after("#define STATUS 1", 1), 2);
}
