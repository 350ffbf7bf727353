"""Decodes several sequences together, in a context beside llama-cpp-python's own.

Each sequence has a slot, and slots share the cells of a common prefix. A slot keeps its tokens after its sequence has
ended, for the next one that begins alike. A cache that cannot be cut back shares only a whole slot, so there a spare
slot keeps the prefix. When the cells run out, the youngest sequences wait, and are evaluated again later.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from .._errors import BackendError
from .._generation.model import CachedSequence, Logits, Query, shared_length
from .cache import CacheKind
from .context import CacheFull, Context, Feed
from .host import llama_cpp

_CELLS_PER_SEQUENCE = 256
_SPARE_SLOTS = 2
# A sequence is let in when there is room for this much of each output, or for all of a shorter one.
_OUTPUT_MARGIN = 48
# Fewer tokens than this are evaluated again, which is quicker than finding them or giving them a pass of their own.
_WORTH_SHARING = 8

_clock = count(1)


@dataclass(eq=False)
class _Slot:
    id: int
    tokens: list[int] = field(default_factory=list)
    last_use: int = 0


class Pool:
    """Lives as long as its model, and so is handed the model on each call."""

    def __init__(self, llm: Any) -> None:
        self._kind = CacheKind.of(llm)
        self._context: Context | None = None
        self._slots: list[_Slot] = []
        self._seats: dict[CachedSequence, _Slot] = {}
        self._is_full = False
        self._is_in_doubt = False

    def holds(self, sequence: CachedSequence) -> bool:
        return sequence in self._seats

    def close(self, sequence: CachedSequence) -> None:
        if slot := self._seats.pop(sequence, None):
            self._is_full = False
            if not self._kind.can_cut:
                slot.last_use = 0  # It is taken before a slot that keeps a prefix.

    def logits(self, llm: Any, queries: list[Query], own: list[int]) -> list[Logits | None]:
        """`own` is what the model's own context holds. Raises MemoryError if a context cannot be allocated."""
        if self._is_in_doubt:  # Ctrl-C came between a change to the cache and the record of it.
            for slot in self._slots:
                self._cut(slot, 0)
        self._is_in_doubt = True
        texts = {query.sequence: query.sequence.prompt.tokens + query.tokens for query in queries}
        while True:
            self._seat(llm, texts)
            seated = [query for query in queries if query.sequence in self._seats]
            try:
                answers = self._evaluate(llm, seated, texts, own)
                break
            except CacheFull:
                self._make_room(llm, [query.sequence for query in seated])
        self._is_in_doubt = False
        return [answers.get(query.sequence) for query in queries]

    def _seat(self, llm: Any, texts: dict[CachedSequence, list[int]]) -> None:
        """Gives slots to the waiting sequences that there is room for, and to at least one of `texts`."""
        if texts.keys() <= self._seats.keys():
            return
        parallel = max(sequence.parallel for sequence in texts)
        slots = min(parallel + _SPARE_SLOTS, llama_cpp.llama_max_parallel_sequences())
        self._grow(llm, _cells_for(texts), slots)
        assert self._context is not None
        seated = {sequence: text for sequence, text in texts.items() if sequence in self._seats}
        for sequence in [sequence for sequence in texts if sequence not in seated]:
            seated[sequence] = texts[sequence]
            has_slot = len(seated) <= len(self._slots) - _SPARE_SLOTS
            if len(seated) > 1 and (self._is_full or not has_slot or _cells_for(seated) > self._context.cells):
                return
            if len(self._seats) >= len(self._slots) - _SPARE_SLOTS:
                del self._seats[next(paused for paused in self._seats if paused not in texts)]
            self._seats[sequence] = self._spare_slot()

    def _spare_slot(self) -> _Slot:
        taken = set(self._seats.values())
        slot = min((slot for slot in self._slots if slot not in taken), key=lambda slot: slot.last_use)
        slot.last_use = next(_clock)
        return slot

    def _grow(self, llm: Any, needed: int, slots: int) -> bool:
        """Replaces the context by a larger, empty one, if that is needed and allowed."""
        slots, had = max(slots, len(self._slots)), self._context.cells if self._context else 0
        if needed <= had and slots == len(self._slots):
            return False
        least, most = _cell_limits(llm, slots - _SPARE_SLOTS)
        cells = min(max(least, had, 2 * needed), most)
        if cells <= had and slots == len(self._slots):
            return False
        if self._context is not None:
            self._context.close()
        self._context, self._slots, self._seats, self._is_full = None, [], {}, False
        self._context = Context(llm, cells, slots)
        self._slots = [_Slot(number) for number in range(slots)]
        return True

    def _make_room(self, llm: Any, seated: list[CachedSequence]) -> None:
        assert self._context is not None
        running = {self._seats[sequence] for sequence in seated}
        if idle := [slot for slot in self._slots if slot.tokens and slot not in running]:
            self._cut(min(idle, key=lambda slot: slot.last_use), 0)
        elif not self._grow(llm, self._context.cells + 1, len(self._slots)):
            if len(seated) == 1:
                raise BackendError("llama.cpp found no room in its cache for one sequence. Pass parallel=1.")
            self._cut(self._seats.pop(seated[-1]), 0)
            self._is_full = True

    def _evaluate(
        self, llm: Any, queries: list[Query], texts: dict[CachedSequence, list[int]], own: list[int]
    ) -> dict[CachedSequence, Logits]:
        for query in queries:
            slot, known = self._seats[query.sequence], texts[query.sequence][: -query.count]
            if len(known) - (kept := self._usable(slot, known)) < _WORTH_SHARING:
                self._cut(slot, kept)
            else:
                self._borrow(llm, slot, known, own)
                others = [text for sequence, text in texts.items() if sequence is not query.sequence]
                self._evaluate_common_prefix(slot, known, others)
            slot.last_use = next(_clock)
        rows = self._feed(
            [(self._seats[each.sequence], texts[each.sequence], each.count, each.unread) for each in queries]
        )
        return dict(zip([query.sequence for query in queries], rows, strict=True))

    def _borrow(self, llm: Any, slot: _Slot, text: list[int], own: list[int]) -> None:
        """Gives `slot` the longest beginning of `text` that has been evaluated already."""
        assert self._context is not None
        length, source = max(((self._usable(each, text), each) for each in (slot, *self._slots)), key=lambda x: x[0])
        in_own = self._kind.usable(llama_cpp.llama_get_memory(llm.ctx), 0, own, text)
        if self._context.can_take_over and in_own >= max(length + _WORTH_SHARING, len(own) // 2):
            self._cut(slot, 0)
            if self._context.take_over(llm.ctx, slot.id):
                slot.tokens = own
                length, source = self._usable(slot, text), slot
            elif source is slot:
                length = 0
        if source is not slot:
            self._copy(source, slot, length)
        self._cut(slot, length)

    def _evaluate_common_prefix(self, slot: _Slot, text: list[int], others: list[list[int]]) -> None:
        if not self._kind.can_cut:
            others = others + [each.tokens for each in self._slots]
        common = max((shared_length(text, other) for other in others), default=0)
        if common - len(slot.tokens) >= _WORTH_SHARING:
            self._feed([(slot, text[:common], 0, frozenset())])
            if not self._kind.can_cut:
                self._copy(slot, self._spare_slot(), common)

    def _feed(self, jobs: list[tuple[_Slot, list[int], int, frozenset[int]]]) -> list[Logits]:
        """Extends each slot to its text, in as few batches as possible, and gives that many last rows of logits."""
        assert self._context is not None
        rows: dict[_Slot, list[Logits]] = {slot: [] for slot, *_ in jobs}
        while unfinished := [job for job in jobs if len(job[0].tokens) < len(job[1])]:
            feeds, room = [], self._context.batch_size
            for slot, text, wanted, unread in unfinished:
                start = len(slot.tokens)
                if tokens := text[start : start + room]:
                    outputs = start + len(tokens) - max(len(text) - wanted, start)
                    feeds.append(Feed(slot.id, start, tokens, max(outputs, 0), unread))
                    room -= len(tokens)
            for feed, logits in zip(feeds, self._context.decode(feeds), strict=True):
                slot = self._slots[feed.slot]
                slot.tokens = slot.tokens + feed.tokens
                rows[slot].append(logits)
        return [parts[0] if len(parts) == 1 else np.concatenate(parts) for parts in rows.values()]

    def _usable(self, slot: _Slot, text: list[int]) -> int:
        assert self._context is not None
        return self._kind.usable(self._context.memory, slot.id, slot.tokens, text)

    def _copy(self, source: _Slot, target: _Slot, length: int) -> None:
        assert self._context is not None
        self._cut(target, 0)
        llama_cpp.llama_memory_seq_cp(self._context.memory, source.id, target.id, 0, length)
        target.tokens, source.last_use = source.tokens[:length], next(_clock)

    def _cut(self, slot: _Slot, length: int) -> None:
        assert self._context is not None
        if length < len(slot.tokens) or not length:
            if not llama_cpp.llama_memory_seq_rm(self._context.memory, slot.id, length, -1):
                length = 0
                llama_cpp.llama_memory_seq_rm(self._context.memory, slot.id, 0, -1)
            slot.tokens = slot.tokens[:length]


def _cells_for(texts: dict[CachedSequence, list[int]]) -> int:
    common = shared_length(min(texts.values()), max(texts.values()))
    return common + sum(
        min(len(text) + _OUTPUT_MARGIN, len(sequence.prompt.tokens) + sequence.max_tokens) - common
        for sequence, text in texts.items()
    )


def _cell_limits(llm: Any, parallel: int) -> tuple[int, int]:
    """The least and the most cells for the pool. The most is enough for any one sequence.

    LongRoPE picks its angles by whether a context is larger than the model's original one, so both must agree in that.
    """
    own, least = llm.n_ctx(), _CELLS_PER_SEQUENCE * parallel
    key = f"{llm.metadata.get('general.architecture')}.rope.scaling.original_context_length"
    if original := int(llm.metadata.get(key, 0)):
        least = min(least, original) if own <= original else max(least, original + 1)
    return least, max(least, own)
