"""The part of a logits processor that needs no tensor library: from rows of tokens to packed masks."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from llamacpp_ext._engine.matcher import Matcher
from llamacpp_ext._engine.tables import TokenTables
from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.rows import Rows

History: TypeAlias = npt.NDArray[np.integer[Any]]
RowLogits: TypeAlias = Callable[[int], npt.NDArray[np.float32]]

UNHEEDED_END_PENALTY = 1e4
"""Taken from an end token that the host would not stop at, once one that it does stop at has been given its score."""


class Masks:
    """Raises BudgetError at once if `max_tokens` is too small. `observe` keeps what `was_steered` needs."""

    def __init__(
        self, tables: TokenTables, max_tokens: int | None, *, observe: bool = False, infer_new_calls: bool = False
    ) -> None:
        self.tables = tables
        self.max_tokens = max_tokens
        self.vocabulary = tables._vocabulary
        self._rows = Rows(tables, max_tokens, infer_new_calls=infer_new_calls)
        self._lock = threading.Lock()
        self._steered: set[tuple[bytes, bytes]] | None = set() if observe else None
        # Models of one family pad their logits differently, so a draft model may have fewer than the vocabulary.
        self._least_width = len(self.vocabulary._kinds.rstrip(b"\0"))
        self._mask = np.zeros(self.vocabulary._mask_words, np.int32)
        self._only_ends = np.zeros_like(self._mask)
        for token in self.vocabulary.end_tokens:
            self._only_ends.view(np.uint32)[token // 32] |= 1 << token % 32

    def fill(self, histories: History, width: int, logits: RowLogits) -> tuple[npt.NDArray[np.int32], list[int]]:
        """A mask of `width` bits for each row, and the rows that are over. `logits` is asked only near the budget."""
        if width < self._least_width:
            raise other_tokenizer(width, len(self.vocabulary))
        masks = np.zeros((len(histories), max((width + 31) // 32, self._mask.size)), np.int32)
        over = []
        with self._lock:
            for row, history in enumerate(histories):
                matcher = self._rows.matcher_for(history, batch_size=len(histories))
                if matcher is None:
                    masks[row, : self._mask.size] = self._only_ends
                    over.append(row)
                    continue
                matcher.fill_mask(self._mask)
                masks[row, : self._mask.size] = self._mask
                if self._steered is not None and matcher._budget_binds():
                    _observe(self._steered, matcher, history, logits(row))
        return masks, over

    def forced_after(self, history: History) -> list[int]:
        """The tokens that need no model to choose them. The last is an end token if nothing else can follow them."""
        with self._lock:
            matcher = self._rows.matcher_for(history)
            if matcher is None:
                return []
            forced = matcher.forced_tokens()
            extended = np.concatenate([history, np.array(forced, history.dtype)])
            for length in range(len(history) + 1, len(extended) + 1):
                matcher = self._rows.matcher_for(extended[:length])
            if matcher is not None and matcher.is_complete and not matcher._budget_binds():
                matcher.fill_mask(self._mask)
                if np.array_equal(self._mask, self._only_ends):
                    forced.append(self.vocabulary.end_tokens[0])
            return forced

    def was_steered(self, prompt: Sequence[int], tokens: Sequence[int]) -> bool:
        """Whether the budget removed the model's best token anywhere along this output."""
        prompt_bytes, token_bytes = _packed(prompt), _packed(tokens)
        # A host may show a processor only the end of the prompt.
        return any(prompt_bytes.endswith(seen) and token_bytes.startswith(made) for seen, made in self._steered or ())


def _observe(
    steered: set[tuple[bytes, bytes]], matcher: Matcher, history: History, logits: npt.NDArray[np.float32]
) -> None:
    """The last verdict on a position stands, since a draft's logits come before those of the model itself."""
    probe = matcher.fork()
    probe._observe(logits)
    prompt_length = len(history) - matcher._token_count
    position = (_packed(history[:prompt_length]), _packed(history[prompt_length:]))
    if probe._was_steered:
        steered.add(position)
    else:
        steered.discard(position)


def _packed(tokens: npt.ArrayLike) -> bytes:
    return np.asarray(tokens, np.int32).tobytes()


def other_tokenizer(width: int, expected: int) -> BackendError:
    return BackendError(
        f"The logits processor got {width} logits where it expected {expected}. It serves only the model that it was "
        "made for, and draft models with the same tokenizer."
    )


def no_token_left(settings: str) -> BackendError:
    return BackendError(
        f"No token is left: each one that the constraint allows has been ruled out by {settings}, or the model's "
        "logits are NaN. Remove that setting, and put any minimum length in the constraint."
    )
