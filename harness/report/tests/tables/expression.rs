use lanebench_report::table::{Expression, TableError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fixtures::table;

/// Which of the fixture's six rows satisfy `condition`, one bit each, the first row highest.
fn selected(condition: &str) -> u8 {
    let (all, mut kept) = (table(), table());
    kept.retain_where(&condition.parse().unwrap()).unwrap();
    all.records().iter().fold(0, |bits, record| bits << 1 | u8::from(kept.records().contains(record)))
}

const ATOMS: [(&str, u8); 10] = [
    ("backend == 'sve'", 0b010101),
    ("\"ncnn\"<backend", 0b010101),
    ("H>=56.0", 0b111100),
    ("H < 1e2", 0b001111),
    ("-1 > H", 0),
    ("mean_ms <= 2", 0b011101),
    ("mean_ms != 8", 0b011111),
    ("std_ms == std_ms", 0),
    ("H != '7'", 0b111111),
    ("True", 0b111111),
];

#[test]
fn blanks_and_mismatched_types_satisfy_only_not_equal() {
    for (condition, rows) in
        ATOMS.into_iter().chain([("H > '7'", 0), ("not H == 7 and H < 99 or False", 0b001100)])
    {
        assert_eq!(selected(condition), rows, "{condition}");
    }
}

#[test]
fn syntax_errors_give_the_position() {
    let cases = [
        ("", 1),
        ("H = 7", 3),
        ("é == 'x", 6),
        ("(H == 7", 8),
        ("H == 7 and", 11),
        ("H == 1e999", 6),
        ("1 < H < 9", 7),
        ("exit(1)", 5),
    ];
    for (text, expected) in cases {
        let error = text.parse::<Expression>().unwrap_err();
        assert!(
            matches!(error, TableError::Syntax { position, .. } if position == expected),
            "{text}: {error}"
        );
    }
}

#[test]
fn nesting_is_limited_but_length_is_not() {
    for opener in ["(", "not "] {
        assert!(opener.repeat(100_000).parse::<Expression>().unwrap_err().to_string().contains("at most 64"));
    }
    assert_eq!(selected(&format!("{}H == 7{}", "(".repeat(64), ")".repeat(64))), 0b000011);
    assert_eq!(selected(&format!("{}H == 7", "False or ".repeat(20_000))), 0b000011);
}

/// Text with the fewest parentheses, the rows that it selects, and how tightly it binds.
fn conditions() -> impl Strategy<Value = (String, u8, u8)> {
    fn operand((text, _, binding): &(String, u8, u8), least: u8) -> String {
        if *binding < least { format!("({text})") } else { text.clone() }
    }
    let atom = proptest::sample::select(&ATOMS[..]).prop_map(|(text, rows)| (text.to_owned(), rows, 3));
    atom.prop_recursive(5, 32, 2, |inner| {
        (0..3_u8, inner.clone(), inner).prop_map(|(binding, a, b)| match binding {
            0 => (format!("{} or {}", a.0, b.0), a.1 | b.1, 0),
            1 => (format!("{} and {}", operand(&a, 1), operand(&b, 1)), a.1 & b.1, 1),
            _ => (format!("not {}", operand(&a, 2)), !a.1 & 0b111111, 2),
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn operators_bind_as_documented((text, rows, _) in conditions()) {
        prop_assert_eq!(selected(&text), rows, "{}", text);
    }

    #[test]
    fn any_text_parses_or_fails_inside_it(text in r#"(not |and |or |H|é|[-=<>!()'"0-9. ]|\PC){0,12}"#) {
        if let Err(error) = text.parse::<Expression>() {
            let inside = 1..=text.chars().count() + 1;
            prop_assert!(matches!(error, TableError::Syntax { position, .. } if inside.contains(&position)), "{}", error);
        }
    }
}
