use lanebench_session::report::{self, Run};
use lanebench_session::schema::{BenchmarkSession, Diagnostic, ReportFormat, Severity};
use lanebench_session::summary::Summary;
use lanebench_session::table::ResultTable;

use crate::fixtures::{cells, column, names, session};

const RESULTS: &str = "
    conv/a reference-scalar steady 40
    conv/a baseline-ncnn steady 4
    conv/a rust-sve steady 2
    conv/a rust-sve oneshot 3
    conv/a rust-avx2 steady unsupported
    gemm/b baseline-ncnn steady 0.008
    gemm/b rust-sve steady 0.001
    gemm/c baseline-ncnn steady 1
    gemm/c rust-sve steady wrong";

fn means(sessions: &[BenchmarkSession], by: &str) -> String {
    Summary { by: if by.is_empty() { Vec::new() } else { names(by) }, ..Summary::of(sessions) }
        .render(false)
        .unwrap()
}

#[test]
fn a_session_gives_rows_then_means() {
    let expected = "\
== g3 ==

Results
workload | solution         | protocol | time     | GFLOP/s | vs ncnn | vs reference | verdict
---------+------------------+----------+----------+---------+---------+--------------+--------
conv/a   | reference-scalar | steady   | 40.00 ms | 0.0500  | 0.10x   | 1.00x        | exact
conv/a   | baseline-ncnn    | steady   | 4.000 ms | 0.500   | 1.00x   | 10.00x       | exact
conv/a   | rust-sve         | steady   | 2.000 ms | 1.00    | 2.00x   | 20.00x       | exact
conv/a   | rust-sve         | oneshot  | 3.000 ms | 0.667   |         |              | exact
gemm/b   | baseline-ncnn    | steady   | 8.000 µs | 250     | 1.00x   |              | exact
gemm/b   | rust-sve         | steady   | 1.000 µs | 2000    | 8.00x   |              | exact
gemm/c   | baseline-ncnn    | steady   | 1.000 ms | 2.00    | 1.00x   |              | exact
gemm/c   | rust-sve         | steady   |          |         |         |              | wrong

Failures
workload | solution | protocol | cause
---------+----------+----------+------------------
gemm/c   | rust-sve | steady   | output[3] differs

Geometric means (in brackets: workloads that both solutions ran)
solution         | protocol | time     | GFLOP/s | vs ncnn   | vs reference | workloads | unsupported | failed
-----------------+----------+----------+---------+-----------+--------------+-----------+-------------+-------
rust-sve         | oneshot  | 3.000 ms | 0.667   |           |              | 1         | 0           | 0
baseline-ncnn    | steady   | 317.5 µs | 6.30    | 1.00x (3) | 10.00x (1)   | 3         | 0           | 0
reference-scalar | steady   | 40.00 ms | 0.0500  | 0.10x (1) | 1.00x (1)    | 1         | 0           | 0
rust-avx2        | steady   |          |         |           |              | 0         | 1           | 0
rust-sve         | steady   | 44.72 µs | 44.7    | 4.00x (2) | 20.00x (1)   | 2         | 0           | 1
";
    assert_eq!(Summary::of(&[session("g3", RESULTS)]).to_string(), expected);
}

#[test]
fn an_outlier_moves_the_tables_mean_but_not_the_summary() {
    let mut noisy = session("g3", "conv/a baseline-ncnn steady 4\nconv/a rust-sve steady 8");
    noisy.results[1].statistics.insert("median_seconds".into(), 0.002);
    let summary = Summary::of(&[noisy]);
    assert_eq!(cells(&summary.to_string())[2][3..6], ["2.000 ms", "1.00", "2.00x"]);
    assert_eq!(summary.table.fastest(None).unwrap().backend, "baseline-ncnn");
}

#[test]
fn records_carry_the_sessions_facts() {
    let table = ResultTable::from_session(&session("g3", RESULTS));
    assert_eq!((table.name(), table.records().len()), ("", 8));
    let [timed, wrong] = [1, 7].map(|at| &table.records()[at]);
    assert_eq!((timed.mean_ms, timed.min_ms, timed.throughput), (Some(4.0), Some(2.0), Some(0.5)));
    assert_eq!((wrong.mean_ms, wrong.throughput, wrong.success), (None, None, false));
    assert_eq!(ResultTable::from_session(&session("g3", "conv/a x steady 1")).name(), "conv");
}

#[test]
fn shards_merge_machines_do_not_and_repeats_count_once() {
    let run = |device, workload, ncnn| {
        session(device, &format!("{workload} baseline-ncnn steady {ncnn}\n{workload} rust-sve steady 1"))
    };
    let sessions =
        [run("g3", "conv/a", 1), run("g3", "conv/a", 4), run("g3", "conv/b", 8), run("g4", "conv/a", 3)];
    assert_eq!(
        column(&means(&sessions, ""), "vs ncnn"),
        ["1.00x (2)", "4.00x (2)", "vs ncnn", "1.00x (1)", "3.00x (1)"]
    );
}

#[test]
fn an_edited_workload_has_no_baseline_from_before() {
    let mut edited = session("g3", "conv/a rust-sve steady 1");
    let before = session("g3", "conv/a baseline-ncnn steady 2");
    assert_eq!(column(&means(&[before.clone(), edited.clone()], ""), "vs ncnn")[1], "2.00x (1)");
    edited.workload.get_mut("conv/a").unwrap().metadata.variable_axes.insert("H".into(), 16);
    assert_eq!(column(&means(&[before, edited], ""), "vs ncnn")[1], "");
}

#[test]
fn means_split_by_any_facet() {
    let mut tagged = session("g3", RESULTS);
    tagged.workload.get_mut("conv/a").unwrap().metadata.tags = names("big,resnet");
    tagged.workload.get_mut("gemm/b").unwrap().metadata.tags = names("resnet");
    let sve = |by| {
        let text = means(std::slice::from_ref(&tagged), by);
        let rows = cells(&text).into_iter().filter(|row| row[1..3] == ["rust-sve", "steady"]);
        rows.map(|row| format!("{} {}", row[0], row[5])).collect::<Vec<_>>()
    };
    assert_eq!(sve("operator"), ["conv 2.00x (1)", "gemm 8.00x (1)"]);
    assert_eq!(sve("tag"), ["big 2.00x (1)", "resnet 4.00x (2)", " "]);
    assert_eq!(
        [sve("precision"), sve("batch_size"), sve("device")].concat(),
        ["fp32 4.00x (2)", "1 4.00x (2)", "g3 4.00x (2)"]
    );
    assert!(Summary { by: names("colour"), ..Summary::of(&[tagged]) }.render(false).is_err());
}

#[test]
fn estimates_are_labelled_and_emulated_times_give_no_ratio() {
    let modelled = session(
        "v1",
        "conv/a baseline-ncnn steady cycles:500000\nconv/a rust-sve steady cycles:125000\nconv/b rust-sve steady wrong",
    );
    let text = means(&[modelled], "");
    assert!(text.starts_with("== estimated:v1 at 1 GHz ==\nThese figures are estimates"), "{text}");
    assert_eq!(cells(&text)[0][2..4], ["est. cycles", "est. FLOP/cycle"]);
    assert_eq!(cells(&text)[2], ["rust-sve", "steady", "125.0 k", "16.0", "4.00x (1)", "1", "0", "1"]);

    let emulated = session("emulated:max", RESULTS);
    let text = Summary::of(std::slice::from_ref(&emulated)).to_string();
    assert!(text.contains("emulator") && !text.contains("vs "), "{text}");
    assert!(
        !String::from_utf8(report::artifact(ReportFormat::Html, &emulated).unwrap())
            .unwrap()
            .contains("<svg")
    );
}

#[test]
fn a_network_has_a_total_only_when_every_layer_was_timed() {
    let totals = |layers: usize| {
        let mut network = session("g3", &RESULTS.replace("gemm/c", "other/c"));
        for (workload, repeat) in [("conv/a", 2), ("gemm/b", 1000)] {
            network.workload.get_mut(workload).unwrap().metadata.tags =
                names(&format!("network:net,repeat:{repeat},layers:{layers}"));
        }
        let text = means(&[network], "");
        cells(text.split_once("Networks").unwrap().1)[1..]
            .iter()
            .map(|row| row[1..].join(" ").trim_end().to_owned())
            .collect::<Vec<_>>()
    };
    let expected = [
        "rust-sve oneshot incomplete 1 of 2",
        "baseline-ncnn steady 16.00 ms 2 of 2 1.00x",
        "reference-scalar steady incomplete 1 of 2",
        "rust-sve steady 5.000 ms 2 of 2 3.20x",
    ];
    assert_eq!(totals(2), expected);
    assert_eq!(totals(3)[3], "rust-sve steady incomplete 2 of 3");
}

#[test]
fn a_sessions_warnings_are_shown_with_it() {
    let mut hasty = session("g3", RESULTS);
    hasty.diagnostics.push(Diagnostic::new(
        Severity::Warning,
        "validation.quick",
        "two samples",
        "--quick",
        "",
    ));
    assert!(Run::of(&hasty).to_string().contains("warning: two samples"));
    assert!(
        String::from_utf8(report::artifact(ReportFormat::Html, &hasty).unwrap())
            .unwrap()
            .contains("two samples")
    );
}

#[test]
fn names_stay_text_in_svg_and_html() {
    let hostile = session("<b>&", &RESULTS.replace("rust-sve", "<script>\u{1}").replace("conv", "\"><img"));
    for format in [ReportFormat::Svg, ReportFormat::Html] {
        let text = String::from_utf8(report::artifact(format, &hostile).unwrap()).unwrap();
        assert!(text.contains("&lt;script&gt;") && !text.contains("<img") && !text.contains("<b>"));
        assert_eq!(text.matches("<script>").count(), usize::from(format == ReportFormat::Html));
        assert!(format == ReportFormat::Html || !text.contains('\u{1}'));
    }
}

#[test]
fn the_report_shows_the_newest_results_and_a_trend_once_there_is_one() {
    let sessions = [session("g3", &RESULTS.replace("steady 2", "steady 7")), session("g3", RESULTS)];
    let runs = sessions.each_ref().map(Run::of);
    let page = report::page(&Summary::of(&sessions), &runs).unwrap();
    assert!(page.contains("2.000 ms") && !page.contains("7.000 ms"));
    for part in ["Speed-up over baseline-ncnn", "Roofline fp32", "relative speed", "data-verdict=\"wrong\""] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!report::page(&Summary::of(&sessions), &runs[1..]).unwrap().contains("Trend"));
}
