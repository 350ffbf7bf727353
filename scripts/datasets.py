"""The outside test sets, for the scripts that run all of them."""

import gzip
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("LLAMACPP_EXT_DATA", ROOT.parent / "shared" / "data"))
SETS = {"maskbench": "maskbench.jsonl.gz", "suite": "json-schema-test-suite.jsonl.gz"}

Row = dict[str, Any]


def read_set(name: str) -> Iterator[Row]:
    path = DATA / SETS.get(name, f"answers/{name}.jsonl.gz")
    if not path.exists():
        raise SystemExit(f"{path} is missing. Set LLAMACPP_EXT_DATA to the folder that holds {path.name}.")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)
