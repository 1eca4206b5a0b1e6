"""Asks the program in ../oracle which mutants are really wrong."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .files import INCLUDE, KERNELS, Journal, definition_of, digest, is_sve

SOURCES = KERNELS / "oracle"

# The sanitizers report and go on, so that the oracle sees whether the output suffers.
ENVIRONMENT = {
    "ASAN_OPTIONS": "halt_on_error=0:symbolize=0:detect_leaks=0:handle_segv=0:handle_sigfpe=0:print_legend=0"
    ":max_malloc_fill_size=1048576",
    "UBSAN_OPTIONS": "symbolize=0",
}


@dataclass(frozen=True)
class Target:
    compiler: str
    sanitizers: str
    flags: tuple[str, ...]
    runner: tuple[str, ...]
    cases: int


HOST = Target("g++", "address,undefined", ("-fsanitize-recover=address", "-ftrivial-auto-var-init=pattern"), (), 500)
SVE = Target(
    "aarch64-linux-gnu-g++",
    # Not all of UBSan: GCC 12 crashes on checking a multiple of the vector length for overflow.
    "bounds,shift,integer-divide-by-zero",
    ("-march=armv8.2-a+sve",),
    ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "max,pauth-impdef=on"),
    100,
)


class Finding(NamedTuple):
    """`kind` is right, wrong, crashes, hangs, undefined (only a sanitizer objects) or invalid (does not compile)."""

    kind: str
    smallest_case: str

    @property
    def is_fault(self) -> bool:
        return self.kind in ("wrong", "crashes", "hangs")


def run(command: list[str | Path]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=os.environ | ENVIRONMENT)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} ended with {done.returncode}:\n{done.stderr[-4000:]}")
    return done.stdout


def one_unit(sources: dict[str, str]) -> str:
    """Many kernels in one file, each under its own symbol, since starting the compiler is much of its work."""
    unit = re.findall(r"#include.*", next(iter(sources.values())))
    for symbol, source in sources.items():
        renamed = re.sub(r"armbench_entry_\w+", symbol, source)
        unit += [f"namespace in_{symbol} {{", f'#line 1 "{symbol}"', renamed, "}"]
    return "\n".join(unit)


class Oracle:
    def __init__(self, cache: Path) -> None:
        self.folder = cache / f"oracle-{digest(SOURCES, INCLUDE, Path(__file__))}"
        self.journal = Journal(self.folder / "findings.jsonl")

    def judge(self, kernel: Path, sources: list[str]) -> list[Finding]:
        """What each of `sources`, which are versions of `kernel`, does."""
        by_symbol = {f"kernel_{digest(source)}": source for source in sources}
        new = {symbol: source for symbol, source in by_symbol.items() if symbol not in self.journal.results}
        if new:
            with tempfile.TemporaryDirectory() as folder:
                self.examine(kernel, new, Path(folder))
        return [Finding(*self.journal.results[f"kernel_{digest(source)}"]) for source in sources]

    def examine(self, kernel: Path, sources: dict[str, str], folder: Path) -> None:
        target = SVE if is_sve(kernel) else HOST
        unit, library = folder / "kernels.cpp", folder / "kernels.so"
        compiler = [target.compiler, *target.flags, "-w", f"-I{INCLUDE}", str(unit)]

        unit.write_text(one_unit(sources))
        complaints = subprocess.run([*compiler, "-fsyntax-only"], capture_output=True, text=True).stderr
        invalid = dict(re.findall(r"(?m)^(kernel_\w+):\d+:\d+: error: (.*)", complaints))
        for symbol, complaint in invalid.items():
            self.journal.add(symbol, ["invalid", complaint])
        valid = {symbol: source for symbol, source in sources.items() if symbol not in invalid}
        if not valid:
            return

        unit.write_text(one_unit(valid))
        checks = [f"-fsanitize={target.sanitizers}"]
        # These are slow, and the fences and AddressSanitizer see the same faults.
        checks.append("-fno-sanitize=null,alignment,pointer-overflow,object-size")
        run([*compiler, *checks, "-Og", "-shared", "-fPIC", "-o", library])
        printed = run([*target.runner, self.program(target), definition_of(kernel), str(target.cases), library, *valid])
        for line in printed.splitlines():
            symbol, *finding = line.split("\t")
            self.journal.add(symbol, finding)

    def program(self, target: Target) -> Path:
        """The oracle needs the sanitizers' libraries, but is faster without their checks."""
        program = self.folder / f"built-by-{target.compiler}"
        if not program.exists():
            unit, compiled = self.folder / "all.cpp", self.folder / "all.o"
            unit.write_text("".join(f'#include "{source}"\n' for source in sorted(SOURCES.glob("*.cpp"))))
            run([target.compiler, "-O1", "-c", unit, "-o", compiled])
            run([target.compiler, f"-fsanitize={target.sanitizers}", "-rdynamic", compiled, "-o", program])
        return program
