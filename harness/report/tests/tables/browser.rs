//! The report in a real browser.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use lanebench_report::page::{Run, page};
use lanebench_report::summary::Summary;
use serde_json::{Value, json};

use crate::fixtures::session;

/// Uses the page as a reader would, and leaves what it saw in the title.
const READER: &str = r#"<script>
const table = document.querySelector("input + div table"), filter = document.querySelector("input");
const column = (at) => [...table.tBodies[0].rows].filter((row) => row.offsetHeight).map((row) => row.cells[at].textContent);
const sortBy = (at) => (table.querySelectorAll("th button")[at].click(), column(at));
const seen = { ascending: sortBy(3), descending: sortBy(3), verdicts: sortBy(6) };
filter.value = "GEMM ncnn";
filter.dispatchEvent(new Event("input"));
seen.filtered = column(0);
seen.plots = [...document.querySelectorAll("figure svg")].filter((svg) => svg.getBBox().width > 100).length;
seen.injected = window.injected ?? false;
document.title = JSON.stringify(seen);
</script></body>"#;

#[test]
#[ignore = "needs `chromium` on PATH"]
fn rows_sort_and_filter_and_names_do_not_run() {
    let results = "
        conv/a baseline-ncnn steady 10
        conv/a <script>injected=true</script> steady 9
        gemm/b baseline-ncnn steady 0.5
        gemm/b <script>injected=true</script> steady wrong";
    let sessions = [session("g3", results), session("g3", results)];
    let page = page(&Summary::of(&sessions), &sessions.each_ref().map(Run::of)).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.html");
    std::fs::write(&path, page.replace("</body>", READER)).unwrap();

    let is_root = path.metadata().unwrap().uid() == 0;
    let output = Command::new("chromium")
        .args(["--headless", "--disable-gpu", "--no-first-run", "--dump-dom"])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&path)
        .output()
        .expect("chromium is on PATH");
    let dom = String::from_utf8(output.stdout).unwrap();
    let title = dom.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let (title, _) = title.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    let expected = json!({
        "ascending": ["500.0 µs", "9.000 ms", "10.00 ms", ""],
        "descending": ["10.00 ms", "9.000 ms", "500.0 µs", ""],
        "verdicts": ["exact", "exact", "exact", "wrong"],
        "filtered": ["gemm/b"],
        "plots": 3,
        "injected": false,
    });
    assert_eq!(serde_json::from_str::<Value>(title).ok(), Some(expected), "{title}");
}
