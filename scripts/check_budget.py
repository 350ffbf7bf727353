"""Runs models that never want to stop on MaskBench, and checks that every output ends in time and is valid.

python -m scripts.check_budget [--every N] [--key-order any]
"""

import argparse
import json
import random
import re
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any

from referencing.exceptions import Unresolvable

import llamacpp_ext as lx
from scripts.datasets import DATA, read_set
from tests.support.stubborn import StubbornModels, offline_validator


def faults(schema: Any, tables: lx.TokenTables, models: StubbornModels, rng: random.Random) -> Iterator[str]:
    validator = offline_validator(schema)
    for name in models.NAMES:
        for budget in (tables.min_tokens, tables.min_tokens + rng.randint(1, 60)):
            text = models.run(name, tables.matcher(max_tokens=budget), budget, rng)
            if text is None:
                yield f"{name} did not end within {budget} tokens"
            elif not validator.is_valid(json.loads(text)):
                yield f"{name} wrote an invalid text: {text[:300]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth schema")
    parser.add_argument("--key-order", choices=("declared", "any"), default="declared")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    vocabulary = lx.Vocabulary.from_gguf(DATA / "vocab" / "llama-bpe.gguf")
    models, counts = StubbornModels(vocabulary), Counter[str]()
    for row in list(read_set("maskbench"))[:: arguments.every]:
        rng = random.Random(row["name"])
        try:
            constraint = lx.json_schema(row["schema"], extra_keys=rng.random() < 0.5, key_order=arguments.key_order)
            tables = constraint.compile(vocabulary)
        except lx.Error:
            counts["refused"] += 1
            continue
        try:
            found = list(faults(row["schema"], tables, models, rng))
        except (re.error, Unresolvable):
            counts["unreadable to jsonschema"] += 1
            continue
        counts["faulty" if found else "sound"] += 1
        for fault in found[:1]:
            print(f"{row['name']}: {fault}", flush=True)
    print(", ".join(f"{count} {kind}" for kind, count in counts.items()))
    sys.exit(counts["faulty"] > 0)


if __name__ == "__main__":
    main()
