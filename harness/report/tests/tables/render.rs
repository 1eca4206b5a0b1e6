use lanebench_report::table::{Baseline, Record, RenderOptions, ResultTable};

use crate::fixtures::{cells, column, compare_by, names, record, table};

fn plain() -> RenderOptions {
    RenderOptions::default()
}

#[test]
fn flat_tables_keep_their_order_and_round_their_times() {
    let expected = "\
BenchmarkResult: conv
platform | backend | H   | label | mean_ms  | std_ms | min_ms
---------+---------+-----+-------+----------+--------+-------
g3       | ncnn    | 112 | h112  | 8.0      |        |
g3       | sve     | 112 | h112  | 2.0      |        |
g3       | ncnn    | 56  | h56   | 0.000123 |        |
g3       | sve     | 56  | h56   | 0.000247 |        |
g3       | ncnn    | 7   | h7    | FAILED   |        |
g3       | sve     | 7   | h7    | 1.2346   |        |
";
    assert_eq!(table().to_string(), expected);
    assert_eq!(ResultTable::default().to_string(), "BenchmarkResult(primitive='', 0 records)\n");
}

#[test]
fn vary_by_sorts_numbers_by_value_and_marks_each_group() {
    let expected = "\
BenchmarkResult: conv
platform | H   | label | backend | mean_ms  | std_ms | min_ms | vs_ncnn
---------+-----+-------+---------+----------+--------+--------+--------
g3       | 7   | h7    | ncnn    | FAILED   |        |        |
         |     |       | sve     | 1.2346   |        |        |          *
---------+-----+-------+---------+----------+--------+--------+--------
g3       | 56  | h56   | ncnn    | 0.000123 |        |        | 1.00x    *
         |     |       | sve     | 0.000247 |        |        | 0.50x
---------+-----+-------+---------+----------+--------+--------+--------
g3       | 112 | h112  | ncnn    | 8.0      |        |        | 1.00x
         |     |       | sve     | 2.0      |        |        | 4.00x    *
";
    let options = RenderOptions { vary_by: names("backend"), speedup_vs: Some("ncnn".into()), ..plain() };
    assert_eq!(table().render(&options).unwrap(), expected);
}

#[test]
fn hidden_columns_still_group() {
    let options = RenderOptions {
        vary_by: names("backend"),
        columns: names("backend,H"),
        ..compare_by("backend == 'ncnn'")
    };
    let text = table().render(&options).unwrap();
    assert_eq!(cells(&text)[0], ["H", "backend", "speedup"]);
    assert_eq!(cells(&text)[5..], [["112", "ncnn", "1.0"], ["", "sve", "4.0      *"]]);
}

#[test]
fn order_by_overrides_the_other_modes_and_marks_any_leaf() {
    let options = RenderOptions {
        order_by: names("backend,H"),
        vary_by: names("label"),
        sort_by: names("label"),
        ..plain()
    };
    let text = table().render(&options).unwrap();
    assert_eq!(Vec::from_iter(options.ignored().into_iter().map(|(name, _)| name)), ["vary_by", "sort_by"]);
    assert_eq!(column(&text, "backend"), ["ncnn", "", "", "sve", "", ""]);
    assert_eq!(column(&text, "H"), ["7", "56", "112", "7", "56", "112"]);
    assert_eq!(column(&text, "min_ms"), ["", "*", "", "", "*", ""]);
}

#[test]
fn sorting_is_stable_with_failures_last() {
    let sorted = |by, name| {
        column(
            &table().render(&RenderOptions { sort_by: names(by), ..compare_by("H == 112") }).unwrap(),
            name,
        )
    };
    assert_eq!(sorted("mean_ms", "mean_ms"), ["0.000123", "0.000247", "1.2346", "2.0", "8.0", "FAILED"]);
    assert_eq!(sorted("backend", "H"), ["112", "56", "7", "112", "56", "7"]);
    assert_eq!(sorted("backend,H", "H"), ["7", "56", "112", "7", "56", "112"]);
    assert_eq!(sorted("speedup", "speedup"), ["1.0", "4.0", "6.48", "32399.158", "64798.315", ""]);
}

#[test]
fn each_group_has_its_own_baseline_unless_one_row_matches() {
    let speedups = |options| {
        let options = RenderOptions { group_by: names("label"), highlight_best: false, ..options };
        column(&table().render(&options).unwrap(), "speedup")
    };
    assert_eq!(speedups(compare_by("backend == 'ncnn'")), ["1.0", "4.0", "1.0", "0.5", "", ""]);
    let last = Baseline::Predicate(Box::new(|row| {
        row.record.backend == "sve" && row.get("H").as_f64() == Some(7.0)
    }));
    assert_eq!(speedups(RenderOptions { compare_by: Some(last), ..plain() })[..2], ["0.154", "0.617"]);
}

#[test]
fn bad_options_are_errors() {
    let refusal = |options| table().render(&options).unwrap_err().to_string();
    let unknown =
        "there is no column `W`; the columns are platform, backend, H, label, mean_ms, std_ms, min_ms";
    assert_eq!(refusal(RenderOptions { sort_by: names("W"), ..plain() }), unknown);
    assert_eq!(refusal(RenderOptions { group_by: names("W"), ..plain() }), unknown);
    assert_eq!(refusal(compare_by("H > 0 or W == 1")), unknown);
    assert!(refusal(compare_by("H == 1")).starts_with("no row"));
    assert!(
        refusal(RenderOptions { vary_by: names("H"), speedup_vs: Some("8".into()), ..plain() })
            .starts_with("no row")
    );
}

fn machines(platforms: [&str; 3]) -> ResultTable {
    let parts = platforms.into_iter().zip([1.0, 2.0, 4.0]).map(|(platform, ms)| {
        ResultTable::new(
            vec![record(platform, "ncnn", 7, Some(ms * ms)), record(platform, "sve", 7, Some(ms))],
            "conv",
        )
    });
    ResultTable::merge(parts)
}

#[test]
fn three_merged_machines_stay_apart() {
    let merged = machines(["a", "b", "c"]);
    let shown = |options, name| column(&merged.render(&options).unwrap(), name);
    assert_eq!(shown(compare_by("backend == 'ncnn'"), "speedup"), ["1.0", "1.0", "1.0", "2.0", "1.0", "4.0"]);
    assert_eq!(
        shown(RenderOptions { group_by: names("label"), ..plain() }, "min_ms"),
        ["*", "", "", "*", "", "*"]
    );
    let ordered =
        RenderOptions { order_by: names("label,backend"), speedup_vs: Some("ncnn".into()), ..plain() };
    assert_eq!(shown(ordered, "vs_ncnn"), ["1.00x *", "1.00x", "1.00x", "1.00x", "2.00x *", "4.00x *"]);
    assert_eq!(merged.fastest(None), Some(&merged.records()[0]));
    assert_eq!(merged.fastest(Some("h")), None);
    assert_eq!(column(&merged.fastest_per_scope(Some("h7")).to_string(), "backend"), ["ncnn", "sve", "sve"]);
    assert_eq!(
        (merged.name(), ResultTable::merge([table(), ResultTable::default(), table()]).name()),
        ("conv", "")
    );
}

#[test]
fn machines_mix_when_asked_but_never_with_estimates_or_emulators() {
    let across = RenderOptions { vary_by: names("platform"), speedup_vs: Some("a".into()), ..plain() };
    let ratios = |platforms| column(&machines(platforms).render(&across).unwrap(), "vs_a");
    assert_eq!(ratios(["a", "b", "c"])[3..], ["1.00x *", "0.50x", "0.25x"]);
    assert_eq!(ratios(["a", "emulated:b", "estimated:c"])[3..], ["1.00x *", "", "*"]);
    let named = machines(["a", "b", "estimated:c"]).render(&compare_by("platform == 'a'")).unwrap();
    assert_eq!(column(&named, "speedup"), ["1.0", "1.0", "0.25", "0.5", "", ""]);

    let mut renamed = machines(["a", "emulated:b", "c"]);
    assert_eq!(renamed.rename_platform("emulated:b", "a"), 2);
    assert_eq!(renamed.records()[2].platform, "emulated:a");
}

#[test]
fn protocols_stay_apart_and_verdicts_do_not_split_groups() {
    let rows = [
        ("ncnn", "oneshot", "bounded", 9.0),
        ("ncnn", "steady", "bounded", 2.0),
        ("sve", "steady", "exact", 1.0),
    ];
    let records = rows.map(|(backend, protocol, verdict, ms)| Record {
        kernel_kwargs: [("protocol".into(), protocol.into()), ("verdict".into(), verdict.into())].into(),
        ..record("a", backend, 7, Some(ms))
    });
    let table = ResultTable::new(records.into(), "");
    let options = RenderOptions { vary_by: names("backend"), ..compare_by("backend == 'ncnn'") };
    assert_eq!(column(&table.render(&options).unwrap(), "speedup"), ["1.0 *", "1.0", "2.0 *"]);
    assert_eq!(
        column(&table.render(&compare_by("backend == 'ncnn'")).unwrap(), "speedup"),
        ["1.0", "1.0", "2.0"]
    );
}

#[test]
fn clashing_keys_get_prefixes_and_control_characters_are_spelled_out() {
    let kernel_kwargs = [("H".into(), 1.into()), ("label".into(), "\x1b[2J\n".into())].into();
    let text =
        ResultTable::new(vec![Record { kernel_kwargs, ..record("a", "sve", 7, None) }], "").to_string();
    assert_eq!(cells(&text)[0][2..6], ["kernel.H", "kernel.label", "data.H", "label"]);
    assert_eq!(cells(&text)[1][2..6], ["1", r"\u{1b}[2J\n", "7", "h7"]);
}
