"""The part of a `Model` that both bridges share: which tokens a pass must evaluate, given what the cache holds.

A host's cache is a rectangle, so the sequences of a group each feed the same number of tokens in a pass, and one that
has more to feed waits for the next. Where caches can be joined, a new sequence is evaluated apart, from a copy of the
common prefix, and then joins the running ones. Otherwise a group starts together and takes no one in.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from llamacpp_ext._generation.model import CachedSequence, Logits, Query, shared_length

_WORTH_SHARING = 16


class Batch(Protocol):
    """A host's cache, with a row for each sequence."""

    @property
    def can_cut(self) -> bool: ...

    def run(self, rows: list[list[int]], count: int) -> Logits:
        """Appends tokens to each row, and gives its last `count` logits. Only the first rows may differ in length."""

    def cut(self, count: int) -> None:
        """Takes back each row's last `count` tokens."""

    def keep(self, rows: list[int]) -> None: ...

    def join(self, other: Any) -> bool:
        """Appends the rows of `other`. False, with nothing changed, if they do not go together."""

    def copy(self) -> Any: ...


B = TypeVar("B", bound=Batch)


class _Group(NamedTuple):
    batch: Batch
    held: dict[CachedSequence, list[int]]
    """The tokens in each row, in order."""

    def part(self, sequences: list[CachedSequence], *, copy: bool = False) -> _Group:
        batch = self.batch.copy() if copy else self.batch
        if len(sequences) < len(self.held):
            batch.keep([row for row, sequence in enumerate(self.held) if sequence in sequences])
        return _Group(batch, {sequence: self.held[sequence] for sequence in sequences})


class BatchedModel(ABC, Generic[B]):
    context_advice = ""
    drafts_pay = True
    turning_point = math.inf
    """A text that grows past this length is evaluated afresh, which must not happen to the rest of its group."""

    def __init__(self) -> None:
        self._open: set[CachedSequence] = set()
        self._groups: list[_Group] = []
        self._saved: _Group | None = None
        """A prefix that is copied for the sequences that begin with it."""

    @property
    @abstractmethod
    def joins(self) -> bool:
        """Whether a sequence can join running ones."""

    @property
    @abstractmethod
    def pads(self) -> bool:
        """Whether sequences of different lengths can start together."""

    @abstractmethod
    def new_batch(self, sequences: list[CachedSequence]) -> B: ...

    @property
    def rewindable(self) -> int:
        if not self.drafts_pay or len(self._groups) != 1:
            return 0
        batch, held = self._groups[0]
        may_turn = any(len(held[each]) <= self.turning_point < each.prompt.size + each.max_tokens for each in held)
        return int(batch.can_cut and not may_turn)

    def open(self, sequence: CachedSequence) -> bool:
        if self._open and not (self.joins or (self.pads and not self._groups)):
            return False
        self._open.add(sequence)
        return True

    def close(self, sequence: CachedSequence) -> None:
        self._open.discard(sequence)
        self._groups = [group for group in self._groups if not self._open.isdisjoint(group.held)]

    def logits(self, queries: list[Query]) -> Sequence[Logits | None]:
        texts = {query.sequence: query.sequence.prompt.tokens + query.tokens for query in queries}
        counts = {query.sequence: query.count for query in queries}
        # If a pass fails, the cache holds no known tokens.
        groups, self._groups = self._groups, []
        going, paused = self._sorted(groups, texts, counts)
        placed = {sequence for group in going for sequence in group.held}
        going += self._started([sequence for sequence in texts if sequence not in placed], texts, counts)
        answers: dict[CachedSequence, Logits] = {}
        for batch, held in going:
            rests = [texts[sequence][len(tokens) :] for sequence, tokens in held.items()]
            step = min(map(len, rests)) if any(held.values()) else None
            logits = batch.run([rest[:step] for rest in rests], max(map(counts.__getitem__, held)))
            for sequence, rest, rows in zip(held, rests, logits, strict=True):
                held[sequence] = held[sequence] + rest[:step]
                if step is None or step == len(rest):
                    answers[sequence] = rows
        self._groups = going + paused
        return [answers.get(query.sequence) for query in queries]

    def _sorted(
        self, groups: list[_Group], texts: dict[CachedSequence, list[int]], counts: dict[CachedSequence, int]
    ) -> tuple[list[_Group], list[_Group]]:
        """The groups whose rows are beginnings of `texts`, and those that are not asked for. Other rows are dropped."""
        alone = {each for each, count in counts.items() if count > 1} | {
            each
            for group in groups
            for each, tokens in group.held.items()
            if len(tokens) <= self.turning_point < len(texts.get(each, ()))
        }
        going: list[_Group] = []
        paused: list[_Group] = []
        for group in groups:
            absent = [each for each in group.held if each in self._open and each not in texts]
            kept = {
                each: min(shared_length(tokens, texts[each]), len(texts[each]) - counts[each])
                for each, tokens in group.held.items()
                if each in texts
            }
            is_alone = len(kept) == 1 and not absent
            rows = [each for each in kept if is_alone or (kept[each] == len(group.held[each]) and each not in alone)]
            if absent:
                paused.append(group.part(absent, copy=bool(rows)))
            if not rows:
                continue
            group, first = group.part(rows), rows[0]
            if surplus := len(group.held[first]) - kept[first]:
                if not (kept[first] and group.batch.can_cut):
                    continue
                group.batch.cut(surplus)
                group.held[first] = texts[first][: kept[first]]
            for other in going:
                if alone.isdisjoint([first, *other.held]) and self.joins and other.batch.join(group.batch):
                    other.held.update(group.held)
                    break
            else:
                going.append(group)
        return going, paused

    def _started(
        self, new: list[CachedSequence], texts: dict[CachedSequence, list[int]], counts: dict[CachedSequence, int]
    ) -> list[_Group]:
        if len(new) > 1 and not self.joins and self.pads and all(counts[each] == 1 for each in new):
            return [_Group(self.new_batch(new), {sequence: [] for sequence in new})]
        return [self._from_prefix(sequence, texts[sequence][: -counts[sequence]]) for sequence in new]

    def _from_prefix(self, sequence: CachedSequence, known: list[int]) -> _Group:
        """Starts from what `sequence` has in common with the others, or from its prompt if it is to go back."""
        prompt = sequence.prompt.tokens
        if sequence.goes_back:
            length = len(prompt) - 1  # The logits after the prompt may be asked for again.
        else:
            shares = [shared_length(prompt, other.prompt.tokens) for other in self._open - {sequence} if self.joins]
            length = min((share for share in shares if share >= _WORTH_SHARING), default=0)
        prefix = known[:length]
        if self._saved is not None:
            ((owner, saved),) = self._saved.held.items()
            is_enough = len(saved) + _WORTH_SHARING > len(prefix) and known[: len(saved)] == saved
            if is_enough and (owner is sequence or self.joins):
                return _Group(self._saved.batch.copy(), {sequence: saved})
        batch = self.new_batch([sequence])
        if prefix:
            batch.run([prefix], 1)
            self._saved = _Group(batch.copy(), {sequence: prefix})
        return _Group(batch, {sequence: prefix})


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
