#!/usr/bin/env python3
"""Changes one token of a right kernel at a time, and exits with 1 if `lanebench eval` passes a mutant that is wrong."""

import argparse
import re
import sys
from collections import Counter
from pathlib import Path

from corpus.evaluator import Evaluator, add_options
from corpus.files import KERNELS, digest, is_sve
from corpus.mutants import Mutant, draw_mutants
from corpus.oracle import Finding, Oracle

COLUMNS = ["drawn", "invalid", "right", "undefined", "faulty", "stopped"]
# Several times quicker to compile than the default, and nearer to what the oracle ran.
FLAGS = ["-O1"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--mutants", type=int, default=100, help="how many to draw of each kernel [%(default)s]")
    parser.add_argument("--sve-mutants", type=int, default=32, help="the same for SVE; 0 needs no QEMU [%(default)s]")
    parser.add_argument("--seed", type=int, default=1, help="chooses the mutants and eval's inputs [%(default)s]")
    parser.add_argument("--oracle-only", action="store_true", help="find the faulty mutants, and do not run eval")
    parser.add_argument("--mutant", default="", help="only the mutants whose names match this expression")
    return parser.parse_args()


def classify(oracle: Oracle, kernel: Path, mutants: list[Mutant]) -> dict[Mutant, Finding]:
    original, *findings = oracle.judge(kernel, [kernel.read_text(), *(mutant.source for mutant in mutants)])
    if original.kind != "right":
        raise SystemExit(f"{kernel} must be right, but the oracle says: {original.kind}, {original.smallest_case}")
    return dict(zip(mutants, findings))


def is_stopped(evaluator: Evaluator, mutant: Mutant, finding: Finding, options: argparse.Namespace) -> bool:
    """Reports a survivor, and keeps its source."""
    file = options.cache / "mutants" / f"{mutant.kernel.stem}_{digest(mutant.source)[:8]}.cpp"
    file.parent.mkdir(exist_ok=True)
    file.write_text(mutant.source)
    verdict = evaluator.judge(file, options.seed, FLAGS, may_hang=finding.kind == "hangs")
    if verdict.stopped:
        file.unlink()
    else:
        print(f"survivor: {mutant}\n    {mutant.changed_line}")
        print(f"    oracle: {finding.kind} with {finding.smallest_case}")
        print(f"    eval: {verdict.status} {verdict.message}\n    {file}", flush=True)
    return verdict.stopped


def print_row(name: str, cells: list[str] | list[int]) -> None:
    print(f"{name:32}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def main() -> int:
    options = parse_options()
    oracle = Oracle(options.cache)
    evaluator = None if options.oracle_only else Evaluator(options.lanebench, options.cache)
    total: Counter[str] = Counter()
    refused = 0
    print_row("kernel", COLUMNS)
    for kernel in sorted(KERNELS.glob("tiled/*.cpp")) + sorted(KERNELS.glob("held_out/*.cpp")):
        name = str(kernel.relative_to(KERNELS))
        drawn = draw_mutants(kernel, options.sve_mutants if is_sve(kernel) else options.mutants, options.seed)
        mutants = [mutant for mutant in drawn if re.search(options.mutant, str(mutant))]
        if not mutants or not re.search(options.filter, name):
            continue
        findings = classify(oracle, kernel, mutants)
        counts = Counter("faulty" if finding.is_fault else finding.kind for finding in findings.values())
        counts["drawn"] = len(mutants)
        if evaluator:
            # Stopping the mutants of a kernel shows nothing unless the kernel itself passes.
            verdict = evaluator.judge(kernel, options.seed, FLAGS)
            if not verdict.passed:
                print(f"{name} is right, but eval says: {verdict.status}: {verdict.message}", flush=True)
                refused += 1
                continue
            faulty = [(mutant, finding) for mutant, finding in findings.items() if finding.is_fault]
            counts["stopped"] = sum(is_stopped(evaluator, mutant, finding, options) for mutant, finding in faulty)
        print_row(name, [counts[column] for column in COLUMNS])
        total += counts
    print_row("total", [total[column] for column in COLUMNS])
    if not total["faulty"]:
        raise SystemExit("no faulty mutant was tried")
    return int(refused > 0 or (evaluator is not None and total["stopped"] < total["faulty"]))


if __name__ == "__main__":
    sys.exit(main())
