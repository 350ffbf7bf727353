"""What all compositions share: their parts, and how a finished or growing text is divided among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from .._choice import choice
from .._constraint import Constraint
from .._engine.scanner import Scanner
from .._errors import ConstraintError, LimitError, ParseError
from .._grammar import nodes
from .._grammar.builder import Builder, rewrite
from .._grammar.program import flatten
from .._grammar.ranges import EVERYTHING
from .._grammar.walk import reachable

T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")
V = TypeVar("V")

DEEPEST_NESTING = 100
_SOME_TEXT = nodes.Repeat(nodes.CharSet(EVERYTHING), 1, None)


def as_part(part: object, place: str) -> Constraint[Any]:
    if isinstance(part, Constraint):
        return part
    if not isinstance(part, str):
        raise ConstraintError(
            f"{place} is {part!r:.80}, not a Constraint or a str. "
            "Pass parts one by one, and wrap a model or a schema in json_schema()."
        )
    return choice([checked_text(part, place)])


def checked_text(text: str, place: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ConstraintError(f"{place} holds a lone surrogate, which is not text.") from None
    return text


class Composition(Constraint[T_co]):
    def __init__(self, root: nodes.Node, parts: Sequence[Constraint[Any]]) -> None:
        # Values and pickles recurse through the parts.
        self._depth: int = 1 + max((part._depth for part in parts if isinstance(part, Composition)), default=0)
        if self._depth > DEEPEST_NESTING:
            raise LimitError(f"Compositions nest more than {DEEPEST_NESTING} deep. Pass many parts in one call.")
        self._parts = tuple(parts)
        self._scanners: dict[int, Scanner] = {}
        super().__init__(root)

    def _prefixes(self, index: int, text: str) -> tuple[list[int], int]:
        """`Scanner.prefixes` for one part."""
        if index not in self._scanners:
            self._scanners[index] = _text_scanner(self._parts[index])
        return self._scanners[index].prefixes(text)

    def _divisions(self, text: str, *, finished: bool) -> Iterator[list[str]]:
        """Ways to give each part in turn a piece of `text`, where earlier parts take all that they can.

        An unfinished text may reach only the first few parts. A part is tried once at each place, so not every way
        is listed, but one is if there is any.
        """
        last = len(self._parts) - 1
        starts: list[int] = []
        stack = [(0, 0)]
        tried = set()
        while stack:
            index, start = place = stack.pop()
            if place in tried:
                continue
            tried.add(place)
            starts[index:] = [start]
            lengths, viable = self._prefixes(index, text[start:])
            left = len(text) - start
            if (index == last and left in lengths[-1:]) if finished else viable == left:
                yield [text[begin:end] for begin, end in zip(starts, [*starts[1:], None], strict=True)]
            if index < last:
                stack += ((index + 1, start + length) for length in lengths)


def first_valid(readings: Iterable[R], read: Callable[[R], V], text: str) -> V:
    """The value of the first reading of `text` that has one. A refusal by a part's validator carries the whole text."""
    refusal = None
    for reading in readings:
        try:
            return read(reading)
        except ParseError as error:
            refusal = refusal or error
    if refusal is None:
        raise ParseError("The text cannot be divided among the constraint's parts.", text)
    refusal.text = text
    raise refusal


def _text_scanner(part: Constraint[Any]) -> Scanner:
    """Without a vocabulary, a token that is named by id or by exclusion may have been any text."""

    def is_unknown(node: nodes.Node) -> bool:
        return type(node) is nodes.Token and (node.negated or not isinstance(node.which, str))

    if not any(map(is_unknown, reachable((part._root,), nodes.children))):
        return part._scanner
    builder = Builder()
    loosened = rewrite(part._root, lambda node, parts: _SOME_TEXT if is_unknown(node) else builder.rebuild(node, parts))
    return Scanner(flatten(loosened))
