//! Damaged journals. `PROPTEST_CASES` asks for more of them.

use std::fs;

use lanebench_session::summary::Summary;
use lanebench_session::{Store, SystemClock};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::*;

const VALUES: [&str; 9] = ["0", "-1", "1e308", "18446744073709551615", "null", "\"\"", "\"é", "[]", "{}"];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_journal_is_recovered_or_named(
        moves in prop::collection::vec(any::<(Index, Index)>(), 0..3),
        edits in prop::collection::vec((any::<(Index, Index)>(), select(&VALUES[..])), 0..3),
    ) {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(root.path());
        let plan = ["def/a", "def/b"].map(|workload| benchmark(workload, "kernel"));
        let mut recorder = store.begin(pending("damaged", ["a", "b"]), plan.into(), &SystemClock).unwrap();
        ["def/a", "def/b"].into_iter().for_each(|workload| record(&mut recorder, workload, "kernel", 1e-3));
        drop(recorder);

        let path = store.directory("damaged").join("journal.jsonl");
        let mut lines = Vec::from_iter(fs::read_to_string(&path).unwrap().lines().map(String::from));
        let count = lines.len();
        for (from, to) in moves {
            lines[to.index(count)] = from.get(&lines).clone();
        }
        for ((line, place), value) in edits {
            let line = line.get_mut(&mut lines);
            let start = *place.get(&Vec::from_iter(line.match_indices("\":").map(|(at, _)| at + 2)));
            let length = line[start..].find([',', '}']).unwrap_or(0);
            line.replace_range(start..start + length, value);
        }
        let damaged = lines.join("\n") + "\n";
        fs::write(&path, &damaged).unwrap();

        match store.collect("damaged", &SystemClock) {
            Ok(session) => {
                prop_assert_eq!(store.load("damaged").unwrap().results.len(), session.results.len());
                Summary::of(&[session]).render(true).unwrap();
            }
            Err(error) => {
                prop_assert!(error.to_string().contains("journal.jsonl"), "{error}");
                prop_assert_eq!(fs::read_to_string(&path).unwrap(), damaged);
            }
        }
    }
}
