"""Where the values of a text stand, and their JSON pointers. The text may be cut off anywhere."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

Kind = Literal["object", "array", "string", "number", "constant", "text", "parts"]

_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*(?:(?P<closed>")|\\?\Z)|[{}\[\],:]|[^\s{}\[\],:"]+', re.DOTALL)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Place(NamedTuple):
    """One value. Offsets count characters, and a string's include its quotes."""

    pointer: str
    kind: Kind
    """A "constant" is true, false or null. "text" is what a constraint other than JSON matched, and
    "parts" is a sequence of constraints."""
    start: int
    end: int
    member_start: int
    """Where its key begins. It equals `start` outside an object."""
    is_complete: bool
    """False if the text ends inside the value, or where a number may go on."""

    @property
    def is_scalar(self) -> bool:
        return self.kind not in ("object", "array", "parts")

    @property
    def is_json(self) -> bool:
        return self.kind not in ("text", "parts")

    def inside(self, pointer: str, offset: int) -> Place:
        """The same place in a longer text, where this one begins at `offset` and is the value at `pointer`."""
        start, end, member_start = self.start + offset, self.end + offset, self.member_start + offset
        return Place(pointer + self.pointer, self.kind, start, end, member_start, self.is_complete)


def text_places(text: str) -> list[Place]:
    return [Place("", "text", 0, len(text), 0, True)]


def json_places(text: str) -> list[Place]:
    """The values that have begun in a JSON text or a prefix of one, in order, each container before its contents."""
    places: list[Place] = []
    containers: list[int] = []
    counts: list[int] = []
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(text):
        first, start, end = token[0][0], token.start(), token.end()
        if first in ",:":
            continue
        parent = places[containers[-1]] if containers else None
        if parent is None and (places or first in "}]"):
            break
        if first in "}]":
            index, _, key = containers.pop(), counts.pop(), None
            places[index] = places[index]._replace(end=end, is_complete=True)
            continue
        if parent is None:
            pointer, member_start = "", start
        elif parent.kind == "array":
            pointer, member_start = f"{parent.pointer}/{counts[-1]}", start
            counts[-1] += 1
        elif key is None:
            key = token
            continue
        else:
            pointer, member_start, key = f"{parent.pointer}/{pointer_step(json.loads(key[0]))}", key.start(), None
        if first in "{[":
            containers.append(len(places))
            counts.append(0)
            places.append(Place(pointer, "object" if first == "{" else "array", start, len(text), member_start, False))
        elif first == '"':
            places.append(Place(pointer, "string", start, end, member_start, token["closed"] is not None))
        elif first in "tfn":
            places.append(Place(pointer, "constant", start, end, member_start, token[0] in ("true", "false", "null")))
        else:
            places.append(Place(pointer, "number", start, end, member_start, end < len(text)))
    return places


def pointer_step(key: object) -> str:
    return str(key).replace("~", "~0").replace("/", "~1")


def innermost(places: Sequence[Place], offset: int) -> Place | None:
    """The smallest value that holds the character at `offset`, or that is still open there."""
    begun = (place for place in reversed(places) if place.start <= offset)
    return next((place for place in begun if offset < place.end or not place.is_complete), None)


class TokenOffsets:
    """Relates tokens, given as their bytes, to the characters of the text that they spell."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self.starts = [0, *accumulate(len(piece.translate(None, _CONTINUATION_BYTES)) for piece in pieces)]
        """How many characters have begun before each token, and at the end."""
        self._firsts = [
            start - (b"\x80" <= piece[:1] < b"\xc0") for start, piece in zip(self.starts, pieces, strict=False)
        ]

    def token_at(self, offset: int) -> int:
        """The token in which the character at `offset` begins. Past the text, the number of tokens."""
        return bisect_right(self.starts, offset) - 1

    def tokens_of(self, start: int, end: int) -> range:
        """The tokens that hold any byte of the characters from `start` to `end`."""
        return range(self.token_at(start), bisect_left(self._firsts, end))
