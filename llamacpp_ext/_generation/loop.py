"""The one loop behind `generate` and `stream`, on every host.

Each pass of the model serves all the generations that it has room for. After a generation has picked a token, it also
takes whatever the constraint then forces, and the next pass evaluates all of that together. No Python runs inside a
host's callback, so exceptions and Ctrl-C travel as usual.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from .call import Call
from .generation import Generation
from .images import Images
from .model import CachedSequence, Model, Query
from .options import Settings
from .result import Result
from .turns import in_turns, turn


def generate(
    model: Model, prompts: Sequence[Any], spec: Any, settings: Settings, images: Sequence[Images | None] | None = None
) -> list[Result[Any]]:
    """A result for each of `prompts`. `images` has an entry for each."""
    call = Call(model, spec, settings)
    pairs = zip(prompts, images or [None] * len(prompts), strict=True)
    return run(model, [partial(call.start, *pair) for pair in pairs], settings)


def run(model: Model, starts: Sequence[Callable[[], Generation]], settings: Settings) -> list[Result[Any]]:
    """The result of the generation that each of `starts` makes. Each may have a constraint of its own."""
    with turn(model.host):
        generations = [start() for start in starts]
        deque(passes(model, generations), maxlen=0)
    return [generation.result() for generation in generations]


def stream(
    model: Model, prompt: Any, spec: Any, settings: Settings, images: Images | None = None
) -> Iterator[Result[Any]]:
    """Mistakes raise here, and not on the first `next`."""
    call = Call(model, spec, settings)
    with turn(model.host):
        generation = call.start(prompt, images)
    return growing_results(generation, in_turns(model.host, passes(model, [generation])))


def growing_results(generation: Generation, steps: Generator[Any, None, None]) -> Iterator[Result[Any]]:
    """A partial result for each of `steps` that changes the text, and then the final one. Closes `steps`."""
    shown = ""
    with closing(steps):
        for _ in steps:
            if not generation.is_finished and (so_far := generation.partial()).text != shown:
                shown = so_far.text
                yield so_far
    yield generation.result()


def passes(model: Model, generations: Iterable[Generation]) -> Generator[None, None, None]:
    """Runs `generations` to their ends, pausing before each pass of the model."""
    waiting = deque((CachedSequence(each.prompt, each.max_tokens), each) for each in generations)
    running: dict[CachedSequence, Generation] = {}
    try:
        while waiting or running:
            while waiting and model.open(waiting[0][0]):
                sequence, generation = waiting.popleft()
                running[sequence] = generation
            for sequence, generation in list(running.items()):
                generation.take_forced()
                if generation.is_finished:
                    del running[sequence]
                    model.close(sequence)
            if running:
                yield
                answers = model.logits([Query(sequence, each.tokens) for sequence, each in running.items()])
                for generation, logits in zip(running.values(), answers, strict=True):
                    generation.step(logits[0])
    finally:
        for sequence in running:
            model.close(sequence)
