"""MaskBench replayed beside llguidance, GLRMask and xgrammar."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from scripts.datasets import Row

from .common import Figure, Figures, instances, maskbench
from .engines import Engine, Glrmask, Llguidance, Ours, Replay, Spec, Xgrammar, replay

SLOW_STARTERS_SAMPLE = 20
COLD_CACHES_SAMPLE = 40
PLOTTED_PERCENTILES = (1, 5, 10, 25, 50, 75, 90, 95, 99, 99.9)


class Times:
    """One engine's times, in microseconds, over the schemas that all engines in the run pass."""

    def __init__(self, replays: Sequence[Replay]) -> None:
        self.steps = np.array([step for one in replays for step in one.steps]) / 1e3
        self.cold_steps = np.array([step for one in replays for step in one.steps[: one.cold_steps]]) / 1e3
        self.first_masks = np.array([one.first_mask for one in replays]) / 1e3


def replay_all(
    engines: Sequence[Engine], rows: Sequence[Row], between: Callable[[], object] | None = None
) -> list[list[Replay]]:
    """By engine and then by schema. The engines take turns, so that a busy spell hits them alike."""
    work = [(Spec("json_schema", row["schema"]), instances(row)) for row in rows]
    gc.collect()
    gc.freeze()
    by_schema = [[replay(engine, spec, tokens, between) for engine in engines] for spec, tokens in work]
    return [list(column) for column in zip(*by_schema, strict=True)]


def common_times(by_engine: list[list[Replay]]) -> list[Times]:
    passed = [all(one.passed for one in row) for row in zip(*by_engine, strict=True)]
    return [Times([one for one, kept in zip(column, passed, strict=True) if kept]) for column in by_engine]


def compare(name: str, pair: Sequence[Any], peer: str, percentile: float | None, target: float | None) -> Figure:
    ours, theirs = (float(np.mean(each) if percentile is None else np.percentile(each, percentile)) for each in pair)
    return Figure(f"{name}, {'mean' if percentile is None else f'p{percentile:g}'}", ours, peer, theirs, "µs", target)


def beside_llguidance(every: int) -> Figures:
    by_engine = replay_all([Ours(), Llguidance()], maskbench(every))
    times = common_times(by_engine)
    steps, first_masks = [each.steps for each in times], [each.first_masks for each in times]
    yield compare("Step", steps, "llguidance", None, 0.05)
    yield compare("Step", steps, "llguidance", 99, 0.1)
    yield compare("Cold step", [each.cold_steps for each in times], "llguidance", None, 0.15)
    yield compare("First mask", first_masks, "llguidance", 50, 0.3)
    yield compare("First mask", first_masks, "llguidance", 99, 1.0)
    for name, counted in (
        ("Schemas passed", "passed"),
        ("Schemas with an invalid instance accepted", "accepted_invalid"),
    ):
        ours, theirs = (sum(getattr(one, counted) for one in column) for column in by_engine)
        yield Figure(name, ours, "llguidance", theirs, "")
    for percentile in PLOTTED_PERCENTILES:
        yield compare("plot: Step", steps, "llguidance", percentile, None)
        yield compare("plot: First mask", first_masks, "llguidance", percentile, None)


def beside_slow_starters(every: int) -> Figures:
    peers: list[Engine] = [Glrmask(), Xgrammar()]
    ours, *others = common_times(replay_all([Ours(), *peers], maskbench(every * SLOW_STARTERS_SAMPLE)))
    for peer, theirs in zip(peers, others, strict=True):
        yield compare("Step", [ours.steps, theirs.steps], peer.name, None, 0.5 if peer.name == "GLRMask" else None)
        yield compare("First mask", [ours.first_masks, theirs.first_masks], peer.name, 50, None)


def with_cold_caches(every: int) -> Figures:
    """Before each step, 64 MB pass through the processor's caches, as a model's weights would."""
    weights = np.ones(8 << 20)
    rows = maskbench(every * COLD_CACHES_SAMPLE)
    times = common_times(
        replay_all([Ours(), Llguidance()], [{**row, "tests": row["tests"][:1]} for row in rows], weights.sum)
    )
    yield compare("Step with cold CPU caches", [each.steps for each in times], "llguidance", None, None)
