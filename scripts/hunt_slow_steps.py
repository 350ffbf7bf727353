"""Hunts for slow steps: walks seeded constraints whose texts can be read in many ways, and lists the costliest.

A step is measured in the core's units of work, which do not depend on the machine, and also in processor time.
"""

from __future__ import annotations

import argparse
import random
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import llamacpp_ext as lx
from llamacpp_ext._native_core import lib
from scripts.datasets import DATA

PROSE = b"the quick grey fox crossed the frozen river at dawn, and vanished among 12 birches. Then all was still.\n"
COUNTS = (2, 3, 5, 8, 10, 20, 50, 80, 200)


class Expression(NamedTuple):
    regex: str
    gbnf: str


WIDE_CLASSES = [
    Expression(".", "[^\\n]"),
    Expression(r"\w", "[a-zA-Z0-9_]"),
    Expression(r"\S", "[^ \\t\\n]"),
    *(Expression(both, both) for both in ("[^.]", "[a-z]", "[a-z ]", "[A-Za-z0-9]", "[^,\\n]", "[0-9]")),
]
SEPARATORS = [
    Expression(r"\s", "[ \\t\\n]"),
    Expression("[.!?]", "[.!?]"),
    Expression("(?:, |and)", '(", " | "and")'),
    *(Expression(text, f'"{text}"') for text in (" ", "\\n", ",", "-", "e")),
]


def counted(rng: random.Random, body: Expression) -> Expression:
    high = rng.choice(COUNTS)
    count = rng.choice(["+", "*", f"{{1,{high}}}", f"{{1,{high}}}", f"{{0,{high}}}", f"{{{high // 2},{high}}}"])
    count = f"{{{high}}}" if rng.random() < 0.08 else count
    return Expression(body.regex + count, body.gbnf + count)


def expression(rng: random.Random, depth: int) -> Expression:
    """Counted runs of characters, with separators that may be missing, inside `depth` counted groups."""
    parts = []
    for index in range(rng.choice([1, 1, 2] if depth else [1, 1, 2, 3])):
        if depth and not index:
            options = [expression(rng, depth - 1) for _ in range(rng.choice([1, 1, 1, 2]))]
            regexes, rules = zip(*options, strict=True)
            parts.append(counted(rng, Expression(f"(?:{'|'.join(regexes)})", f"({' | '.join(rules)})")))
        else:
            parts.append(counted(rng, rng.choice(WIDE_CLASSES)))
        if rng.random() < 0.7:
            separator, count = rng.choice(SEPARATORS), rng.choice(["?", "?", "*", ""])
            parts.append(Expression(separator.regex + count, separator.gbnf + count))
    return Expression("".join(part.regex for part in parts), " ".join(part.gbnf for part in parts))


def some_expression(rng: random.Random) -> Expression:
    return expression(rng, rng.choice([0, 1, 1, 1, 2]))


def recursive_grammar(rng: random.Random) -> str:
    shape = rng.choice(["part root?", "part root? part?", "root root | part", 'part | "(" root ")" | part root'])
    return f"root ::= {shape}\npart ::= {expression(rng, 0).gbnf}"


def overlapping_schema(rng: random.Random, depth: int) -> dict[str, Any]:
    """Arrays and objects whose branches differ only in their bounds."""
    high = rng.choice(COUNTS)
    if not depth:
        return {"type": "string", "minLength": rng.choice([0, high // 2]), "maxLength": high}
    inner = {"anyOf": [overlapping_schema(rng, depth - 1) for _ in range(rng.randint(1, 4))]}
    if rng.random() < 0.3:
        return {"type": "object", "additionalProperties": inner, "maxProperties": high}
    return {"type": "array", "items": inner, "minItems": rng.choice([0, 1, 2]), "maxItems": high}


KINDS: dict[str, tuple[Callable[[Any], lx.Constraint[Any]], Callable[[random.Random], Any]]] = {
    "regex": (lx.regex, lambda rng: some_expression(rng).regex),
    "gbnf": (lx.gbnf, lambda rng: f"root ::= {some_expression(rng).gbnf}"),
    "recursion": (lx.gbnf, recursive_grammar),
    "pattern": (lx.json_schema, lambda rng: {"type": "string", "pattern": f"^{some_expression(rng).regex}$"}),
    "schema": (lx.json_schema, lambda rng: overlapping_schema(rng, 3)),
}


class Finding(NamedTuple):
    work: int
    """Of the costliest step."""
    seconds: float
    """Of the slowest step."""
    name: str


def choose(rng: random.Random, vocabulary: lx.Vocabulary, allowed: Any, rest: bytes) -> int:
    """The longest allowed token that goes on with the prose. If there is none, any, and mostly a single byte."""
    for size in range(min(len(rest), 12), 0, -1):
        token = lib.lx_vocabulary_find(vocabulary._pointer, rest, size)
        if token >= 0 and allowed[token]:
            return int(token)
    tokens = np.flatnonzero(allowed)
    return int(rng.choice(tokens[:94] if rng.random() < 0.7 else tokens))


def walk(tables: lx.TokenTables, rng: random.Random, steps: int, *, budgeted: bool) -> tuple[int, float]:
    """The most work and the most time that a step takes."""
    vocabulary, pointer = tables._vocabulary, tables._native.pointer
    matcher = tables.matcher(max_tokens=tables.min_tokens + steps // 2 if budgeted else None)
    mask, rest = np.zeros(vocabulary._mask_words, np.int32), PROSE * steps
    most_work, most_time = 0, 0.0
    for _ in range(steps):
        start = time.thread_time()
        matcher.fill_mask(mask)
        spent, work = time.thread_time() - start, lib.lx_tables_latest_work(pointer)
        token = choose(rng, vocabulary, np.unpackbits(mask.view(np.uint8), bitorder="little"), rest)
        start = time.thread_time()
        matcher.advance(token)
        most_time = max(most_time, spent + time.thread_time() - start)
        most_work = max(most_work, work + lib.lx_tables_latest_work(pointer))
        if token in vocabulary.end_tokens:
            break
        rest = rest.removeprefix(vocabulary.pieces[token] or b"")
    return most_work, most_time


def hunt(vocabulary: lx.Vocabulary, kind: str, seeds: range, steps: int) -> Iterator[Finding]:
    """Every fourth walk has a budget that runs out. A LimitError in a step counts as the most work possible."""
    build, generate = KINDS[kind]
    for seed in seeds:
        rng = random.Random(seed)
        source = generate(rng)
        try:
            tables = build(source).compile(vocabulary)
        except lx.LimitError:
            continue
        name = f"{kind} {seed}{', with a budget' if seed % 4 == 3 else ''}: {source!r}"
        try:
            yield Finding(*walk(tables, rng, steps, budgeted=seed % 4 == 3), name)
        except lx.LimitError:
            yield Finding(2**63, 0.0, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"of {', '.join(KINDS)} (default: all)")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 200), metavar=("FIRST", "END"))
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--show", type=int, default=5, help="how many of each kind to list")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - set(KINDS):
        parser.error(f"no kind is named {', '.join(sorted(unknown))}")
    vocabulary = lx.Vocabulary.from_gguf(DATA / "vocab" / "llama-bpe.gguf")
    for kind in arguments.kinds or KINDS:
        findings = sorted(hunt(vocabulary, kind, range(*arguments.seeds), arguments.steps), reverse=True)
        median, p90, worst = np.percentile([each.seconds * 1e3 for each in findings] or [0], [50, 90, 100])
        print(f"{kind}: {len(findings)} walks. Slowest step: median {median:.1f}, p90 {p90:.1f}, most {worst:.0f} ms")
        for work, seconds, name in findings[: arguments.show]:
            print(
                f"{'LimitError' if work == 2**63 else f'{work:,}':>12} {seconds * 1e3:7.1f} ms  {name:.200}", flush=True
            )


if __name__ == "__main__":
    main()
