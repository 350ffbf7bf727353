"""One constraint after another, and one of several."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar, overload

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError
from .._grammar import nodes
from .._places import Place
from .._words import bullet
from .parts import Composition, Split, as_part, first_valid
from .streaming import PartsReader

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")


@overload
def sequence(first: Constraint[A], second: Constraint[B], /) -> Constraint[tuple[A, B]]: ...
@overload
def sequence(first: str, second: Constraint[B], /) -> Constraint[tuple[str, B]]: ...
@overload
def sequence(first: Constraint[A], second: str, /) -> Constraint[tuple[A, str]]: ...
@overload
def sequence(first: str, second: Constraint[B], third: str, /) -> Constraint[tuple[str, B, str]]: ...
@overload
def sequence(first: Constraint[A], second: str, third: Constraint[C], /) -> Constraint[tuple[A, str, C]]: ...
@overload
def sequence(*parts: Constraint[Any] | str) -> Constraint[tuple[Any, ...]]: ...
def sequence(*parts: Constraint[Any] | str) -> Constraint[tuple[Any, ...]]:
    """Each of `parts` in turn. A str is literal text.

    The value is a tuple with one value for each part. Where the text can be divided in several ways, earlier parts
    take all that they can.
    """
    return _Sequence(_checked(parts, "sequence"))


@overload
def any_of(first: Constraint[A], second: Constraint[B], /) -> Constraint[A | B]: ...
@overload
def any_of(first: Constraint[A], second: Constraint[B], third: Constraint[C], /) -> Constraint[A | B | C]: ...
@overload
def any_of(first: Constraint[A], second: str, /) -> Constraint[A | str]: ...
@overload
def any_of(*parts: Constraint[Any] | str) -> Constraint[Any]: ...
def any_of(*parts: Constraint[Any] | str) -> Constraint[Any]:
    """One of `parts`. A str is literal text. The value is that of the first part that takes the text."""
    checked = _checked(parts, "any_of")
    return _AnyOf([option for part in checked for option in (part._parts if type(part) is _AnyOf else (part,))])


def _checked(parts: tuple[object, ...], name: str) -> list[Constraint[Any]]:
    if not parts:
        raise ConstraintError(f"{name}: there are no parts. Pass at least one Constraint or str.")
    return [as_part(part, f"{name}: part {index}") for index, part in enumerate(parts)]


@restores("sequence")
class _Sequence(Composition[tuple[Any, ...]]):
    def __init__(self, parts: list[Constraint[Any]]) -> None:
        super().__init__(nodes.Sequence(tuple(part._root for part in parts)), parts)

    def describe(self) -> str:
        steps = (bullet(f"{number}.", part.describe()) for number, part in enumerate(self._parts, 1))
        return "\n".join(["These parts in order, with nothing between them:", *steps])

    def _text_for(self, value: Any) -> str:
        return "".join(part._text_for(each) for part, each in zip(self._parts, value, strict=True))

    def _value(self, text: str) -> tuple[Any, ...]:
        def read(pieces: list[str]) -> tuple[Any, ...]:
            return tuple(part._value(piece) for part, piece in zip(self._parts, pieces, strict=True))

        return first_valid(self._finished_pieces(text), read, text)

    def _partial_reader(self) -> Callable[[str], tuple[Any, ...]]:
        return PartsReader(self)

    def _places(self, text: str) -> list[Place]:
        finished = next(self._finished_pieces(text), None)
        places, start = [Place("", "parts", 0, len(text), 0, finished is not None)], 0
        for index, piece in PartsReader(self).pieces(text) if finished is None else enumerate(finished):
            places += (place.inside(f"/{index}", start) for place in self._parts[index]._places(piece))
            start += len(piece)
        return places

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("sequence", self._parts)


@restores("any_of")
class _AnyOf(Composition[Any]):
    def __init__(self, parts: list[Constraint[Any]]) -> None:
        parts = list(dict.fromkeys(parts))
        super().__init__(nodes.Alternation(tuple(part._root for part in parts)), parts)

    def describe(self) -> str:
        return "\n".join(["One of these:", *(bullet("-", part.describe()) for part in self._parts)])

    def _text_for(self, value: Any) -> str:
        for part in self._parts:
            with suppress(TypeError, ValueError):
                if part._scanner.mismatch(text := part._text_for(value)) is None:
                    return text
        return str(value)

    def _value(self, text: str) -> Any:
        matching = (part for index, part in enumerate(self._parts) if self._scanner_of(index).mismatch(text) is None)
        return first_valid(matching, lambda part: part._value(text), text)

    def _partial_reader(self) -> Callable[[str], Any]:
        read = PartsReader(self)
        return lambda text: next(iter(read(text)), None)

    def _places(self, text: str) -> list[Place]:
        matching = (index for index in range(len(self._parts)) if self._scanner_of(index).mismatch(text) is None)
        index = next(chain(matching, (index for index, _ in PartsReader(self).pieces(text))), None)
        return [] if index is None else self._parts[index]._places(text)

    @property
    def _leading_parts(self) -> tuple[Constraint[Any], ...]:
        return self._parts

    def _splits(self, get_text: Callable[[], str]) -> Iterator[Split]:
        """Each part in turn takes the whole text."""
        return ([(index, 0)] for index in range(len(self._parts)))

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("any_of", self._parts)
