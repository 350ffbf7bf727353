"""How long a cached step waits while a stranger's constraint runs in another thread, on the same vocabulary."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

import llamacpp_ext as lx

from .common import Figure, Figures, tokenize, written
from .engines import Ours, Spec, run_steps
from .families import PROSE, record

SECONDS = 3
LONGEST_WAIT = 10


def step_until_the_limit(vocabulary: lx.Vocabulary, round: int) -> None:
    """The slowest kind that the hunt for slow steps finds: exact counts over texts that split in many ways."""
    matcher = lx.gbnf(f"root ::= (root | [a-z ]){{{2500 + round}}}").compile(vocabulary).matcher()
    mask = np.zeros(vocabulary._mask_words, np.int32)
    with suppress(lx.LimitError):
        for token in tokenize(PROSE):
            matcher.fill_mask(mask)
            matcher.advance(token)


def compile_a_large_schema(vocabulary: lx.Vocabulary, round: int) -> None:
    """This is mostly Python, so it competes for the interpreter's lock."""
    lx.json_schema(record(2000 + round, required=False)[0].source).compile(vocabulary)


def waits_beside(stranger: Callable[[lx.Vocabulary, int], None]) -> list[int]:
    engine, (spec, value) = Ours(), record(30, required=True)
    start, tokens = engine.compile(Spec("json_schema", spec.source)), tokenize(written(value))
    run_steps(engine, start(), tokens, [], None)
    end = time.monotonic() + SECONDS

    def run() -> None:
        for round in range(10**6):
            stranger(engine.vocabulary, round)
            if time.monotonic() > end:
                return

    thread = threading.Thread(target=run)
    thread.start()
    steps: list[int] = []
    while thread.is_alive():
        run_steps(engine, start(), tokens, steps, lambda: time.sleep(0.001))
    return steps


def cached_step(every: int) -> Figures:
    for name, stranger in (("takes slow steps", step_until_the_limit), ("compiles", compile_a_large_schema)):
        worst = max(waits_beside(stranger)) / 1e6
        yield Figure(f"Worst cached step while a stranger {name}", worst, "10 ms", LONGEST_WAIT, "ms", 1.0)
