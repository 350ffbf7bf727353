"""The one loop behind `generate` and `stream`, on every host.

Each pass of the model serves all the generations that it has room for. After a generation has picked a token, it also
takes whatever the constraint then forces, and the next pass evaluates all of that together with a draft of what may
follow. No Python runs inside a host's callback, so exceptions and Ctrl-C travel as usual.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias

from .arguments import checked_prompt
from .call import Call
from .drafts import Drafter
from .generation import Generation
from .images import Images
from .model import CachedSequence, Logits, Model, Query
from .options import Settings
from .outcomes import Outcome, collect
from .result import Result
from .scheduler import Scheduler, shared_scheduler
from .turns import turn

Start: TypeAlias = Callable[[], Generation]
Finish: TypeAlias = Callable[[int, Result[Any]], Result[Any]]


def generate(
    model: Model, prompts: Sequence[Any], spec: Any, settings: Settings, images: Sequence[Images | None] | None = None
) -> list[Result[Any]]:
    """A result for each of `prompts`. `images` has an entry for each."""
    call = Call(model, spec, settings)
    for prompt in prompts:
        checked_prompt(prompt)
    pairs = zip(prompts, images or [None] * len(prompts), strict=True)
    return run(model, [partial(call.start, *pair) for pair in pairs], settings)


def run(model: Model, starts: Sequence[Start], settings: Settings, finish: Finish | None = None) -> list[Result[Any]]:
    """The result of the generation that each of `starts` makes. Each may have a constraint of its own.

    `finish` gets each index and result while the prompt is still in the cache, and may use the model to improve it.
    """
    return collect(_outcomes(model, starts, settings, finish), len(starts))


def stream(
    model: Model, prompt: Any, spec: Any, settings: Settings, images: Images | None = None
) -> Iterator[Result[Any]]:
    """Mistakes raise here, and not on the first `next`."""
    call = Call(model, spec, settings)
    with turn(model.host):
        generation = call.start(prompt, images)
    return growing_results(generation, _passes_of(model, generation, settings))


def growing_results(generation: Generation, steps: Generator[Any, None, None]) -> Iterator[Result[Any]]:
    """A partial result for each of `steps` that changes the text, and then the final one. Closes `steps`."""
    shown: tuple[str, str | None] = ("", None)
    with closing(steps):
        for _ in steps:
            so_far = None if generation.is_finished else generation.partial()
            if so_far is not None and (so_far.text, so_far.reasoning or None) != shown:
                shown = so_far.text, so_far.reasoning or None
                yield so_far
    yield generation.result()


def _outcomes(
    model: Model, starts: Iterable[Start], settings: Settings, finish: Finish | None
) -> Generator[tuple[int, Outcome], None, None]:
    def begin(start: Start) -> Generation:
        with turn(model.host):
            generation = start()
            # A host evaluates images as it encodes them, so nothing else may use the model until their output ends.
            if generation.prompt.media is not None:
                for _ in _passes_of(model, generation, settings):
                    pass
        return generation

    with closing(_passes(shared_scheduler(model), (partial(begin, each) for each in starts), settings)) as passes:
        for index, ended in filter(None, passes):
            try:
                outcome = ended if isinstance(ended, Exception) else ended.result()
                if finish is not None and not isinstance(outcome, Exception):
                    outcome = finish(index, outcome)
            except Exception as error:
                outcome = error
            yield index, outcome


def _passes_of(model: Model, generation: Generation, settings: Settings) -> Generator[None, None, None]:
    scheduler = shared_scheduler(model) if generation.prompt.media is None else Scheduler(model)
    with closing(_passes(scheduler, [lambda: generation], settings)) as passes:
        for event in passes:
            if event is not None and isinstance(event[1], Exception):
                raise event[1]
            yield


def _passes(
    scheduler: Scheduler, starts: Iterable[Start], settings: Settings
) -> Generator[tuple[int, Generation | Exception] | None, None, None]:
    """Gives each generation with its index as it ends or fails, and None wherever a stream may have more to show."""
    waiting, running = enumerate(starts), dict[int, _Run]()
    try:
        while True:
            while len(running) < settings.parallel and (entry := next(waiting, None)):
                index, start = entry
                try:
                    begun = _Run(start(), settings)
                except Exception as error:
                    yield index, error
                    continue
                if begun.generation.is_finished:
                    yield index, begun.generation
                else:
                    running[index] = begun
            if not running:
                return
            yield None
            load = max(len(running), scheduler.load)
            queries = [each.query(load, load <= scheduler.model.rewindable) for each in running.values()]
            for (index, each), answer in zip(list(running.items()), scheduler.ask(queries), strict=True):
                try:
                    if isinstance(answer, Exception):
                        raise answer
                    if answer is not None:
                        yield from each.take(answer)
                    ended: Generation | Exception | None = each.generation if each.generation.is_finished else None
                except Exception as error:
                    ended = error
                if ended is not None:
                    scheduler.release(running.pop(index).sequence)
                    yield index, ended
    finally:
        for each in running.values():
            scheduler.release(each.sequence)


class _Run:
    """A generation, with its sequence in the model's cache and its drafts."""

    def __init__(self, generation: Generation, settings: Settings) -> None:
        self.generation = generation
        self.sequence = CachedSequence(generation.prompt, generation.room, settings.parallel)
        self._drafter = Drafter.of(generation) if settings.fast_forward else None
        self._query: Query | None = None
        generation.take_forced()

    def query(self, load: int, may_draft: bool) -> Query:
        """`load` is how many sequences share the pass. The query stays the same until it has been answered."""
        if self._query is None:
            tokens = self.generation.tokens
            draft, forced = self._drafter.draft(tokens, load) if self._drafter and may_draft else ([], [])
            unread = frozenset(self._position(length) for length in forced)
            self._query = Query(self.sequence, tokens + draft, len(draft) + 1, unread)
        return self._query

    def take(self, rows: Logits) -> Iterator[None]:
        """Steps on the model's own logits for as long as it picks the drafted tokens, pausing between the steps."""
        assert self._query is not None
        generation, asked, unread, self._query = self.generation, self._query.tokens, self._query.unread, None
        first = len(asked) - len(rows) + 1
        for length, row in enumerate(rows, first):
            if self._position(length) in unread:
                continue
            if not generation.is_finished and len(generation.tokens) == length and generation.tokens == asked[:length]:
                if length > first:
                    yield
                generation.step(row)
                if self._drafter is not None:
                    self._drafter.learn(generation.tokens)
                generation.take_forced()

    def _position(self, length: int) -> int:
        """That of the token whose logits follow `length` tokens of output."""
        return len(self.sequence.prompt.tokens) + length - 1
