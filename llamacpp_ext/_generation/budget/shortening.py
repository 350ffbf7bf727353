"""Shortens a JSON text to a size, and takes from it what matters least.

Whitespace goes first. The rest is done with *levers*, each of which keeps more of the text at a higher level. They are
pulled down to 0 one after another until the text fits. Then they are raised again as far as there is room, the last
one first. In order, they are:

1. Prose. Long strings share one limit on their length, and are used up before a much shorter one is touched.
2. The last items of arrays, the longest array first.
3. Each other string, the longest first.
4. Optional members and an array's only item, the last first.

Only the constraint knows what may be cut or left out, so each change is tried on it.
"""

from __future__ import annotations

import json
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ..._constraint import Constraint
from ..._places import Place

# In characters. A string of this length counts as long beside any other.
_LONG = 100
_PROSE_BYTES = 48
_PROSE_SPACES = 3
# An array with fewer items is better than one whose items are stubs.
_SHORTEST_PROSE_IN_AN_ITEM = 30

_STRING_OR_SPACE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*(?:"|\\?\Z))|\s+', re.DOTALL)
_GAP = "\ud800"
"""Stands for what is left out until its comma is gone too. No text that matches holds a lone surrogate."""

Edits = dict[Place, str]


class _Lever(NamedTuple):
    edits_at: Callable[[int], Edits]
    top: int
    """The level at which it changes nothing."""


def can_be_edited(constraint: Constraint[Any]) -> bool:
    """Whether other JSON texts can be tried on it. The callback of a dynamic part must see only what was written."""
    return constraint._holds_json and not (constraint._program.names_token_ids or constraint._program.callbacks)


def is_prose(value: str) -> bool:
    return value.count(" ") >= _PROSE_SPACES or len(value.encode()) >= _PROSE_BYTES


def is_long_beside(length: int, longest: int) -> bool:
    return length >= min(longest / 2, _LONG)


class Shortener:
    """`text` matches `constraint`, or begins a match. Only its complete values are cut."""

    def __init__(self, constraint: Constraint[Any], text: str) -> None:
        self._is_viable = constraint._scanner.is_viable
        self.compact = self._without_whitespace(text, constraint._places(text))
        places = [place for place in constraint._places(self.compact) if place.is_json]
        self._strings: dict[Place, str] = {
            place: json.loads(self.compact[place.start : place.end])
            for place in places
            if place.kind == "string" and place.is_complete
        }
        self._children: defaultdict[Place, list[Place]] = defaultdict(list)
        self._in_items: set[Place] = set()
        around: list[Place] = []
        for place in places:
            while around and around[-1].end <= place.start:
                around.pop()
            if around and around[-1].is_complete:
                self._children[around[-1]].append(place)
            if around and (around[-1].kind == "array" or around[-1] in self._in_items):
                self._in_items.add(place)
            around.append(place)
        self._shortest: dict[Place, int] = {}

    def shortened(self, fits: Callable[[str], bool], *, gently: bool = False) -> str:
        """The most that `fits`, or else the least. `gently` cuts only prose and arrays."""
        pulled: list[_Lever] = []
        edits: list[Edits] = []
        levers = self._levers(gently)
        while not fits(text := self._edited(*edits)):
            if (lever := next(levers, None)) is None:
                return text
            pulled.append(lever)
            edits.append(lever.edits_at(0))
        for at, lever in reversed(list(enumerate(pulled))):
            low, high = 0, lever.top
            while low < high:
                level = (low + high + 1) // 2
                tried = lever.edits_at(level)
                if fits(self._edited(*edits[:at], tried, *edits[at + 1 :])):
                    low, edits[at] = level, tried
                else:
                    high = level - 1
        return self._edited(*edits)

    def _without_whitespace(self, text: str, places: list[Place]) -> str:
        """A style with fixed spaces keeps them."""
        parts, done = list[str](), 0
        for place in places:
            if place.is_json and place.start >= done:
                before = text[done : place.start]
                parts += (before, _STRING_OR_SPACE.sub(r"\1", text[place.start : place.end]))
                done = place.end
        compact = "".join(parts) + text[done:]
        options = [compact.lstrip(), compact] if places and places[0].is_json else [compact]
        return next((option for option in options if option == text or self._is_viable(option)), text)

    def _levers(self, gently: bool) -> Iterator[_Lever]:
        longest_first = sorted(self._strings, key=lambda place: -len(self._strings[place]))
        prose = [place for place in longest_first if is_prose(self._strings[place])]
        while prose:
            longest = len(self._strings[prose[0]])
            group = [place for place in prose if is_long_beside(len(self._strings[place]), longest)]
            prose = prose[len(group) :]
            yield _Lever(partial(self._cuts, group, _SHORTEST_PROSE_IN_AN_ITEM), longest)
        items = self._spare_items()
        yield _Lever(lambda kept: dict.fromkeys(items[kept:], _GAP), len(items))
        if gently:
            return
        gone = {each for item in items for each in self._with_descendants(item)}
        for place in longest_first:
            if place not in gone:
                yield _Lever(partial(self._cuts, [place], 0), len(self._strings[place]))
        left_out = dict.fromkeys(items, _GAP)
        parts = (part for children in self._children.values() for part in children if part not in gone)
        for part in sorted(parts, key=lambda place: -place.start):
            if self._is_viable(self._edited(left_out, {part: _GAP})):
                left_out[part] = _GAP
                yield _Lever(partial(_kept_or_not, part), 1)

    def _spare_items(self) -> list[Place]:
        """The items that may go, other than an array's first, by how far into their arrays they end."""
        reach: dict[Place, int] = {}
        for array, items in self._children.items():
            if array.kind == "array":
                fewest = bisect_left(range(len(items)), True, 1, key=partial(self._may_end_after, items))
                reach.update((item, item.end - array.start) for item in items[fewest:])
        return sorted(reach, key=reach.__getitem__)

    def _may_end_after(self, items: list[Place], count: int) -> bool:
        return self._is_viable(self._edited(dict.fromkeys(items[count:], _GAP)))

    def _with_descendants(self, place: Place) -> list[Place]:
        found = [place]
        for each in found:
            found += self._children.get(each, ())
        return found

    def _cuts(self, strings: list[Place], least_in_an_item: int, limit: int) -> Edits:
        edits = {}
        for place in strings:
            value, own_limit = self._strings[place], max(limit, least_in_an_item * (place in self._in_items))
            if own_limit < len(value):
                shortest = self._shortest_length(place)
                kept = max(_whole_words(value, own_limit), value[:shortest], key=len)
                if kept != value and self._may_be(place, kept):
                    edits[place] = _written(kept)
        return edits

    def _shortest_length(self, place: Place) -> int:
        if place not in self._shortest:
            value = self._strings[place]

            def is_allowed(length: int) -> bool:
                return self._may_be(place, value[:length])

            self._shortest[place] = 0 if is_allowed(0) else bisect_left(range(len(value)), True, key=is_allowed)
        return self._shortest[place]

    def _may_be(self, place: Place, value: str) -> bool:
        return self._is_viable(self._edited({place: _written(value)}))

    def _edited(self, *edits: Edits) -> str:
        """Of two edits of one value the shorter wins. Those inside a value that is left out have no effect."""
        changes = sorted(
            (place.member_start if new == _GAP else place.start, len(new), place.end, new)
            for each in edits
            for place, new in each.items()
        )
        parts, done = list[str](), 0
        for start, _, end, new in changes:
            if start >= done:
                parts += (self.compact[done:start], new)
                done = end
        text = "".join(parts) + self.compact[done:]
        return re.sub(f"(?:, ?)?{_GAP}", "", re.sub(f"{_GAP}, ?", "", text)) if _GAP in text else text


def _kept_or_not(place: Place, level: int) -> Edits:
    return {} if level else {place: _GAP}


def _written(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _whole_words(value: str, limit: int) -> str:
    """At most `limit` characters, up to a space if one is near. A letter keeps its accents, or goes with them."""
    while limit and unicodedata.category(value[limit]).startswith("M"):
        limit -= 1
    start = max(limit - 20, 0)
    space = re.search(r"\s\S*\Z", value[start : limit + 1])
    return value[: limit if space is None else start + space.start()].rstrip()
