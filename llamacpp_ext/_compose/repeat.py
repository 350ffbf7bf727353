"""One constraint several times over."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar, overload

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError
from .._grammar import constructors, nodes
from .._places import Place
from .._words import bullet
from .parts import Composition, Split, as_part, first_valid, pieces_of
from .streaming import PartsReader

T = TypeVar("T")

_ITEM, _SEPARATOR = range(2)


@overload
def repeat(
    part: Constraint[T], *, min: int = ..., max: int | None = ..., separator: Constraint[Any] | str = ...
) -> Constraint[list[T]]: ...
@overload
def repeat(
    part: str, *, min: int = ..., max: int | None = ..., separator: Constraint[Any] | str = ...
) -> Constraint[list[str]]: ...
def repeat(
    part: Constraint[Any] | str, *, min: int = 0, max: int | None = None, separator: Constraint[Any] | str = ""
) -> Constraint[list[Any]]:
    """From `min` to `max` of `part`, with `separator` between them. A str is literal text.

    The value is a list with one value for each. Where the text can be divided in several ways, earlier items take all
    that they can.
    """
    if type(min) is not int or min < 0:
        raise ConstraintError(f"repeat: min must be a whole number from 0, not {min!r:.80}.")
    if max is not None and (type(max) is not int or max < min):
        raise ConstraintError(f"repeat: max must be None or a whole number from min, {min}, not {max!r:.80}.")
    separators = [] if separator == "" else [as_part(separator, "repeat: the separator")]
    return _Repeat([as_part(part, "repeat: the part"), *separators], min, max)


@restores("repeat")
class _Repeat(Composition[list[Any]]):
    """Its parts are the item and, if there is one, the separator."""

    def __init__(self, parts: list[Constraint[Any]], low: int, high: int | None) -> None:
        self._low, self._high = low, high
        item, *separator = (part._root for part in parts)
        root = constructors.repeat(item, low, high)
        if separator and high != 0:
            more = constructors.repeat(nodes.Sequence((*separator, item)), max(low - 1, 0), high and high - 1)
            root = constructors.repeat(nodes.Sequence((item, more)), min(low, 1), 1)
        super().__init__(root, parts)

    def describe(self) -> str:
        low, high = self._low, self._high
        count = f"Exactly {low}" if low == high else f"{low} or more" if high is None else f"From {low} to {high}"
        item, *separators = (bullet("-", part.describe()) for part in self._parts)
        between = ["Between each two of them:", *separators] if separators else ["Nothing stands between them."]
        return "\n".join([f"{count} of this:", item, *between])

    def _text_for(self, value: Any) -> str:
        separator = self._scanner_of(_SEPARATOR).shortest() if self._parts[1:] else ""
        return (separator or "").join(map(self._parts[_ITEM]._text_for, value))

    def _value(self, text: str) -> list[Any]:
        readings = ([piece for index, piece in pieces_of(text, split) if index == _ITEM] for split in self._whole(text))
        return first_valid(readings, lambda pieces: list(map(self._parts[_ITEM]._value, pieces)), text)

    def _partial_reader(self) -> Callable[[str], list[Any]]:
        divide, read_last = PartsReader(self), self._parts[_ITEM]._partial_reader()
        read_earlier = cache(lambda piece: self._parts[_ITEM]._partial_reader()(piece))

        def read(text: str) -> list[Any]:
            pieces = [piece for index, piece in divide.pieces(text) if index == _ITEM] if text else []
            return [*map(read_earlier, pieces[:-1]), *map(read_last, pieces[-1:])]

        return read

    def _places(self, text: str) -> list[Place]:
        whole = next(self._whole(text), None)
        places, start, count = [Place("", "array", 0, len(text), 0, whole is not None)], 0, 0
        for index, piece in PartsReader(self).pieces(text) if whole is None else pieces_of(text, whole):
            if index == _ITEM:
                places += (place.inside(f"/{count}", start) for place in self._parts[_ITEM]._places(piece))
                count += 1
            start += len(piece)
        return places

    def _whole(self, text: str) -> Iterator[Split]:
        """The splits in which the last piece is an item too, and there are enough of them."""
        if not text and not self._low:
            yield []
        for split in self._splits(lambda: text):
            index, start = split[-1]
            is_enough = index == _ITEM and (len(split) - 1) // len(self._parts) + 1 >= self._low
            if is_enough and self._scanner_of(_ITEM).mismatch(text[start:]) is None:
                yield split

    def _splits(self, get_text: Callable[[], str]) -> Iterator[Split]:
        """As a sequence's. Once there are enough items, an offset is tried again only with fewer, and if that helps."""
        split: Split = []
        stack = [] if self._high == 0 else [(0, 0)]
        fewest: dict[tuple[int, int, int], int] = {}
        while stack:
            depth, start = stack.pop()
            before, index = divmod(depth, len(self._parts))
            place = (index, start, min(before + 1, self._low))
            if place in fewest and (self._high is None or fewest[place] <= before):
                continue
            fewest[place] = before
            split[depth:] = [(index, start)]
            yield split
            if before + 1 != self._high:
                lengths = self._scanner_of(index).matching_prefixes(get_text()[start:])
                stack += ((depth + 1, start + length) for length in lengths)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("repeat", list(self._parts), self._low, self._high)
