"""Matches text against a grammar, with the engine that makes masks but no model's vocabulary."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._errors import ConstraintError
from .._grammar.program import Program
from .._native_core import ffi, lib
from .native_tables import NativeTables
from .status import check, take_bytes


@dataclass(frozen=True)
class Mismatch:
    """Where a text stops being the beginning of any match."""

    text: str
    offset: int
    expected: frozenset[int]
    """The bytes that could have come next."""
    may_end: bool

    def __str__(self) -> str:
        line = self.text.count("\n", 0, self.offset) + 1
        column = self.offset - self.text.rfind("\n", 0, self.offset)
        rest = self.text[self.offset : self.offset + 20]
        found = repr(rest) if rest else "the end of the text"
        return f"line {line}, column {column}: expected {self._expectation()}, found {found}"

    def _expectation(self) -> str:
        runs: list[list[str]] = []
        for byte in sorted(byte for byte in self.expected if byte < 0x80):
            if runs and ord(runs[-1][-1]) == byte - 1:
                runs[-1].append(chr(byte))
            else:
                runs.append([chr(byte)])
        names = [name for run in runs for name in ([f"{run[0]!r} to {run[-1]!r}"] if len(run) > 3 else map(repr, run))]
        if any(byte >= 0x80 for byte in self.expected):
            names.append(
                "another non-ASCII character" if not self.text[self.offset :][:1].isascii() else "non-ASCII text"
            )
        if self.may_end:
            names.append("the end of the text")
        return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "nothing, since no text matches"


class Scanner:
    def __init__(self, program: Program) -> None:
        if program.names_token_ids:
            raise ConstraintError(
                "This grammar names tokens by id, so its texts depend on a vocabulary. "
                "Compile it and advance a matcher, or name the tokens by their spelling."
            )
        made = ffi.new("lx_tables **")
        check(lib.lx_tables_new_for_text(program.data, len(program.data), made))
        self._tables = NativeTables(made[0], program.callbacks)

    def mismatch(self, text: str) -> Mismatch | None:
        """None if the whole text matches."""
        data = _encode(text)
        viable, ends, bits = self._scan(data)
        if viable == len(data) and ends[viable]:
            return None
        return Mismatch(text, len(data[:viable].decode(errors="ignore")), _bytes_of(bits), bool(ends[viable]))

    def is_viable(self, text: str | bytes) -> bool:
        """Whether some text that matches begins with this one, which is not empty."""
        data = text if isinstance(text, bytes) else _encode(text)
        return self._scan(data)[0] == len(data)

    def next_bytes(self, data: bytes) -> frozenset[int] | None:
        """The bytes that may follow `data`, or None if no text that matches begins with it."""
        viable, _, bits = self._scan(data)
        return _bytes_of(bits) if viable == len(data) else None

    def matching_prefixes(self, text: str) -> list[int]:
        """The lengths of the prefixes of `text` that match, ascending."""
        data = _encode(text)
        viable, ends, _ = self._scan(data)
        lengths, characters = [], -1
        for at in range(viable + 1):
            characters += at == len(data) or data[at] & 0xC0 != 0x80
            if ends[at]:
                lengths.append(characters)
        return lengths

    def prefix_checker(self) -> Callable[[str], bool]:
        """A function that tells whether a text can be completed. Of a text that extends the last, it reads the rest."""
        return _PrefixChecker(self._tables)

    def shortest(self) -> str | None:
        """One of the shortest texts that match, or None if none does."""
        text = ffi.new("lx_buffer *")
        status = self._tables.call(lib.lx_tables_shortest, self._tables.pointer, text)
        if status == lib.LX_UNSPELLABLE:
            return None
        check(status)
        return take_bytes(text).decode(errors="replace")

    def _scan(self, data: bytes) -> tuple[int, Any, Any]:
        viable, ends, expected = ffi.new("size_t *"), ffi.new("uint8_t[]", len(data) + 1), ffi.new("uint32_t[8]")
        check(self._tables.call(lib.lx_tables_scan, self._tables.pointer, data, len(data), viable, ends, expected))
        return viable[0], ends, expected


class _PrefixChecker:
    """A matcher whose tokens are bytes."""

    _text: str
    _is_viable: bool

    def __init__(self, tables: NativeTables) -> None:
        self._tables = tables
        self._restart()

    def __call__(self, text: str) -> bool:
        if not text.startswith(self._text):
            self._restart()
        added, self._text = _encode(text[len(self._text) :]), text
        was_viable, self._is_viable = self._is_viable, False  # It stays so if a `dynamic` callback raises.
        self._is_viable = was_viable and not any(map(self._advance, added))
        return self._is_viable

    def _restart(self) -> None:
        made = ffi.new("lx_matcher **")
        self._is_viable = not self._tables.call(lib.lx_matcher_new, self._tables.pointer, -1, made)
        self._matcher = ffi.gc(made[0], lib.lx_matcher_free) if self._is_viable else None
        self._text = ""

    def _advance(self, byte: int) -> int:
        return self._tables.call(lib.lx_matcher_advance, self._matcher, byte)


def _bytes_of(bits: Any) -> frozenset[int]:
    return frozenset(byte for byte in range(256) if bits[byte // 32] >> byte % 32 & 1)


def _encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"The text must be a str, not {type(text).__name__}.")
    return text.encode(errors="surrogatepass")
