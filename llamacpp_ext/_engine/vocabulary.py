"""A model's tokens as exact bytes."""

from __future__ import annotations

import operator
import os
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from .._errors import LimitError
from .._locks import cache_lock
from .._native_core import ffi, lib
from .status import check

if TYPE_CHECKING:
    from .native_tables import NativeTables

_LONGEST_TOKEN = 4096


class Vocabulary:
    """`pieces[id]` is a token's bytes, or None for one that is not text.

    A special token is allowed only where a constraint names its spelling. End tokens and special tokens are never
    text, whatever `pieces` holds for them.
    """

    def __init__(
        self,
        pieces: Iterable[bytes | None],
        *,
        end_tokens: Iterable[int],
        special_tokens: Mapping[str, int] | None = None,
    ) -> None:
        spellings = [b"" if piece is None else piece for piece in pieces]
        if not set(map(type, spellings)) <= {bytes}:
            for token, piece in enumerate(spellings):
                if not isinstance(piece, bytes):
                    raise TypeError(f"pieces[{token}] must be bytes or None, not {type(piece).__name__}.")
        kinds = bytearray(map(bool, spellings))
        for spelling, token in (special_tokens or {}).items():
            token = _checked_id(token, len(kinds), f"special_tokens[{spelling!r}]")
            if kinds[token] == lib.LX_TOKEN_SPECIAL:
                raise ValueError(
                    f"special_tokens: token {token} is both {spellings[token].decode()!r} and {spelling!r}."
                )
            spellings[token], kinds[token] = spelling.encode(), lib.LX_TOKEN_SPECIAL
        for token in end_tokens:
            token = _checked_id(token, len(kinds), "end_tokens")
            spellings[token], kinds[token] = b"", lib.LX_TOKEN_END
        if lib.LX_TOKEN_END not in kinds:
            raise ValueError("end_tokens is empty, so no output could ever end.")
        sizes = array("I", map(len, spellings))
        if (longest := max(sizes)) > _LONGEST_TOKEN:
            raise LimitError(
                f"pieces[{sizes.index(longest)}] has {longest} bytes, above the limit of {_LONGEST_TOKEN}."
            )
        lengths = ffi.from_buffer("uint32_t[]", sizes)
        made = ffi.new("lx_vocabulary **")
        check(lib.lx_vocabulary_new(b"".join(spellings), lengths, bytes(kinds), len(kinds), made), "Vocabulary")
        self._adopt(made[0])

    @classmethod
    def from_gguf(cls, path: str | os.PathLike[str]) -> Vocabulary:
        """The vocabulary of a GGUF file, as llama.cpp would load it. Reads no weights."""
        from .gguf_vocabulary import read_vocabulary

        pieces, end_tokens, special_tokens = read_vocabulary(path)
        return cls(pieces, end_tokens=end_tokens, special_tokens=special_tokens)

    @classmethod
    def _from_native(cls, pointer: Any) -> Vocabulary:
        """Take ownership of an `lx_vocabulary *`."""
        vocabulary = cls.__new__(cls)
        vocabulary._adopt(pointer)
        return vocabulary

    def _adopt(self, pointer: Any) -> None:
        self._pointer = ffi.gc(pointer, lib.lx_vocabulary_free)
        self._size: int = lib.lx_vocabulary_size(pointer)
        self._mask_words = (self._size + 31) // 32
        self._compiled: dict[bytes, NativeTables] = {}
        self._compiled_lock = cache_lock()
        self._encode: Callable[[bytes], Sequence[int]] | None = None
        """The host's tokenizer, for forced text. Callers check its tokens, so it may return wrong ones or none."""

    @cached_property
    def pieces(self) -> tuple[bytes | None, ...]:
        text = lib.LX_TOKEN_TEXT
        return tuple(piece if kind == text else None for piece, kind in zip(self._spellings, self._kinds, strict=True))

    @cached_property
    def end_tokens(self) -> tuple[int, ...]:
        return self._tokens_of_kind(lib.LX_TOKEN_END)

    @cached_property
    def _special_tokens(self) -> dict[str, int]:
        special = self._tokens_of_kind(lib.LX_TOKEN_SPECIAL)
        return {self._spelling(token).decode(errors="replace"): token for token in special}

    def _spelling(self, token: int) -> bytes:
        """What a token adds to the text: its piece, a special token's spelling, or nothing."""
        data, offsets, _ = self._contents
        return data[offsets[token] : offsets[token + 1]]

    def _find(self, piece: bytes) -> int:
        """The text token that spells `piece`, or -1."""
        return int(lib.lx_vocabulary_find(self._pointer, piece, len(piece)))

    def _spells_like(self, other: Vocabulary) -> bool:
        """Whether each token means the same in both. They may differ in which are special."""
        return (*self._contents[:2], self.end_tokens) == (*other._contents[:2], other.end_tokens)

    @property
    def _spellings(self) -> list[bytes]:
        data, offsets, _ = self._contents
        return [data[start:end] for start, end in pairwise(offsets)]

    @property
    def _kinds(self) -> bytes:
        return self._contents[2]

    def _tokens_of_kind(self, kind: int) -> tuple[int, ...]:
        tokens = [self._kinds.find(kind)]
        while tokens[-1] >= 0:
            tokens.append(self._kinds.find(kind, tokens[-1] + 1))
        return tuple(tokens[:-1])

    @cached_property
    def _contents(self) -> tuple[bytes, Sequence[int], bytes]:
        """All spellings joined, where each begins, and each token's kind."""
        data, offsets, kinds = ffi.new("uint8_t **"), ffi.new("uint32_t **"), ffi.new("uint8_t **")
        lib.lx_vocabulary_contents(self._pointer, data, offsets, kinds)
        starts = array("I", ffi.buffer(offsets[0], 4 * (self._size + 1))[:])
        return ffi.buffer(data[0], starts[-1])[:], starts, ffi.buffer(kinds[0], self._size)[:]

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<Vocabulary of {self._size} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Vocabulary, end_tokens=self.end_tokens, special_tokens=self._special_tokens), (self.pieces,)


def _restore(pieces: Iterable[bytes | None], end_tokens: Iterable[int], special: Mapping[str, int]) -> Vocabulary:
    """Pickles written by version 0.1.0 call this."""
    return Vocabulary(pieces, end_tokens=end_tokens, special_tokens=special)


def _checked_id(token: int, size: int, place: str) -> int:
    token = operator.index(token)
    if not 0 <= token < size:
        raise ValueError(f"{place}: token {token} is outside a vocabulary of {size} tokens.")
    return token
