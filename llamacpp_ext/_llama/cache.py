"""Runs a model on tokens in llama-cpp-python's own context, reusing what its cache already holds.

`llm.input_ids[: llm.n_tokens]` always describes the cache, as llama-cpp-python expects, so its own calls and ours can
follow or interrupt each other.

Not every cache can be cut back: a recurrent state has no past, and a sliding window may have dropped it. Such a cache
returns to a checkpoint, a saved copy of just those parts, or else starts again.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from .._errors import BackendError
from .._generation.model import Logits, shared_length
from .host import check_open, llama_cpp, require

_PARTIAL_STATE = llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY


class _Checkpoint(NamedTuple):
    length: int
    state: ctypes.Array[ctypes.c_uint8]


class CacheKind(NamedTuple):
    can_cut: bool
    window: int

    @classmethod
    def of(cls, llm: Any) -> CacheKind:
        window = llama_cpp.llama_model_n_swa(llm.model)
        is_recurrent = llama_cpp.llama_model_is_recurrent(llm.model) or llama_cpp.llama_model_is_hybrid(llm.model)
        return cls(not is_recurrent and (not window or llm.context_params.swa_full), window)

    def has_window(self, memory: Any, slot: int, length: int) -> bool:
        """Whether a slot still holds all that the token after its first `length` attends to."""
        return not self.window or bool(llama_cpp.llama_memory_seq_pos_min(memory, slot) <= max(length - self.window, 0))

    def usable(self, memory: Any, slot: int, held: list[int], text: list[int]) -> int:
        """How many tokens of `text` can be had from a slot that holds `held`."""
        shared = shared_length(held, text)
        return shared if shared == len(held) or (self.can_cut and self.has_window(memory, slot, shared)) else 0


def logits_at(context: Any, positions: Sequence[int | None], width: int) -> Logits:
    """A copy of the last batch's rows. A row for None is left unwritten."""
    rows = np.empty((len(positions), width), np.float32)
    address, size = rows.ctypes.data, rows.itemsize * width
    for row, position in enumerate(positions):
        if position is None:
            continue
        if not (pointer := llama_cpp.llama_get_logits_ith(context, position)):
            raise BackendError("The model gives no logits. Is it an embedding model?")
        ctypes.memmove(address + row * size, pointer, size)
    return rows


class Cache:
    def __init__(self, llm: Any) -> None:
        require(llm, "_ctx", "_batch")
        self._llm = llm
        self.kind = CacheKind.of(llm)
        self._checkpoint: _Checkpoint | None = None
        self._left: list[int] = []
        """What the last pass left in the cache. If it holds anything else, another call has used the model."""

    @property
    def tokens(self) -> list[int]:
        tokens: list[int] = self._llm.input_ids[: self._llm.n_tokens].tolist()
        return tokens

    @property
    def is_disturbed(self) -> bool:
        return self.tokens != self._left

    def logits(
        self,
        tokens: list[int],
        count: int,
        unread: Set[int] = frozenset(),
        *,
        checkpoint_at: int | None = None,
        pinned: int = 0,
    ) -> Logits:
        """The logits after each of the last `count` of `tokens`, which the cache then holds.

        The first `pinned` tokens stand for images, so they cannot be evaluated again.
        """
        llm = self._llm
        check_open(llm)
        held, wanted_from = self.tokens, len(tokens) - count
        if held != self._left:
            self._checkpoint = None
        shared, rows = shared_length(held, tokens), []
        if shared == len(held) == wanted_from + 1 and not getattr(llm, "_requires_eval", True):
            rows.append(self._rows([-1]))
        elif self._cut(min(shared, wanted_from)) < pinned:
            raise BackendError("The model's cache has gone back past this prompt's images, so its images are lost.")
        if (
            not self.kind.can_cut
            and not self._checkpoint
            and checkpoint_at is not None
            and llm.n_tokens <= checkpoint_at
        ):
            rows += self._evaluate(tokens[:checkpoint_at], wanted_from)
            self._save()
        rows += self._evaluate(tokens, wanted_from, unread)
        self._left = tokens
        return rows[0] if len(rows) == 1 else np.concatenate(rows)

    def _evaluate(self, tokens: list[int], wanted_from: int, unread: Set[int] = frozenset()) -> list[Logits]:
        """Appends the rest of `tokens`. `Llama.eval` gives either the last row of logits or all of them."""
        llm, rows = self._llm, []
        keeps_scores = getattr(llm, "_logits_all", False)
        for start in range(llm.n_tokens, len(tokens), llm.n_batch):
            batch = tokens[start : start + llm.n_batch]
            wanted = [None if start + at in unread else at for at in range(max(wanted_from - start, 0), len(batch))]
            llm._requires_eval = True
            llm._batch.set_batch(batch=batch, n_past=start, logits_all=keeps_scores)
            for position in wanted:
                if position is not None:
                    llm._batch.batch.logits[position] = True
            if status := llama_cpp.llama_decode(llm.ctx, llm._batch.batch):
                raise BackendError(f"llama.cpp could not run the model: llama_decode returned {status}.")
            llm.input_ids[start : start + len(batch)] = batch
            # A model with a draft model keeps all logits too, in an array that may be too short.
            for position, scores in enumerate(llm.scores[start : start + len(batch)] if keeps_scores else ()):
                scores[:] = self._rows([position])
            llm.n_tokens, llm._requires_eval = start + len(batch), False
            rows.append(self._rows(wanted))
        return rows

    def _cut(self, length: int) -> int:
        """Keeps as many tokens as it can, up to `length`, and says how many."""
        llm, saved = self._llm, self._checkpoint
        memory = llama_cpp.llama_get_memory(llm.ctx)
        llm._requires_eval = True
        if saved is not None and saved.length > length:
            saved = self._checkpoint = None
        has_window = length == llm.n_tokens or self.kind.has_window(memory, 0, length)
        if not (has_window and llama_cpp.llama_memory_seq_rm(memory, 0, length, -1)):
            length = saved.length if saved is not None and self._restore(saved) else 0
            llama_cpp.llama_memory_seq_rm(memory, 0, length, -1)
        llm.n_tokens = length
        return length

    def _save(self) -> None:
        context = self._llm.ctx
        state = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size_ext(context, 0, _PARTIAL_STATE))()
        if llama_cpp.llama_state_seq_get_data_ext(context, state, len(state), 0, _PARTIAL_STATE):
            self._checkpoint = _Checkpoint(self._llm.n_tokens, state)

    def _restore(self, saved: _Checkpoint) -> bool:
        context, state = self._llm.ctx, saved.state
        return bool(llama_cpp.llama_state_seq_set_data_ext(context, state, len(state), 0, _PARTIAL_STATE))

    def _rows(self, positions: Sequence[int | None]) -> Logits:
        return logits_at(self._llm.ctx, positions, self._llm.n_vocab())
