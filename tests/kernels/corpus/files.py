"""Where the kernels are, and where results are kept between runs."""

import hashlib
import json
import re
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[1]
INCLUDE = KERNELS / "include"
DEFAULT_CACHE = KERNELS.parents[1] / ".cache" / "kernels"


def definition_of(kernel: Path) -> str:
    """The definition that a kernel names on its first line."""
    found = re.match(r"// definition: (\w+)", kernel.read_text())
    if not found:
        raise SystemExit(f"{kernel}:1: expected `// definition: NAME`")
    return found[1]


def is_sve(kernel: Path) -> bool:
    return "<arm_sve.h>" in kernel.read_text()


def digest(*parts: str | Path) -> str:
    """A hash of some text, and of the contents of some files and folders."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, str):
            hashed.update(part.encode() + b"\0")
            continue
        for file in sorted(part.rglob("*")) if part.is_dir() else [part]:
            if file.is_file():
                hashed.update(file.read_bytes() + b"\0")
    return hashed.hexdigest()[:24]


class Journal:
    """Results by key, appended to a file as they arrive, so that a run that is stopped resumes."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self.path = path
        self.results: dict[str, list[str]] = dict(map(json.loads, path.read_text().splitlines()))

    def add(self, key: str, result: list[str]) -> None:
        self.results[key] = result
        with self.path.open("a") as file:
            file.write(json.dumps([key, result]) + "\n")
