//! Agreement with brainevent 0.2.1's own output, which is not part of this repository.

use std::path::PathBuf;

use lanebench_report::table::{Baseline, RenderOptions, ResultTable};

use crate::fixtures::{cells, column, compare_by, names};

fn sample(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("LANEBENCH_SAMPLES").expect("LANEBENCH_SAMPLES names the samples' folder"))
        .join(name)
}

/// The options of a heading such as `print(sort_by=['H', 'mean_ms'])`.
fn options(heading: &str) -> RenderOptions {
    let argument = |name: &str| heading.split_once(&format!("{name}=")).map(|(_, rest)| rest);
    let list = |name| {
        let value = argument(name)
            .map(|rest| rest[1..].split(if rest.starts_with('[') { ']' } else { '\'' }).next().unwrap());
        value.map(|value| names(&value.replace(['\'', ' '], ""))).unwrap_or_default()
    };
    RenderOptions {
        columns: Vec::new(),
        sort_by: list("sort_by"),
        group_by: list("group_by"),
        order_by: list("order_by"),
        vary_by: list("vary_by"),
        speedup_vs: list("speedup_vs").pop(),
        highlight_best: argument("highlight_best").is_none(),
        compare_by: argument("compare_by").and_then(|rest| match rest.split('"').nth(1) {
            Some(condition) => compare_by(condition).compare_by,
            None => Some(Baseline::Predicate(Box::new(|row| row.get("backend").as_str() == Some("neon")))),
        }),
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

#[test]
#[ignore = "reads the folder that LANEBENCH_SAMPLES names"]
fn printed_tables_match_but_for_three_faults() {
    let table = ResultTable::load(sample("brainevent-result.json")).unwrap();
    let golden = std::fs::read_to_string(sample("brainevent-tables.txt")).unwrap();
    let blocks: Vec<_> = golden.split("### ").skip(1).filter_map(|block| block.split_once('\n')).collect();
    assert_eq!(blocks.len(), 17);
    // The last block is in another library's layout.
    for &(heading, theirs) in &blocks[..16] {
        let table = if heading == "no records" { &ResultTable::new(Vec::new(), "conv2d") } else { &table };
        let ours = table.render(&options(heading)).unwrap();
        let mut theirs = lines(theirs);
        if heading.contains("order_by=['H'") || heading.contains("(vary_by=[") {
            // It sorts 112 before 56. Here that puts its first group, with the rule above it, last.
            theirs[2..].rotate_left(4);
        } else if heading.contains("(vary_by='backend'") {
            // The same, but only within stride 1.
            theirs[2..10].rotate_left(4);
        } else if heading.contains("order_by=['backend'") {
            // It marks nothing unless the leaf is `backend`.
            assert_eq!(
                column(&ours, "throughput").iter().map(|cell| cell.ends_with('*')).collect::<Vec<_>>(),
                [false, false, true].repeat(3)
            );
            assert_eq!(lines(&ours.replace('*', "")), theirs);
            continue;
        } else if heading.contains("compare_by") && heading.contains("group_by") {
            // It uses one baseline for all groups.
            assert_eq!(
                column(&ours, "speedup"),
                ["1.0", "1.25", "1.592 *", "1.0 *", "0.8", "", "1.0", "1.25 *", "0.781"]
            );
            let others =
                |text: &str| cells(text).into_iter().map(|row| row[..11].join("|")).collect::<Vec<_>>();
            assert_eq!(others(&ours), others(&theirs.join("\n")));
            continue;
        }
        assert_eq!(lines(&ours), theirs, "{heading}");
    }
}

#[test]
#[ignore = "reads the folder that LANEBENCH_SAMPLES names"]
fn both_result_files_hold_the_same_records() {
    let [json, csv] = ["json", "csv"]
        .map(|extension| ResultTable::load(sample(&format!("brainevent-result.{extension}"))).unwrap());
    assert_eq!(json.records().len(), 9);
    let (json, csv) = (json.to_string(), csv.to_string());
    assert_eq!(cells(&json)[0].len(), cells(&csv)[0].len());
    for name in &cells(&json)[0] {
        assert_eq!(column(&csv, name), column(&json, name), "{name}");
    }
}
