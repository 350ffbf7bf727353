"""Runs the outside test sets through `json_schema` and lists the failures by kind.

A schema passes if it compiles within 10 s with extra_keys=True, accepts every valid instance and accepts no invalid
one. Instances are written with json.dumps(data, ensure_ascii=False). They are checked with `matches`, or with --replay
token by token against the masks of the Llama 3 vocabulary.

    python -m scripts.conformance [--set maskbench|suite] [--only TEXT] [--every N] [--replay] [--key-order any]
                                  [--update-baseline]
"""

import argparse
import json
import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import llamacpp_ext as lx

from .datasets import DATA, ROOT, SETS, Row, read_set

BASELINES = {
    "declared": ROOT / "tests" / "schema" / "baseline.json",
    "any": ROOT / "tests" / "schema" / "baseline-any-order.json",
}
FAULTS = ("accepts invalid", "crash", "time-out")
TIME_LIMIT = 10

Acceptor = Callable[[lx.Constraint[Any]], Callable[[str], bool]]


class Outcome(NamedTuple):
    kind: str
    detail: str = ""


def by_text(constraint: lx.Constraint[Any]) -> Callable[[str], bool]:
    return constraint.matches


def by_tokens(path: Path) -> Acceptor:
    from llama_cpp import Llama

    tokenizer = Llama(str(path), vocab_only=True, verbose=False)
    vocabulary = lx.Vocabulary.from_gguf(path)
    mask = np.zeros((len(vocabulary) + 31) // 32, np.int32)

    def replay(tables: lx.TokenTables, text: str) -> bool:
        matcher = tables.matcher()
        for token in [*tokenizer.tokenize(text.encode(), add_bos=False), min(vocabulary.end_tokens)]:
            matcher.fill_mask(mask)
            if not mask[token // 32] >> token % 32 & 1:
                return False
            matcher.advance(token)
        return True

    def acceptor(constraint: lx.Constraint[Any]) -> Callable[[str], bool]:
        tables = constraint.compile(vocabulary)
        return lambda text: replay(tables, text)

    return acceptor


def check(row: Row, acceptor: Acceptor = by_text, key_order: str = "declared") -> Outcome:
    started = time.process_time()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            accepts = acceptor(lx.json_schema(row["schema"], extra_keys=True, key_order=key_order))
        if time.process_time() - started > TIME_LIMIT:
            return Outcome("time-out")
        texts = [(test["valid"], json.dumps(test["data"], ensure_ascii=False)) for test in row["tests"]]
        wrong = sorted((valid, text) for valid, text in texts if accepts(text) != valid)
    except lx.LimitError as error:
        return Outcome("limit", str(error))
    except lx.ConstraintError as error:
        return Outcome("impossible" if "is impossible" in str(error) else "refused", str(error))
    except Exception as error:
        return Outcome("crash", repr(error))
    if not wrong:
        return Outcome("pass")
    valid, text = wrong[0]
    return Outcome("rejects valid" if valid else "accepts invalid", text)


def report(outcomes: dict[str, Outcome]) -> None:
    by_kind = defaultdict(list)
    for name, outcome in outcomes.items():
        by_kind[outcome.kind].append(name)
    for kind in sorted(by_kind.keys() - {"pass"}):
        print(f"\n{kind}: {len(by_kind[kind])}")
        for name in by_kind[kind]:
            print(f"  {name}: {outcomes[name].detail.partition(chr(10))[0][:200]}")
    print()
    groups = {name: name.partition("/")[0] if name.startswith("draft") else "maskbench" for name in outcomes}
    passed = Counter(groups[name] for name in by_kind["pass"])
    for group, total in Counter(groups.values()).items():
        print(f"{group}: {passed[group]} of {total} pass ({passed[group] / total:.1%})")


def update_baseline(outcomes: dict[str, Outcome], baseline: Path) -> None:
    """The baseline lists the schemas that do not pass. It may only shrink."""
    known = json.loads(baseline.read_text()) if baseline.exists() else None
    failing = {name: outcome.kind for name, outcome in outcomes.items() if outcome.kind != "pass"}
    if known is not None:
        if failing.keys() - known.keys():
            sys.exit(f"The baseline may only improve, and these passed before: {sorted(failing.keys() - known.keys())}")
        failing = {name: kind for name, kind in known.items() if name not in outcomes} | failing
    baseline.write_text(json.dumps(failing, indent=0, sort_keys=True) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--set", choices=SETS, help="one set instead of both")
    parser.add_argument("--only", default="", help="only schemas whose name holds this text")
    parser.add_argument("--every", type=int, default=1, help="only every Nth schema")
    parser.add_argument("--replay", action="store_true", help="check token by token; needs llama-cpp-python")
    parser.add_argument("--key-order", choices=BASELINES, default="declared")
    parser.add_argument("--update-baseline", action="store_true", help="record schemas that now pass")
    arguments = parser.parse_args()
    acceptor = by_tokens(DATA / "vocab" / "llama-bpe.gguf") if arguments.replay else by_text
    outcomes = {
        row["name"]: check(row, acceptor, arguments.key_order)
        for name in ([arguments.set] if arguments.set else SETS)
        for index, row in enumerate(read_set(name))
        if arguments.only in row["name"] and index % arguments.every == 0
    }
    report(outcomes)
    if any(outcome.kind in FAULTS for outcome in outcomes.values()):
        return 1
    if arguments.update_baseline:
        update_baseline(outcomes, BASELINES[arguments.key_order])
    return 0


if __name__ == "__main__":
    sys.exit(main())
