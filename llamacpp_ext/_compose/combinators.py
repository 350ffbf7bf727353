"""One constraint after another, and one of several."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeVar, overload

from .._constraint import Constraint
from .._errors import ConstraintError
from .._grammar import nodes
from .parts import Composition, as_part, first_valid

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


class _Sequence(Composition[tuple[Any, ...]]):
    def __init__(self, parts: list[Constraint[Any]]) -> None:
        super().__init__(nodes.Sequence(tuple(part._root for part in parts)), parts)

    def _value(self, text: str) -> tuple[Any, ...]:
        def read(pieces: list[str]) -> tuple[Any, ...]:
            return tuple(part._value(piece) for part, piece in zip(self._parts, pieces, strict=True))

        return first_valid(self._divisions(text, finished=True), read, text)

    def _partial_value(self, text: str) -> tuple[Any, ...]:
        pieces = next(self._divisions(text, finished=False), [])
        return tuple(part._partial_value(piece) for part, piece in zip(self._parts, pieces, strict=False))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Sequence, (self._parts,)


class _AnyOf(Composition[Any]):
    def __init__(self, parts: list[Constraint[Any]]) -> None:
        parts = list(dict.fromkeys(parts))
        super().__init__(nodes.Alternation(tuple(part._root for part in parts)), parts)

    def _value(self, text: str) -> Any:
        return first_valid(self._takers(text, finished=True), lambda part: part._value(text), text)

    def _partial_value(self, text: str) -> Any:
        return next((part._partial_value(text) for part in self._takers(text, finished=False)), None)

    def _takers(self, text: str, *, finished: bool) -> Iterator[Constraint[Any]]:
        for index, part in enumerate(self._parts):
            lengths, viable = self._prefixes(index, text)
            if len(text) in (lengths[-1:] if finished else [viable]):
                yield part

    def __reduce__(self) -> tuple[Any, ...]:
        return _AnyOf, (self._parts,)
