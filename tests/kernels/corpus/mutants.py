"""Makes copies of a kernel that differ from it in one token."""

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# Operators count only with a space on each side, which leaves pointers and templates alone.
TOKEN = re.compile(
    r'(?P<skipped>//.*|#.*|"[^"]*")|(?P<number>\b\d+(?:\.\d+)?(?:e-\d+)?f?)|(?P<name>\w+)'
    r"|(?<= )(?P<operator>[-+*/%<>=!&|]+)(?= )|[{}();]"
)

SWAPS = {
    "+": ["-"],
    "-": ["+"],
    "*": ["+"],
    "/": ["*", "%"],
    "%": ["/"],
    "<": ["<=", "!="],
    "<=": ["<", "=="],
    ">": [">=", "=="],
    ">=": [">", "=="],
    "==": ["!=", ">=", "<="],
    "!=": ["=="],
    "&&": ["||"],
    "||": ["&&"],
    "&": ["|"],
    "|": ["&"],
    "<<": [">>"],
    ">>": ["<<"],
    "+=": ["=", "-="],
    "*=": ["=", "+="],
    "min": ["max"],
    "max": ["min"],
    "continue": ["break"],
    "LOWEST": ["0.0f", "-65504.0f"],
    "int32_t": ["int16_t"],
    "int8_t": ["uint8_t"],
    "uint8_t": ["int8_t"],
    "__builtin_rintf": ["__builtin_roundf", "__builtin_floorf", "__builtin_truncf"],
    "__builtin_expf": ["__builtin_exp2f"],
    "all": ["live"],
    "live": ["all"],
    "has_left": ["live"],
    "has_right": ["live"],
    "svcntw": ["svcntd", "svcnth"],
    "svwhilelt_b32": ["svwhilele_b32", "svwhilelt_b64"],
    "svmla_m": ["svmla_z", "svmls_m"],
}


@dataclass(frozen=True)
class Mutant:
    kernel: Path
    line: int
    column: int
    old: str
    new: str
    source: str

    def __str__(self) -> str:
        return f"{self.kernel.parent.name}/{self.kernel.name}:{self.line}:{self.column} `{self.old}` -> `{self.new}`"

    @property
    def changed_line(self) -> str:
        return self.source.splitlines()[self.line - 1].strip()


def nearby_numbers(number: str) -> list[str]:
    if "e" in number:
        return ["0.0f", f"{float(number[:-1]) * 10:g}f"]
    if number.endswith("f"):
        return [f"{float(number[:-1]) + step}f" for step in (1, -1)]
    return [str(int(number) + step) for step in (1, -1) if int(number) + step >= 0]


def replacements(source: str, draw: random.Random) -> Iterator[tuple[re.Match[str], str]]:
    """Each token with each thing that it may become. An integer may become one other that is in scope."""
    scopes: list[list[str]] = [[]]
    # Parameters and loop counters are declared before the brace that opens their scope.
    pending: list[str] = []
    open_brackets = 0
    previous = ""
    for token in TOKEN.finditer(source):
        text = token[0]
        integers = sorted({name for scope in [*scopes, pending] for name in scope})
        open_brackets += (text == "(") - (text == ")")
        if text == "{":
            scopes.append(pending)
            pending = []
        elif text == "}":
            scopes.pop()
        elif text == ";" and open_brackets == 0:
            pending = []
        elif token["name"] and (previous == "int" or (text.isupper() and len(scopes) == 1 and not open_brackets)):
            if not source.startswith("(", token.end()):
                (pending if open_brackets else scopes[-1]).append(text)
        elif text in integers:
            others = [name for name in integers if name != text]
            yield from ((token, name) for name in draw.sample(others, min(1, len(others))))
        elif token["number"]:
            yield from ((token, number) for number in nearby_numbers(text))
        else:
            yield from ((token, swapped) for swapped in SWAPS.get(text, []))
        previous = text


def draw_mutants(kernel: Path, count: int, seed: int) -> list[Mutant]:
    """The first `count` of a seeded shuffle, so that a smaller sample is part of a larger one."""
    source = kernel.read_text()
    draw = random.Random(f"{kernel.name} {seed}")
    changes = list(replacements(source, draw))
    draw.shuffle(changes)
    mutants = []
    for token, new in changes[:count]:
        before = source[: token.start()]
        line = before.count("\n") + 1
        column = token.start() - before.rfind("\n")
        mutants.append(Mutant(kernel, line, column, token[0], new, before + new + source[token.end() :]))
    return mutants
