"""The part of a logits processor that needs no tensor library: from rows of tokens to packed masks."""

from __future__ import annotations

import threading
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from llamacpp_ext._engine.tables import TokenTables
from llamacpp_ext._engine.vocabulary import Vocabulary
from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.rows import Rows

History: TypeAlias = npt.NDArray[np.integer[Any]]

UNHEEDED_END_PENALTY = 1e4
"""Taken from an end token that the host would not stop at, once one that it does stop at has been given its score."""


class Masks:
    """Raises BudgetError at once if `max_tokens` is too small."""

    def __init__(self, tables: TokenTables, max_tokens: int | None, *, infer_new_calls: bool = False) -> None:
        self.tables = tables
        self.max_tokens = max_tokens
        self.vocabulary = tables._vocabulary
        self._rows = Rows(tables, max_tokens, infer_new_calls=infer_new_calls)
        self._lock = threading.Lock()
        self._mask = np.zeros(self.vocabulary._mask_words, np.int32)
        self._only_ends = np.zeros_like(self._mask)
        for token in self.vocabulary.end_tokens:
            self._only_ends.view(np.uint32)[token // 32] |= 1 << token % 32

    def fill(self, histories: History, width: int) -> tuple[npt.NDArray[np.int32], list[int]]:
        """A mask of `width` bits for each row, and the rows that are over."""
        check_width(width, self.vocabulary)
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
        return masks, over


def check_width(width: int, vocabulary: Vocabulary) -> None:
    """Models of one family pad their logits differently, so a draft model may have fewer than the vocabulary."""
    if width < len(vocabulary) and width < len(vocabulary._kinds.rstrip(b"\0")):
        raise other_tokenizer(width, len(vocabulary))


def other_tokenizer(width: int, expected: int) -> BackendError:
    return BackendError(
        f"The logits processor got {width} logits where it expected {expected}. It serves only the model that it was "
        "made for, and draft models with the same tokenizer."
    )
