"""Writes a set of characters as the expression for all the ways in which a JSON string may spell them."""

from __future__ import annotations

import json
from collections import defaultdict
from functools import lru_cache

from .builder import Builder
from .nodes import EMPTY, MAX_CODE_POINT, Node, Spelling
from .ranges import EVERYTHING, Ranges, clip, contains, inverted, merged, of_characters, text_ranges, without

MUST_ESCAPE: Ranges = ((0, 0x1F), (0x22, 0x22), (0x5C, 0x5C))
_RAW = inverted(MUST_ESCAPE)
_NOT_PRINTABLE_ASCII: Ranges = ((0, 0x1F), (0x7F, MAX_CODE_POINT))
_SHORT_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t"}


class Speller:
    def __init__(self, builder: Builder, spelling: Spelling) -> None:
        self.builder = builder
        self.spelling = spelling
        self._spelled: dict[Ranges, Node] = {}

    def characters(self, ranges: Ranges) -> Node:
        """Any one of the characters."""
        if ranges not in self._spelled:
            self._spelled[ranges] = self._spell(text_ranges(ranges))
        return self._spelled[ranges]

    def text(self, text: str) -> Node:
        if self.spelling is Spelling.TEXT:
            return self.builder.literal(text)
        if self.spelling is Spelling.JSON_CANONICAL:
            return self.builder.literal(json.dumps(text, ensure_ascii=False)[1:-1])
        return self.builder.sequence(*(self.characters(((code, code),)) for code in map(ord, text)))

    def _spell(self, ranges: Ranges) -> Node:
        builder = self.builder
        if self.spelling is Spelling.TEXT:
            return builder.char_set(ranges)
        short = {ord(character): ord(letter) for character, letter in _SHORT_ESCAPES.items()}
        if self.spelling is not Spelling.JSON_ANY:
            del short[ord("/")]
        numbered = ranges
        if self.spelling is Spelling.JSON_PLAIN:
            numbered = clip(ranges, _NOT_PRINTABLE_ASCII)
        elif self.spelling is Spelling.JSON_CANONICAL:
            numbered = without(clip(ranges, ((0, 0x1F),)), of_characters(_SHORT_ESCAPES))
        letters = builder.char_set((letter, letter) for code, letter in short.items() if contains(ranges, code))
        units = builder.alternation(self._hex(clip(numbered, ((0, 0xFFFF),)), 4), *self._surrogate_pairs(numbered))
        escaped = builder.alternation(letters, builder.sequence(builder.literal("u"), units))
        escape = builder.sequence(builder.literal("\\"), escaped)
        if len(clip(ranges, MUST_ESCAPE)) > 1 or len(numbered) > 1:
            escape = builder.rule("escape", escape)
        spelled = builder.alternation(builder.char_set(clip(ranges, _RAW)), escape)
        if ranges == text_ranges(EVERYTHING):
            return builder.rule("key-char" if self.spelling is Spelling.JSON_CANONICAL else "char", spelled)
        return spelled

    def _surrogate_pairs(self, ranges: Ranges) -> list[Node]:
        offsets = tuple((low - 0x10000, high - 0x10000) for low, high in clip(ranges, ((0x10000, MAX_CODE_POINT),)))
        return [
            self.builder.sequence(
                self._hex(tuple((0xD800 + high, 0xD800 + high) for high in highs), 4),
                self.builder.literal("\\u"),
                self._hex(tuple((0xDC00 + first, 0xDC00 + last) for first, last in lows), 4),
            )
            for lows, highs in _split(offsets, 0x400)
        ]

    def _hex(self, ranges: Ranges, digits: int) -> Node:
        """The numbers in `ranges`, each in exactly so many hexadecimal digits."""
        builder = self.builder
        if not digits:
            return EMPTY
        if ranges == ((0, 16**digits - 1),):
            return builder.repeat(self._digit(tuple(range(16))), digits, digits)
        options = _split(ranges, 16 ** (digits - 1))
        return builder.alternation(
            *(builder.sequence(self._digit(at), self._hex(rest, digits - 1)) for rest, at in options)
        )

    def _digit(self, values: tuple[int, ...]) -> Node:
        text = "".join(f"{value:x}" for value in values)
        if self.spelling is not Spelling.JSON_CANONICAL:
            text += text.upper()
        digit = self.builder.char_set((code, code) for code in map(ord, text))
        return self.builder.rule("hex", digit) if len(values) == 16 and "A" in text else digit


@lru_cache(maxsize=1024)
def _split(ranges: Ranges, base: int) -> tuple[tuple[Ranges, tuple[int, ...]], ...]:
    """Splits each number into a quotient and a remainder by `base`, and groups quotients with the same remainders."""
    remainders: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for low, high in ranges:
        for quotient in range(low // base, high // base + 1):
            remainders[quotient].append((max(low - quotient * base, 0), min(high - quotient * base, base - 1)))
    quotients: defaultdict[Ranges, list[int]] = defaultdict(list)
    for quotient, spans in remainders.items():
        quotients[merged(spans)].append(quotient)
    return tuple((spans, tuple(found)) for spans, found in quotients.items())
