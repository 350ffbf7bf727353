"""Reads chosen keys from the metadata at the start of a GGUF file.

The file is mapped, so that only the pages of the metadata are ever read, and every length in it is checked against the
file's size before it is used.
"""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Container
from typing import Any

from .._errors import BackendError

_NUMBER_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_VERSIONS = (2, 3)
# A damaged length must not copy the weights into memory.
_LONGEST_STRING = 1 << 20


def read_metadata(path: str | os.PathLike[str], keys: Container[str]) -> dict[str, Any]:
    """The values of those `keys` that the file has. Strings are bytes, and arrays are lists."""
    with open(path, "rb") as file:
        if file.read(4) != b"GGUF":
            raise BackendError(f"{os.fspath(path)}: not a GGUF file: it does not begin with 'GGUF'.")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return _Reader(content, os.fspath(path)).metadata(keys)


class _Reader:
    def __init__(self, content: mmap.mmap, path: str) -> None:
        self._content = content
        self._path = path
        self._at = 4
        self._place = "the header"
        # A version is a small number, which tells the byte order.
        self._order = ">" if content[4:6] == b"\0\0" else "<"

    def metadata(self, keys: Container[str]) -> dict[str, Any]:
        version = self._number("I")
        if version not in _VERSIONS:
            raise BackendError(f"{self._path}: GGUF version {version} cannot be read, only versions 2 and 3.")
        _tensors, entries = self._numbers("Q", 2)
        values = {}
        for _ in range(entries):
            key = self._strings(1)[0].decode(errors="replace")
            self._place = repr(key[:80])
            value = self._value(wanted=key in keys)
            if key in keys:
                values[key] = value
        return values

    def _value(self, *, wanted: bool) -> Any:
        kind = self._number("I")
        if kind != _ARRAY:
            return next(iter(self._items(kind, 1, wanted=wanted)), None)
        return self._items(self._number("I"), self._number("Q"), wanted=wanted)

    def _items(self, kind: int, count: int, *, wanted: bool) -> list[Any]:
        if kind == _STRING:
            return self._strings(count, wanted=wanted)
        if kind not in _NUMBER_FORMATS:
            raise self._damaged(f"{self._place} has the unknown type {kind}")
        return self._numbers(_NUMBER_FORMATS[kind], count, wanted=wanted)

    def _number(self, code: str) -> int:
        return int(self._numbers(code, 1)[0])

    def _numbers(self, code: str, count: int, *, wanted: bool = True) -> list[Any]:
        start = self._at
        self._move_to(start + count * struct.calcsize(self._order + code))
        return list(struct.unpack_from(f"{self._order}{count}{code}", self._content, start)) if wanted else []

    def _strings(self, count: int, *, wanted: bool = True) -> list[bytes]:
        content, at, strings = self._content, self._at, []
        length_at = struct.Struct(self._order + "Q").unpack_from
        self._move_to(at + 8 * count)
        try:
            for _ in range(count):
                start = at + 8
                at = start + length_at(content, at)[0]
                if wanted and at - start < _LONGEST_STRING:
                    strings.append(content[start:at])
        except (struct.error, OverflowError):
            at = len(content) + 1
        self._move_to(at)
        if wanted and len(strings) < count:
            raise self._damaged(f"{self._place} holds a string of an impossible length")
        return strings

    def _move_to(self, offset: int) -> None:
        if offset > len(self._content):
            raise self._damaged(f"it ends, after {len(self._content)} bytes, in or just after {self._place}")
        self._at = offset

    def _damaged(self, cause: str) -> BackendError:
        return BackendError(f"{self._path}: the GGUF file is damaged or only partly downloaded: {cause}.")
