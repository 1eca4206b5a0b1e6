"""Runs `lanebench eval` on one kernel, as a user would."""

import argparse
import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from .files import DEFAULT_CACHE, INCLUDE, KERNELS, Journal, digest

SUITE = KERNELS / "suite"


class Verdict(NamedTuple):
    """`status` is exact, bounded, wrong or failed; or `no verdict` if the kernel was not judged."""

    status: str
    message: str

    @property
    def passed(self) -> bool:
        return self.status in ("exact", "bounded")

    @property
    def stopped(self) -> bool:
        return self.status in ("wrong", "failed")


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("filter", nargs="?", default="", help="only the kernels whose names match this expression")
    parser.add_argument("--lanebench", default="target/debug/lanebench", help="the program [%(default)s]")
    parser.add_argument("--cache", type=Path, default=DEFAULT_CACHE, help="where results are kept [.cache/kernels]")


def read_verdict(done: subprocess.CompletedProcess[str]) -> Verdict:
    """A kernel that did not compile or run was not caught, although `eval` exits with 1 for that too."""
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    statuses = {row["status"] for row in rows}
    message = next((row["error"]["message"] for row in rows if "error" in row), "")
    if done.returncode == 0 and rows and statuses <= {"exact", "bounded"}:
        return Verdict("bounded" if "bounded" in statuses else "exact", "")
    if done.returncode == 1 and statuses & {"wrong", "failed"} and "did not compile" not in message:
        return Verdict("wrong" if "wrong" in statuses else "failed", message)
    return Verdict("no verdict", f"exit code {done.returncode}: {message or done.stderr}")


class Evaluator:
    """Keeps each verdict for as long as the program, the suite and the kernel stay the same."""

    def __init__(self, lanebench: str, cache: Path) -> None:
        program = shutil.which(lanebench)
        if not program:
            raise SystemExit(f"{lanebench} is no program; run `cargo build`, or give --lanebench")
        self.program = program
        # A store serves one run at a time, and nobody wants these sessions.
        self.store = tempfile.TemporaryDirectory()
        self.journal = Journal(cache / f"verdicts-{digest(Path(program), SUITE, INCLUDE)}.jsonl")

    def judge(self, kernel: Path, seed: int, flags: list[str], may_hang: bool = False) -> Verdict:
        options = ["--seed", str(seed), *(f"--flag={flag}" for flag in [f"-I{INCLUDE}", *flags])]
        if not may_hang:
            # A busy machine must not pass for a kernel's fault.
            options += ["--timeout", "60"]
        key = digest(kernel, *options)
        if key in self.journal.results:
            return Verdict(*self.journal.results[key])
        command = [self.program, "eval", str(kernel), "--json", "--suite", str(SUITE), "--store", self.store.name]
        verdict = read_verdict(subprocess.run(command + options, capture_output=True, text=True))
        if verdict.passed or verdict.stopped:
            self.journal.add(key, list(verdict))
        return verdict
