#!/usr/bin/env python3
"""Evaluates right and faulty kernels on many seeds, and exits with 1 if any gets a verdict that it should not."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from corpus.evaluator import Evaluator, add_options
from corpus.files import KERNELS

# The statuses that each label in a kernel's header accepts.
ACCEPTED = {"exact": {"exact"}, "bounded": {"exact", "bounded"}, "wrong": {"wrong", "failed"}}


@dataclass(frozen=True)
class Style:
    """One kernel: a source file, compiled with `-DSTYLE=name`."""

    file: Path
    name: str
    label: str

    def __str__(self) -> str:
        return f"{self.file.relative_to(KERNELS)}:{self.name}"

    @property
    def is_control(self) -> bool:
        """A faulty file without its faults. It passes, so the others fail for the reason that their names give."""
        return self.file.parent.name == "faulty" and self.label != "wrong"


def all_styles() -> Iterator[Style]:
    for file in sorted(KERNELS.glob("right/*.cpp")) + sorted(KERNELS.glob("faulty/*.cpp")):
        lines = re.findall(r"(?m)^// (exact|bounded|wrong): (.*)", file.read_text())
        if not lines:
            raise SystemExit(f"{file}: expected a line such as `// exact: STYLE`")
        for label, names in lines:
            yield from (Style(file, name, label) for name in names.split())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--seeds", type=int, default=20, help="use the seeds from 1 to this [%(default)s]")
    options = parser.parse_args()
    styles = [style for style in all_styles() if re.search(options.filter, str(style))]
    if not styles or options.seeds < 1:
        parser.error("there is nothing to evaluate")

    evaluator = Evaluator(options.lanebench, options.cache)
    kernels: Counter[str] = Counter()
    as_expected: Counter[str] = Counter()
    for style in styles:
        seeds = [1] if style.is_control else range(1, options.seeds + 1)
        verdicts = {seed: evaluator.judge(style.file, seed, [f"-DSTYLE={style.name}"]) for seed in seeds}
        statuses = Counter(verdict.status for verdict in verdicts.values())
        print(f"{style}: " + ", ".join(f"{count} {status}" for status, count in statuses.items()), flush=True)
        false = [seed for seed, verdict in verdicts.items() if verdict.status not in ACCEPTED[style.label]]
        if false:
            print(f"    FALSE on seeds {false}: it should be {style.label}. {verdicts[false[0]].message}", flush=True)
        group = "control" if style.is_control else style.file.parent.name
        kernels[group] += 1
        as_expected[group] += not false
    for group, count in kernels.items():
        print(f"{as_expected[group]} of {count} {group} kernels got their verdict on every seed")
    return int(as_expected != kernels)


if __name__ == "__main__":
    sys.exit(main())
