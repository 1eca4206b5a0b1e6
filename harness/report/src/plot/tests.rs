use super::*;
use crate::table::Record;

fn timing(platform: &str, protocol: &str, backend: &str, size: u32, mean_ms: f64) -> Record {
    Record {
        platform: platform.into(),
        backend: backend.into(),
        label: format!("h{size}"),
        mean_ms: Some(mean_ms),
        success: true,
        kernel_kwargs: [("protocol".into(), protocol.into())].into(),
        data_kwargs: [("H".into(), size.into())].into(),
        ..Record::default()
    }
}

fn by_size(kind: Kind) -> PlotOptions {
    PlotOptions { kind, x: "H".into(), ..PlotOptions::default() }
}

/// Each series as `panel/name: points`.
fn drawn(records: &[Record], options: &PlotOptions) -> Vec<String> {
    let panels = panels(&ResultTable::new(records.into(), ""), options).unwrap();
    let series = panels.iter().flat_map(|panel| panel.series.iter().map(move |series| (panel, series)));
    series.map(|(panel, series)| format!("{}/{}: {:?}", panel.title, series.name, series.points)).collect()
}

#[test]
fn lines_and_bars_average_repeats_and_scatters_do_not() {
    let failed = Record { success: false, ..timing("a", "", "sve", 28, 9.0) };
    let records = [
        timing("a", "", "sve", 112, 8.0),
        timing("a", "", "sve", 56, 1.0),
        timing("a", "", "sve", 56, 3.0),
        failed,
    ];
    assert_eq!(drawn(&records, &by_size(Kind::Line)), ["a/sve: [(56.0, 2.0), (112.0, 8.0)]"]);
    assert_eq!(drawn(&records, &by_size(Kind::Bar)), ["a/sve: [(0.0, 2.0), (1.0, 8.0)]"]);
    assert_eq!(drawn(&records, &by_size(Kind::Scatter)), ["a/sve: [(56.0, 1.0), (56.0, 3.0), (112.0, 8.0)]"]);
}

#[test]
fn rows_that_differ_otherwise_are_not_averaged() {
    let other = Record { label: "strided".into(), ..timing("a", "", "sve", 56, 3.0) };
    assert_eq!(
        drawn(&[timing("a", "", "sve", 56, 1.0), other], &by_size(Kind::Line)),
        ["a/sve, label=h56: [(56.0, 1.0)]", "a/sve, label=strided: [(56.0, 3.0)]"]
    );
}

#[test]
fn machines_and_protocols_share_a_panel_only_when_asked_and_estimates_never() {
    let scopes = [("a", "steady"), ("a", "oneshot"), ("b", "steady"), ("estimated:v1", "steady")];
    let records = scopes.map(|(platform, protocol)| timing(platform, protocol, "sve", 56, 1.0));
    let table = ResultTable::new(records.to_vec(), "");
    let titles =
        |options| Vec::from_iter(panels(&table, &options).unwrap().into_iter().map(|panel| panel.title));
    assert_eq!(titles(by_size(Kind::Line)), ["a, steady", "a, oneshot", "b, steady", "estimated:v1, steady"]);
    let asked =
        PlotOptions { hue: Some("platform".into()), style: Some("protocol".into()), ..by_size(Kind::Line) };
    assert_eq!(titles(asked.clone()), ["measured", "estimated"]);
    assert_eq!(drawn(&records, &asked).len(), 4);
    let bars = PlotOptions { kind: Kind::Bar, ..asked };
    assert_eq!(titles(bars), ["measured, steady", "measured, oneshot", "estimated, steady"]);
}

#[test]
fn axes_refuse_what_they_cannot_show() {
    let table = ResultTable::new(vec![timing("a", "", "sve", 0, 1.0)], "");
    let refusal = |options| table.plot(&options).unwrap_err().to_string();
    assert!(refusal(PlotOptions { y: "backend".into(), ..PlotOptions::default() }).contains("holds `sve`"));
    assert!(
        refusal(PlotOptions { size: Some((1, 1)), ..PlotOptions::default() }).contains("at least 210x126")
    );
    assert!(refusal(PlotOptions { log_x: true, ..by_size(Kind::Line) }).contains("above 0"));
    assert!(
        refusal(PlotOptions { y: "std_ms".into(), ..PlotOptions::default() }).contains("no successful row")
    );
}

#[test]
fn extreme_values_and_sizes_still_draw() {
    for (low, high) in
        [(0.0, 0.0), (1.0, 1.0), (-5.0, -5.0), (1e-300, 1e300), (f64::MIN, f64::MAX), (1e-320, 2e-320)]
    {
        let table =
            ResultTable::new(vec![timing("a", "", "sve", 1, low), timing("a", "", "sve", 2, high)], "");
        for (kind, size) in
            [(Kind::Line, None), (Kind::Bar, Some((210, 126))), (Kind::Scatter, Some((4000, 130)))]
        {
            let options = PlotOptions { size, log_y: low > 0.0 && kind != Kind::Line, ..by_size(kind) };
            assert!(table.plot(&options).unwrap().ends_with("</svg>\n"));
        }
    }
}

#[test]
fn plot_on_stays_inside_the_callers_area() {
    let mut svg = String::new();
    {
        let (_, right) =
            SVGBackend::with_string(&mut svg, (1200, 400)).into_drawing_area().split_horizontally(600);
        let table = ResultTable::new(vec![timing("a", "", "sve", 56, 1.0)], "");
        table.plot_on(&right, &PlotOptions::default()).unwrap();
    }
    let lefts: Vec<u32> =
        svg.split(" x=\"").skip(1).map(|rest| rest.split('"').next().unwrap().parse().unwrap()).collect();
    assert!(svg.contains("Benchmark") && lefts.iter().all(|left| (600..1200).contains(left)), "{lefts:?}");
}
