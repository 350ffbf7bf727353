"""The part of a `Model` that both bridges share: which tokens a pass must evaluate, given what the cache holds.

Each call makes its own model object and so has its own cache, which no other call can disturb. Several sequences share
a pass for as long as each brings the same number of new tokens. Otherwise they are evaluated from the start.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, Generic, Protocol, TypeVar

from llamacpp_ext._generation.model import CachedSequence, Logits, Query, shared_length


class Batch(Protocol):
    """A host's cache, with a row for each sequence."""

    def run(self, rows: list[list[int]], count: int) -> Logits:
        """Appends tokens to each row, and gives its last `count` logits. Only the first rows may differ in length."""

    def cut(self, count: int) -> bool:
        """Takes back each row's last `count` tokens. False, with nothing changed, if the cache cannot."""

    def keep(self, rows: list[int]) -> None: ...

    def copy(self) -> Any: ...


B = TypeVar("B", bound=Batch)


class BatchedModel(ABC, Generic[B]):
    context_advice = ""

    def __init__(self) -> None:
        self._open: set[CachedSequence] = set()
        self._batch: B | None = None
        self._held: dict[CachedSequence, list[int]] = {}
        """The tokens in each row of the batch, in order."""
        self._after_prompt: dict[CachedSequence, B] = {}

    @abstractmethod
    def has_room(self, count: int) -> bool:
        """Whether another sequence can share passes with `count` open ones."""

    @abstractmethod
    def new_batch(self, sequences: list[CachedSequence]) -> B: ...

    def open(self, sequence: CachedSequence) -> bool:
        if self._open and not self.has_room(len(self._open)):
            return False
        self._open.add(sequence)
        return True

    def close(self, sequence: CachedSequence) -> None:
        self._open.discard(sequence)
        self._after_prompt.pop(sequence, None)
        if not self._open:
            self._batch, self._held = None, {}

    def logits(self, queries: list[Query]) -> list[Logits]:
        if len({query.count for query in queries}) > 1:
            return [self._evaluate([query])[0] for query in queries]
        return self._evaluate(queries)

    def _evaluate(self, queries: list[Query]) -> list[Logits]:
        texts = {query.sequence: query.sequence.prompt.tokens + query.tokens for query in queries}
        count = queries[0].count
        batch, kept = self._reusable(texts, count) or (self.new_batch(list(texts)), [0] * len(texts))
        # If the pass fails, the cache holds no known tokens.
        self._batch, self._held = None, {}
        logits = batch.run([text[length:] for text, length in zip(texts.values(), kept, strict=True)], count)
        self._batch, self._held = batch, texts
        return list(logits)

    def _reusable(self, texts: dict[CachedSequence, list[int]], count: int) -> tuple[B, list[int]] | None:
        """A batch whose rows are the beginnings of `texts`, and their lengths."""
        batch, held = self._batch, self._held
        if batch is None or not texts.keys() <= held.keys():
            return None
        kept = {each: min(shared_length(held[each], text), len(text) - count) for each, text in texts.items()}
        changes = {(len(held[each]) - length, len(texts[each]) - length) for each, length in kept.items()}
        if len(changes) > 1 or not all(kept.values()):
            return None
        if list(texts) != list(held):
            places = {sequence: row for row, sequence in enumerate(held)}
            batch.keep([places[sequence] for sequence in texts])
        ((surplus, _),) = changes
        if not surplus or batch.cut(surplus):
            return batch, list(kept.values())
        sequence, *others = texts
        # The prompt's last token is left out, since its logits may be asked for again.
        start = sequence.prompt.tokens[:-1]
        if others or not 0 < len(start) <= kept[sequence]:
            return None
        if sequence not in self._after_prompt:
            (batch := self.new_batch([sequence])).run([start], 1)
            self._after_prompt[sequence] = batch
        return self._after_prompt[sequence].copy(), [len(start)]


def context_length(setting: Callable[[str], Any]) -> int | None:
    """How many positions a model has, given a way to read its configuration. None if it states no limit."""
    length = setting("max_position_embeddings")
    if not isinstance(length, int) or length <= 0:
        return None
    scaling = setting("rope_parameters") or setting("rope_scaling")
    if isinstance(scaling, Mapping) and isinstance(factor := scaling.get("factor"), int | float):
        # Some configurations stretch the positions and leave the stated length as it was in training.
        return max(length, int(factor * scaling.get("original_max_position_embeddings", length)))
    return length
