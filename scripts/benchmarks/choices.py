"""Long lists of choices, and a list's share of the time on a real model."""

import random
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import llamacpp_ext as lx
from examples import mood as example

from .common import Figure, Figures, seconds, tokenize, tokenizer
from .engines import Engine, Llguidance, Ours, Replay, Spec, replay
from .forced import real_model

WORDS = 2000
PICKS = 1000


def phrases(count: int) -> list[str]:
    """Options of four or five common words."""
    pieces = lx.vocabulary(tokenizer()).pieces
    words = [piece[1:].decode() for piece in pieces if piece and re.fullmatch(rb" [a-z]{4,9}", piece)][:WORDS]
    rng = random.Random(count)
    return [" ".join(rng.choices(words, k=rng.randint(4, 5))) for _ in range(count)]


def pick(engine: Engine, count: int) -> Replay:
    options = phrases(count)
    picked = [(tokenize(option), True) for option in random.Random(0).choices(options, k=PICKS)]
    result = replay(engine, Spec("choice", options), picked)
    if not result.passed:
        raise SystemExit(f"{engine.name} fails {count} options.")
    return result


def scaling(every: int) -> Figures:
    engine = Ours()
    few, some, many, most = (pick(engine, count) for count in (1000, 10_000, 100_000, 1_000_000))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    theirs = pick(Llguidance(), 10_000)
    yield Figure("10,000 options: first mask", some.first_mask / 1e6, "llguidance", theirs.first_mask / 1e6, "ms", 0.25)
    yield Figure("1,000,000 options: first mask", most.first_mask / 1e6, "100,000", many.first_mask / 1e6, "ms", 15)
    steps = [statistics.fmean(each.steps) / 1e3 for each in (most, few)]
    yield Figure("1,000,000 options: step, mean", steps[0], "1,000", steps[1], "µs", 3)
    yield Figure("1,000,000 options: the process's peak memory", peak, "1 GB", 1000, "MB", 1)


def constraint_work(make: Callable[[], lx.Constraint[Any]], llm: lx.Llama, tokens: list[int]) -> float:
    """All that the constraint does for this output, from a cold start, with a mask and forced tokens at every step."""
    shared = lx.vocabulary(llm)
    vocabulary = lx.Vocabulary(shared.pieces, end_tokens=shared.end_tokens)
    vocabulary._encode = shared._encode
    logits = np.zeros(len(vocabulary), np.float32)

    def work() -> None:
        matcher = make().compile(vocabulary).matcher(max_tokens=100)
        for token in tokens:
            matcher.forced_tokens()
            matcher._mask_logits(logits)
            matcher.advance(token)

    return seconds(work)


def mood(every: int) -> Figures:
    llm = real_model()
    lx.generate(llm, example.PROMPT, None, max_tokens=1)
    makers: dict[str, Callable[[], lx.Constraint[Any]]] = {
        "2,000 options": lambda: lx.choice(example.OPTIONS),
        "`dynamic`": lambda: lx.dynamic(example.next_options),
    }
    for name, make in makers.items():
        llm.reset()
        start = time.perf_counter()
        result = lx.generate(llm, example.PROMPT, make())
        whole = time.perf_counter() - start
        ours = constraint_work(make, llm, list(result.tokens))
        yield Figure(
            f"The mood example with {name}: the constraint", ours * 1e3, "all of `generate`", whole * 1e3, "ms", 0.02
        )
