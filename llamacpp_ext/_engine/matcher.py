"""The matcher, which follows one sequence token by token and gives the mask for each step."""

from __future__ import annotations

import codecs
import operator
import weakref
from typing import Any

import numpy as np
import numpy.typing as npt

from .. import _native_core
from .._errors import BudgetError, LimitError, TokenError
from .._native_core import ffi, lib
from .forced import tokenize_forced
from .native_tables import NativeTables
from .status import check, error_for
from .vocabulary import Vocabulary

_LONGEST_FORCED_TEXT = 1024
_WORTH_TRYING = (lib.LX_OK, lib.LX_NEEDS_OPTIONS)

if not lib.lx_python_add_stepper():
    raise ImportError("The C core of llamacpp-ext could not be set up.")


class Matcher(_native_core.Stepper):
    """Made by `TokenTables.matcher`. One thread uses it at a time."""

    # `fill_mask` and `advance` are in native/python/stepper.c.

    __slots__ = ("__weakref__", "_max_tokens", "_pointer", "_tables", "_vocabulary")

    def __init__(self, pointer: Any, tables: NativeTables, vocabulary: Vocabulary, max_tokens: int | None) -> None:
        self._pointer = ffi.gc(pointer, lib.lx_matcher_free)
        self._attach(_address(pointer))
        self._tables = tables
        self._vocabulary = vocabulary
        self._max_tokens = max_tokens

    def rollback(self, count: int) -> None:
        """Take back the last `count` tokens."""
        count = operator.index(count)
        if not 0 <= count <= self._token_count:
            raise ValueError(f"Cannot roll back {count} tokens: the matcher has advanced by {self._token_count}.")
        self._call(lib.lx_matcher_rollback, count)

    def fork(self) -> Matcher:
        """An independent copy, with the same history and the same budget left."""
        made = ffi.new("lx_matcher **")
        check(lib.lx_matcher_fork(self._pointer, made))
        return Matcher(made[0], self._tables, self._vocabulary, self._max_tokens)

    def forced_tokens(self) -> list[int]:
        """The tokens that must come next, up to where the model could choose a longer one. Never an end token."""
        text, size = ffi.new("uint8_t[]", _LONGEST_FORCED_TEXT), ffi.new("size_t *")
        self._call(lib.lx_matcher_forced_text, text, _LONGEST_FORCED_TEXT, size)
        if not size[0]:
            return []
        forced = ffi.buffer(text, size[0])[:]
        tokens = tokenize_forced(self._vocabulary, self._last_tokens(4), forced)
        size[0] = len(tokens)
        self._call(lib.lx_matcher_trim_forced, forced, len(forced), tokens, size)
        return tokens[: size[0]]

    @property
    def is_complete(self) -> bool:
        """Whether the text so far satisfies the constraint, so that an end token is allowed."""
        return bool(lib.lx_matcher_is_complete(self._pointer))

    @property
    def text(self) -> str:
        """The accepted bytes as text. A character that is only partly there is left out until it is whole."""
        return codecs.utf_8_decode(self._bytes, "replace", False)[0]

    def __copy__(self) -> Matcher:
        return self.fork()

    def __deepcopy__(self, memo: object) -> Matcher:
        return self.fork()

    @property
    def _bytes(self) -> bytes:
        text = ffi.new("uint8_t[]", lib.lx_matcher_text(self._pointer, ffi.NULL, 0))
        size = lib.lx_matcher_text(self._pointer, text, len(text))
        return bytes(ffi.buffer(text)[:size])

    @property
    def _token_count(self) -> int:
        return int(lib.lx_matcher_tokens(self._pointer, ffi.NULL, 0))

    @property
    def _tokens(self) -> list[int]:
        """All the tokens so far, the end token included."""
        return self._last_tokens(self._token_count)

    def _last_tokens(self, limit: int) -> list[int]:
        tokens = ffi.new("int32_t[]", limit)
        return list(ffi.unpack(tokens, min(limit, lib.lx_matcher_tokens(self._pointer, tokens, limit))))

    @property
    def _has_ended(self) -> bool:
        return bool(lib.lx_matcher_has_ended(self._pointer))

    @property
    def _was_steered(self) -> bool:
        """Whether the budget ever removed the model's best token, among the logits that the matcher was shown."""
        return bool(lib.lx_matcher_was_steered(self._pointer))

    @property
    def _wishes(self) -> dict[int, int]:
        """Those tokens, by how many tokens came before them."""
        positions = range(self._token_count + 1) if self._was_steered else ()
        return {at: wish for at in positions if (wish := lib.lx_matcher_wish(self._pointer, at)) >= 0}

    def _budget_binds(self) -> bool:
        """Whether the budget removes any token now. Only then does `_observe` need the logits."""
        binds = ffi.new("bool *")
        self._call(lib.lx_matcher_budget_binds, binds)
        return bool(binds[0])

    def _observe(self, logits: npt.NDArray[np.float32]) -> None:
        """Show the matcher this step's unmasked logits, for `_was_steered`."""
        self._call(lib.lx_matcher_observe, *_strided(logits))

    def _mask_logits(self, logits: npt.NDArray[np.float32]) -> None:
        """Observe one row of logits, of any stride and width, and set the forbidden ones to -inf in place."""
        self._call(lib.lx_matcher_mask_logits, *_strided(logits))

    def _raise_sampler_failure(self) -> None:
        """If this matcher's native sampler failed, and so ended the output, raise that failure."""
        self._check(lib.lx_matcher_failure(self._pointer))

    def _call(self, function: Any, *arguments: Any) -> None:
        self._check(self._tables.call(function, self._pointer, *arguments))

    def _check(self, status: int) -> None:
        if status == lib.LX_OVER_BUDGET:
            raise BudgetError(
                f"max_tokens={self._max_tokens} ran out before the text was complete. A dynamic constraint cannot "
                f"plan ahead, and values that must differ can outgrow their plan. Raise max_tokens. "
                f"The text so far: {self.text!r}",
                self.text,
            )
        if status:
            error = error_for(status)
            if isinstance(error, LimitError) and self.text:
                error = LimitError(
                    f"{error}. It struck after {self.text[-60:]!r}; the whole text is in .text.", self.text
                )
            raise error

    def _advance(self, token: int, status: int) -> None:
        """The slow path of `advance`: fetches a dynamic part's options and tries again, or explains the refusal."""
        token, size = operator.index(token), len(self._vocabulary)
        if not 0 <= token < size:
            raise TokenError(f"Token {token} is outside the vocabulary of {size} tokens.")
        if status in _WORTH_TRYING:
            status = self._tables.call(lib.lx_matcher_advance, self._pointer, token)
        if status != lib.LX_TOKEN_REFUSED:
            return self._check(status)
        name = "an end token" if token in self._vocabulary.end_tokens else repr(self._vocabulary._spelling(token))
        place = "the end token" if self._has_ended else repr(self.text[-60:])
        budget = "" if self._max_tokens is None else f", with {self._max_tokens - self._token_count} tokens left"
        raise TokenError(f"Token {token} ({name}) is not allowed after {place}{budget}.")

    def _fill_mask(self, out: Any, status: int) -> None:
        """The slow path of `fill_mask`: checks and remembers a new array, or handles the fast path's `status`."""
        if status not in _WORTH_TRYING:
            self._check(status)
        array = out if isinstance(out, np.ndarray) or not hasattr(out, "__dlpack__") else np.from_dlpack(out)
        words = self._vocabulary._mask_words
        if not isinstance(array, np.ndarray) or array.dtype not in _MASK_TYPES:
            found = getattr(array, "dtype", type(array).__name__)
            raise TypeError(f"The mask must be a numpy array of int32, not {found}.")
        if array.ndim == 0 or array.shape[-1] != array.size or array.size < words:
            raise ValueError(f"The mask must be one row of at least {words} int32 words, not of shape {array.shape}.")
        if not array.flags.carray:
            raise ValueError("The mask must be contiguous, aligned and writable.")
        memory = ffi.from_buffer(_WORDS, array)
        if array is out:
            # numpy never moves the memory of an array that has a weak reference.
            pin = weakref.ref(array.base if isinstance(array.base, np.ndarray) else array)
            self._bind_mask(array, (pin, memory), _address(memory), len(memory))
        self._call(lib.lx_matcher_fill_mask, memory, len(memory))


def _address(pointer: Any) -> int:
    return int(ffi.cast(_ADDRESS, pointer))


_ADDRESS = ffi.typeof("uintptr_t")
_MASK_TYPES = (np.dtype(np.int32), np.dtype(np.uint32))
_WORDS = ffi.typeof("uint32_t[]")


def apply_mask(logits: npt.NDArray[np.float32], mask: npt.NDArray[np.int32], *, portable: bool = False) -> None:
    """Set to -inf, in place, each logit of one row whose bit is clear or lies past the mask."""
    lib.lx_apply_mask(*_strided(logits), ffi.from_buffer(_WORDS, mask), mask.size, portable)


def _strided(logits: npt.NDArray[np.float32]) -> tuple[Any, int, int]:
    if logits.dtype != np.float32 or logits.ndim != 1 or logits.strides[0] <= 0 or not logits.flags.behaved:
        raise ValueError("The logits must be one writable row of float32.")
    return ffi.cast("float *", logits.__array_interface__["data"][0]), logits.size, logits.strides[0] // 4
