"""Exports each MaskBench schema as GBNF, and checks the export on llama.cpp's own engine.

Each export must load, and agree with `matches` on the schema's instances, along random walks and on their mutations.
Importing it again must keep those answers. Run it as `python -m scripts.check_gbnf`. To ask another build
of llama.cpp than llama-cpp-python's, set LLAMACPP_EXT_LIBLLAMA to its library.
"""

import argparse
import json
import random
import sys
from collections import Counter
from itertools import islice

import llamacpp_ext as lx
from scripts.datasets import Row, read_set
from tests.support.gbnf_checks import check_agreement, check_import, oracle_vocabulary
from tests.support.gbnf_oracle import RefusedGrammarError, engine

EXACT, APPROXIMATE, REFUSED, WRONG = "exported exactly", "exported only approximately", "schema refused", "WRONG"


def check_row(row: Row, options: argparse.Namespace) -> tuple[str, str]:
    """The outcome, and its reason."""
    try:
        constraint = lx.json_schema(row["schema"], extra_keys=not options.closed)
        constraint.compile(oracle_vocabulary())
    except lx.Error as error:
        return REFUSED, str(error)
    texts = [json.dumps(test["data"], ensure_ascii=False) for test in row["tests"]]
    rng = random.Random(row["name"])
    try:
        grammar = constraint.to_gbnf()
    except lx.LimitError as error:
        loose = engine().load(constraint.to_gbnf(approximate=True))
        assert all(map(loose.accepts, filter(constraint.matches, texts))), "the approximation is not a superset"
        return APPROXIMATE, str(error)
    texts = check_agreement(constraint, grammar, rng, texts, walks=options.walks, mutations=options.mutations)
    if options.reimport:
        check_import(constraint, grammar, texts)
    return EXACT, ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="check every Nth schema")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="leave out the first N schemas")
    parser.add_argument("--name", default="", help="check only the schemas whose name holds this")
    parser.add_argument("--walks", type=int, default=2)
    parser.add_argument("--mutations", type=int, default=8)
    parser.add_argument("--reimport", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--closed", action="store_true", help="compile without extra_keys=True")
    options = parser.parse_args()

    outcomes: Counter[str] = Counter()
    for row in islice(read_set("maskbench"), options.skip, None, options.every):
        if options.name in row["name"]:
            try:
                outcome, reason = check_row(row, options)
            except (AssertionError, RefusedGrammarError, lx.Error) as error:
                outcome, reason = WRONG, f"{type(error).__name__}: {error}"
            outcomes[outcome] += 1
            if reason:
                print(f"{row['name']}: {outcome}: {reason[:300]!r}", file=sys.stderr, flush=True)
    for outcome in (EXACT, APPROXIMATE, REFUSED, WRONG):
        print(f"{outcome}: {outcomes[outcome]} ({outcomes[outcome] / max(outcomes.total(), 1):.1%})")
    return int(outcomes[WRONG] > 0)


if __name__ == "__main__":
    sys.exit(main())
