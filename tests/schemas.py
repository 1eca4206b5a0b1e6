"""Checks suites against the JSON Schemas in docs/. Needs `pip install jsonschema`.

Usage: python3 tests/schemas.py [SUITE...]
"""

import json
import sys
from pathlib import Path

from jsonschema import Draft7Validator

ROOT = Path(__file__).resolve().parent.parent


def validator(name: str) -> Draft7Validator:
    schema = json.loads((ROOT / "docs" / f"{name}.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def main(suites: list[Path]) -> None:
    definition, workload = validator("definition"), validator("workload")
    assert not workload.is_valid({"axis": {"N": 1}})
    assert not workload.is_valid({"inputs": {"pad_top": {"type": "scalar"}}})
    for suite in suites:
        definitions = sorted(suite.glob("definitions/**/*.json"))
        assert definitions, f"{suite} has no definitions"
        records = [(str(path), definition, path.read_text()) for path in definitions]
        for path in sorted(suite.glob("workloads/**/*.jsonl")):
            lines = enumerate(path.read_text().splitlines(), 1)
            records += [(f"{path}:{number}", workload, line) for number, line in lines if line.strip()]
        errors = [
            f"{place}: {error.json_path}: {error.message}"
            for place, schema, text in records
            for error in schema.iter_errors(json.loads(text))
        ]
        if errors:
            sys.exit("\n".join(errors))
        assert not definition.is_valid({**json.loads(records[0][2]), "axes": {"K": {"type": "const"}}})
        print(f"{suite}: {len(records)} definitions and workloads satisfy the schemas")


if __name__ == "__main__":
    main([Path(suite) for suite in sys.argv[1:]] or [ROOT])
