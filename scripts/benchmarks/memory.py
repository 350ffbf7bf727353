"""What remembering keys and items costs: keys in any order, and long lists without repeats."""

import random
import time
from functools import cache
from typing import Any

import llamacpp_ext as lx
from llamacpp_ext._native_core import lib

from .common import Figure, Figures, maskbench, tokenize, tokenizer, written
from .engines import Llguidance, Ours, Spec, replay
from .steps import common_times, compare, replay_all

REPEATS = 5


class InAnyOrder(Ours):
    def tables(self, spec: Spec) -> lx.TokenTables:
        return lx.json_schema(spec.source, extra_keys=True, key_order="any").compile(self.vocabulary)


def any_order(every: int) -> Figures:
    by_engine = replay_all([InAnyOrder(), Llguidance()], maskbench(every))
    times = common_times(by_engine)
    steps = [each.steps for each in times]
    yield compare("Step, keys in any order", steps, "llguidance", None, 0.1)
    yield compare("Step, keys in any order", steps, "llguidance", 99, None)
    yield compare("First mask, keys in any order", [each.first_masks for each in times], "llguidance", 50, None)
    for name, counted in (
        ("Schemas passed", "passed"),
        ("Schemas with an invalid instance accepted", "accepted_invalid"),
    ):
        ours, theirs = (sum(getattr(one, counted) for one in column) for column in by_engine)
        yield Figure(f"{name}, keys in any order", ours, "llguidance", theirs, "")


@cache
def words() -> list[str]:
    pieces = lx.vocabulary(tokenizer()).pieces
    return [piece.decode().strip() for piece in pieces if piece and piece[:1] == b" " and piece[1:].isalpha()]


def labels(count: int) -> list[str]:
    """Two words each, so that nearly every label begins with a token of its own."""
    rng = random.Random(count)
    return list(dict.fromkeys(" ".join(rng.sample(words(), 2)) for _ in range(2 * count)))[:count]


def half_of(kind: str, count: int) -> tuple[dict[str, Any], Any]:
    """A schema with `count` labels, and a value that has half of them."""
    names = labels(count)
    picks = random.Random(0).sample(names, count // 2)
    if kind == "unique items":
        return {"type": "array", "items": {"enum": names}, "uniqueItems": True}, picks
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in names}}
    return schema, dict.fromkeys(names[::2] if kind == "optional keys" else picks, 1)


def cost(kind: str, count: int) -> tuple[float, float]:
    """The CPU milliseconds from the schema to the last step, and the megabytes that the cache grew by."""
    schema, value = half_of(kind, count)
    tokens = tokenize(written(value))
    engine = InAnyOrder() if kind == "keys in any order" else Ours()
    # Another schema of the same kind fills the cache with the spans that all schemas share.
    warm_schema, warm_value = half_of(kind, 200)
    replay(engine, Spec("json_schema", warm_schema), [(tokenize(written(warm_value)), True)])
    size, start = lib.lx_vocabulary_cache_size(engine.vocabulary._pointer), time.process_time()
    assert replay(engine, Spec("json_schema", schema), [(tokens, True)]).passed
    return (time.process_time() - start) * 1e3, (
        lib.lx_vocabulary_cache_size(engine.vocabulary._pointer) - size
    ) / 2**20


def picks(every: int) -> Figures:
    for kind in ("unique items", "optional keys", "keys in any order"):
        large, small = (min(cost(kind, count) for _ in range(max(REPEATS // every, 1))) for count in (5000, 500))
        for at, (measure, unit) in enumerate([("time", "ms"), ("memory", "MB")]):
            yield Figure(f"2,500 of 5,000 {kind}, {measure}", large[at], "250 of 500", small[at], unit, 15)
