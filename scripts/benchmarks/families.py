"""Kinds of constraint that are hard for some engine, and growth with the size of the schema and of the output."""

import ctypes
import gc
import platform
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llamacpp_ext._native_core import lib

from .common import Figure, Figures, instances, maskbench, tokenize, written
from .engines import Llguidance, Ours, Replay, Spec, replay

DATA = Path(__file__).parent / "data"
PROSE = (
    "the quick grey fox crossed the frozen river at dawn and vanished among the birches while the hounds were still "
    "searching along the southern bank"
)
SENTENCES = (
    f"{PROSE.capitalize()}. Nobody saw it again that winter, though 12 farmers kept watch. By spring it was a tale."
)
WORDS = r"(\w+\s?){1,50}"
# Patterns that can split a text in very many ways. llguidance gives up on each. Its figures are those of the steps that
# it took, and where it took none, those for WORDS.
AMBIGUOUS = {
    WORDS: PROSE,
    r"(\S+\s*){1,200}": SENTENCES,
    r"(.{1,80}\n?){1,10}": f"{SENTENCES}\n{SENTENCES}",
    r"([^.]{1,200}\.?\s?){1,8}": f"{SENTENCES} {SENTENCES}",
}


def record(size: int, *, required: bool) -> tuple[Spec, dict[str, Any]]:
    names = [f"{word}_{index:04}" for index, word in zip(range(size), PROSE.split() * size, strict=False)]
    schema = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in names},
        "additionalProperties": False,
    }
    spec = Spec("json_schema", schema | {"required": names} if required else schema)
    return spec, {name: name for name in (names if required else names[::10])}


def families() -> Iterator[tuple[str, Spec, list[str]]]:
    for pattern in (".{1,200}", "[a-z ]{1,200}", r"\w+( \w+){0,40}"):
        yield f"Regex `{pattern}`", Spec("regex", pattern), [PROSE, PROSE[4:]]
    for pattern, text in AMBIGUOUS.items():
        yield f"Regex `{pattern}`", Spec("regex", pattern), [text]
    yield (
        "String pattern `^.{1,200}$`",
        Spec("json_schema", {"type": "string", "pattern": "^.{1,200}$"}),
        [written(PROSE)],
    )
    rng = random.Random(0)
    members = sorted({" ".join(rng.sample(PROSE.split(), 4)) for _ in range(6000)})[:5000]
    enum = Spec("json_schema", {"type": "array", "items": {"enum": members}})
    yield "Enum of 5,000", enum, [written(rng.sample(members, 30))]
    spec, value = record(500, required=False)
    yield "500 optional properties", spec, [written(value)]
    node = {
        "type": "object",
        "properties": {"id": {"type": "integer"}, "kids": {"type": "array", "items": {"$ref": "#"}}},
    }
    yield "Recursion 200 deep", Spec("json_schema", node), ['{"id": 1, "kids": [' * 200 + "]}" * 200]
    language = Spec("gbnf", (DATA / "language.gbnf").read_text(encoding="utf-8"))
    yield "A programming language in GBNF", language, [(DATA / "language.txt").read_text(encoding="utf-8")]


def mean_step(replays: list[Replay]) -> float:
    return statistics.fmean(step for one in replays for step in one.steps) / 1e3


def beside_llguidance(every: int) -> Figures:
    engines = Ours(), Llguidance()
    for engine in engines:
        replay(engine, Spec("json_schema", {"type": "object"}), [(tokenize('{"a": "b"}'), True)])
    for name, spec, texts in families():
        ours, theirs = (replay(engine, spec, [(tokenize(text), True) for text in texts]) for engine in engines)
        peer = "llguidance"
        if spec.source == WORDS:
            stand_in = theirs
        if spec.kind == "regex" and spec.source in AMBIGUOUS:
            if not theirs.steps:
                theirs, peer = stand_in, f"llguidance on `{WORDS}`"
        elif len(theirs.steps) < 0.99 * len(ours.steps):
            raise SystemExit(f"{name}: llguidance fails it.")
        if not ours.passed:
            raise SystemExit(f"{name}: llamacpp-ext fails it.")
        yield Figure(f"{name}: step, mean", mean_step([ours]), peer, mean_step([theirs]), "µs", 1.0)
        yield Figure(f"{name}: worst step", max(ours.steps) / 1e3, peer, max(theirs.steps) / 1e3, "µs", 1.0)
        yield Figure(f"{name}: first mask", ours.first_mask / 1e6, peer, theirs.first_mask / 1e6, "ms", 1.0)

    engines = Ours("gemma-4"), Llguidance("gemma-4")
    work = [(Spec("json_schema", row["schema"]), instances(row, "gemma-4")) for row in maskbench(10 * every)]
    pairs = [[replay(engine, spec, tokens) for engine in engines] for spec, tokens in work]
    ours_all, theirs_all = map(list, zip(*(pair for pair in pairs if all(one.passed for one in pair)), strict=True))
    yield Figure(
        "MaskBench on Gemma 4: step, mean", mean_step(ours_all), "llguidance", mean_step(theirs_all), "µs", 1.0
    )


def release_spare_memory() -> None:
    """Otherwise a small case runs in pages that the process already has, and only a large one pays for fresh ones."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def cost(spec: Spec, value: Any) -> tuple[float, float]:
    """The milliseconds from the schema to the last step, and the cache's kilobytes that it adds."""
    engine = Ours()
    replay(engine, Spec("json_schema", {"type": "object"}), [(tokenize('{"a": ["b", "c"], "d": "e"}'), True)])
    before, tokens = lib.lx_vocabulary_cache_size(engine.vocabulary._pointer), tokenize(written(value))
    release_spare_memory()
    result = replay(engine, spec, [(tokens, True)])
    if not result.passed:
        raise SystemExit("A growth case is not accepted.")
    added = lib.lx_vocabulary_cache_size(engine.vocabulary._pointer) - before
    return (result.first_mask + sum(result.steps)) / 1e6, added / 1e3


def least_cost(case: tuple[Spec, Any]) -> tuple[float, float]:
    return min(cost(*case) for _ in range(3))


def growth(every: int) -> Figures:
    items = Spec("json_schema", {"type": "array", "items": {"type": "string", "maxLength": 500}, "maxItems": 10**6})
    cases = {
        "3,000 properties": ("300", record(3000, required=True), record(300, required=True)),
        "An output of 3,000 strings": ("300", (items, [PROSE] * 3000), (items, [PROSE] * 300)),
    }
    for name, (smaller, large, small) in cases.items():
        for measure, unit, ours, theirs in zip(
            ("time", "cache"), ("ms", "kB"), least_cost(large), least_cost(small), strict=True
        ):
            yield Figure(f"{name}: {measure}", ours, smaller, theirs, unit, 10)
