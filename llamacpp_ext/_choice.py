"""Constraints made of literal options: a fixed list, or lists that a callback gives as the text grows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import Enum
from functools import lru_cache, partial
from typing import Any, TypeVar, overload

from ._constraint import Constraint, pickled_as, restores
from ._errors import ConstraintError
from ._grammar import nodes
from ._grammar.program import NextOptions, ask_options, checked_options
from ._words import listed

E = TypeVar("E", bound=Enum)
_MEMOISED_ANSWERS = 1 << 16


@overload
def choice(options: type[E], *, leading_space: bool = False) -> Constraint[E]: ...  # type: ignore[overload-overlap]
@overload
def choice(options: Iterable[E], *, leading_space: bool = False) -> Constraint[E]: ...
@overload
def choice(options: Iterable[str], *, leading_space: bool = False) -> Constraint[str]: ...
def choice(options: Iterable[Any], *, leading_space: bool = False) -> Constraint[Any]:
    """Exactly one of `options`: literal strings, or an Enum or some of its members, each written as its value.

    With `leading_space` the text is a space and then the option, as a model expects after a raw prompt. The value
    never has that space.
    """
    return _Choice(options, leading_space)


def dynamic(next_options: NextOptions) -> Constraint[str]:
    """Text made of segments, where `next_options(text_so_far)` lists those that may come next, or is None to end.

    "" among the options means that the text may also end here. The function must be pure: it is memoised, and is
    called ahead of time because a token may span two segments.
    """
    if not callable(next_options):
        raise ConstraintError(f"dynamic: expected a function, got {next_options!r:.80}. For a fixed list use choice.")
    return _Dynamic(next_options)


@restores("choice")
class _Choice(Constraint[Any]):
    def __init__(self, options: Iterable[Any], leading_space: bool) -> None:
        if isinstance(options, Iterable) and not isinstance(options, str | bytes):
            options = tuple(options)
        self._members: dict[str, Enum] = {}
        if isinstance(options, tuple) and options and isinstance(options[0], Enum):
            self._members = _members_by_text(options)
        texts = checked_options(self._members or options, "choice")
        if not texts:
            raise ConstraintError("choice: there are no options, so nothing could be generated.")
        self._options = options
        self._texts = texts
        self._leading_space = leading_space
        literals = nodes.Literals(texts)
        super().__init__(nodes.Sequence((nodes.Literal(" "), literals)) if leading_space else literals)

    def describe(self) -> str:
        if len(self._texts) == 1:
            return f"Exactly this, without the quotation marks: {listed(self._texts)}."
        return f"Exactly one of these, without the quotation marks: {listed(self._texts)}."

    def _value(self, text: str) -> Any:
        option = self._option(text)
        return self._members[option] if self._members else option

    def _text_for(self, value: Any) -> str:
        return " " * self._leading_space + str(value.value if isinstance(value, Enum) else value)

    def _labels(self) -> dict[str, str]:
        return {text: self._text_for(text) for text in self._texts}

    def _partial_reader(self) -> Callable[[str], str]:
        return self._option

    def _option(self, text: str) -> str:
        return text[1:] if self._leading_space else text

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("choice", self._options, self._leading_space)


def _members_by_text(members: tuple[Any, ...]) -> dict[str, Enum]:
    by_text: dict[str, Enum] = {}
    for index, member in enumerate(members):
        if not isinstance(member, Enum):
            raise ConstraintError(f"choice: option {index} is {member!r:.80}, but option 0 is an Enum member.")
        text = str(member.value)
        if by_text.setdefault(text, member) is not member:
            raise ConstraintError(f"choice: {by_text[text]!r} and {member!r} are both written {text!r}.")
    return by_text


@restores("dynamic")
class _Dynamic(Constraint[str]):
    def __init__(self, next_options: NextOptions) -> None:
        self._next_options = next_options
        super().__init__(nodes.Dynamic(lru_cache(_MEMOISED_ANSWERS)(partial(ask_options, next_options))))

    def describe(self) -> str:
        first = [option for option in self._next_options("") or () if option]
        return f"Text that begins with one of these: {listed(first)}." if first else "No text."

    def _value(self, text: str) -> str:
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("dynamic", self._next_options)
