"""What the token budget costs a step."""

import random
import time

import numpy as np

from .common import Figures, instances, maskbench
from .engines import Llguidance, Ours, Spec, replay
from .steps import common_times, compare, replay_all

AMPLE = 4096


def ample(every: int) -> Figures:
    times = common_times(replay_all([Ours(max_tokens=AMPLE), Ours()], maskbench(2 * every)))
    yield compare(f"Step with a budget of {AMPLE}", [each.steps for each in times], "no budget", None, 1.3)


def hurried_steps(engine: Ours, spec: Spec, tokens: list[int], rng: random.Random) -> list[int]:
    """Follows an instance with half the tokens that it needs above the minimum, and then any token that is allowed."""
    tables = engine.tables(spec)
    matcher = tables.matcher(max_tokens=max(tables.min_tokens, (tables.min_tokens + len(tokens)) // 2))
    clock, mask, steps = time.perf_counter_ns, engine.mask, []
    wanted = iter(tokens)
    while not matcher._has_ended:
        start = clock()
        matcher.fill_mask(mask)
        filled = clock()
        token = next(wanted, engine.end_token)
        if not mask[token >> 5] >> (token & 31) & 1:
            word = int(rng.choice(np.flatnonzero(mask)))  # type: ignore[arg-type]
            token = word * 32 + rng.choice([bit for bit in range(32) if mask[word] >> bit & 1])
        chosen = clock()
        matcher.advance(token)
        steps.append(clock() - chosen + filled - start)
    return steps


def tight(every: int) -> Figures:
    engine, peer, rng = Ours(), Llguidance(), random.Random(0)
    ours: list[int] = []
    theirs: list[int] = []
    for row in maskbench(2 * every):
        spec, tests = Spec("json_schema", row["schema"]), instances(row)
        ordinary = replay(peer, spec, tests)
        if ordinary.passed and replay(engine, spec, []).passed:
            theirs += ordinary.steps
            ours += [step for tokens, valid in tests if valid for step in hurried_steps(engine, spec, tokens, rng)]
    yield compare(
        "Step with a tight budget", [np.array(ours) / 1e3, np.array(theirs) / 1e3], "llguidance, no budget", 99, 1.0
    )
