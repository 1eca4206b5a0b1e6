//! The plugin's logic, apart from QEMU.

#[path = "../plugin/caches.rs"]
mod caches;
#[path = "../plugin/recorder.rs"]
mod recorder;
#[path = "../plugin/sve.rs"]
mod sve;
#[path = "../plugin/trace.rs"]
mod trace;

use trace::{Block, Trace};

#[test]
fn sve_accesses_reach_the_bytes_that_the_architecture_says() {
    let register = |number: usize| 0x1000 * number as u64;
    for (word, expected, assembly) in [
        (0xa540_a020, Some((0x1000, 32)), "ld1w z0.s, p0/z, [x1]"),
        (0xa54e_a020, Some((0x1000 - 64, 32)), "ld1w z0.s, p0/z, [x1, #-2, mul vl]"),
        (0xa542_4020, Some((0x9000, 32)), "ld1w z0.s, p0/z, [x1, x2, lsl #2]"),
        (0xa5a3_a020, Some((0x1000 + 24, 8)), "ld1sb z0.s, p0/z, [x1, #3, mul vl]"),
        (0xa502_4020, Some((0x5000, 8)), "ld1sh z0.d, p0/z, [x1, x2, lsl #1]"),
        (0xa41f_6020, Some((0x1000, 32)), "ldff1b z0.b, p0/z, [x1]"),
        (0xa503_23e0, Some((0x1f000 + 48, 16)), "ld1rqw z0.s, p0/z, [sp, #48]"),
        (0xa402_0020, Some((0x3000, 16)), "ld1rqb z0.b, p0/z, [x1, x2]"),
        (0xa521_e020, Some((0x1000 + 64, 64)), "ld2w {z0.s, z1.s}, p0/z, [x1, #2, mul vl]"),
        (0xe547_e020, Some((0x1000 + 224, 32)), "st1w z0.s, p0, [x1, #7, mul vl]"),
        (0xe442_4020, Some((0x3000, 8)), "st1b z0.s, p0, [x1, x2]"),
        (0xe47f_e020, Some((0x1000 - 128, 128)), "st4b {z0.b - z3.b}, p0, [x1, #-4, mul vl]"),
        (0xe582_6020, Some((0x11000, 32)), "stnt1d z0.d, p0, [x1, x2, lsl #3]"),
        (0xe580_4020, None, "str z0, [x1]"),
        (0x8540_c020, None, "ld1rw z0.s, p0/z, [x1]"),
        (0xe541_8020, None, "st1w z0.s, p0, [x1, z1.s, uxtw]"),
        (0x3dc0_0020, None, "ldr q0, [x1]"),
    ] {
        let access = sve::Access::decode(word, 32);
        assert_eq!(access.map(|access| (access.address(register), access.bytes)), expected, "{assembly}");
    }
}

#[test]
fn caches_agree_with_exact_lru_away_from_their_capacities() {
    const CAPACITIES: [u64; 3] = [100, 400, 900];
    const SLACK: u64 = 32;
    let mut caches = caches::Caches::new(CAPACITIES);
    let mut recency: Vec<u64> = Vec::new();
    let mut state = 7_u64;
    for _ in 0..20_000 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let line = (state >> 40) % [60, 300, 1500][(state >> 33) as usize % 3] * 997;
        let distance = recency.iter().position(|&used| used == line);
        let missed = caches.touch(line);
        assert_eq!(missed.is_some(), distance.is_some());
        if let Some(distance) = distance {
            recency.remove(distance);
            if CAPACITIES.iter().all(|capacity| capacity.abs_diff(distance as u64) > SLACK) {
                assert_eq!(
                    missed,
                    Some(CAPACITIES.iter().filter(|&&lines| lines <= distance as u64).count())
                );
            }
        }
        recency.insert(0, line);
    }
}

#[test]
fn a_trace_counts_every_block_and_survives_as_text() {
    let mut recorder = recorder::Recorder::new([4 << 10, 16 << 10, 1 << 20]);
    let outer = recorder.add_block(Block { symbol: "outer".to_owned(), words: vec![1; 7] });
    let inner = recorder.add_block(Block { symbol: String::new(), words: vec![2; 30] });
    for line in 0..1000 {
        recorder.run_block(outer, 0x100, 7);
        recorder.access(line * 64);
        (0..50).for_each(|_| recorder.run_block(inner, 0x200, 30));
    }
    let trace = recorder.finish();

    let runs = trace.strata.iter().flat_map(|stratum| &stratum.runs);
    let runs_of = |block| runs.clone().filter(|run| run.0 == block).map(|run| run.1).sum::<u64>();
    assert_eq!((runs_of(outer), runs_of(inner)), (1000, 50_000));
    let misses = |level: usize| trace.phases.iter().map(|phase| phase.misses[level]).sum::<u64>();
    assert_eq!([0, 1, 2].map(misses), [1000, 1000, 0]);
    assert_eq!(trace.to_string().parse::<Trace>(), Ok(trace));
    assert_eq!("no registers".parse::<Trace>(), Err("no registers".to_owned()));
}
