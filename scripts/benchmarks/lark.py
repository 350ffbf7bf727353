"""Lark grammars beside llguidance, which is given the same files."""

import statistics
from pathlib import Path

from .common import Figure, Figures, tokenize
from .engines import Llguidance, Ours, Spec, replay

DATA = Path(__file__).parent / "data"
GRAMMARS = {"SQL": "sql", "JSON": "json", "Arithmetic": "arithmetic"}


def beside_llguidance(every: int) -> Figures:
    """Each text is replayed twice. The first time, the caches know nothing of the grammar."""
    for title, name in GRAMMARS.items():
        spec = Spec("lark", (DATA / f"{name}.lark").read_text(encoding="utf-8"))
        tokens = tokenize((DATA / f"{name}.txt").read_text(encoding="utf-8").rstrip())
        replays = []
        for engine in (Ours(), Llguidance()):
            replay(engine, Spec("lark", 'start: "a"'), [(tokenize("a"), True)])
            replays.append(replay(engine, spec, [(tokens, True)] * 2))
            if not replays[-1].passed:
                raise SystemExit(f"{title}: {engine.name} fails it.")
        for measure, steps in (("first", slice(len(tokens))), ("second", slice(len(tokens), None))):
            ours, theirs = (statistics.fmean(one.steps[steps]) / 1e3 for one in replays)
            yield Figure(f"{title} in Lark: step of the {measure} output, mean", ours, "llguidance", theirs, "µs", 1.0)
        ours, theirs = (one.first_mask / 1e6 for one in replays)
        yield Figure(f"{title} in Lark: first mask", ours, "llguidance", theirs, "ms")
