"""What all compositions share: their parts, and how a finished or growing text is divided among them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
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

Split = list[tuple[int, int]]
"""For each piece of a text, the index of its part and the offset where it starts."""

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
        # The depth is limited because parsing and pickling recurse through the parts.
        self._depth: int = 1 + max((part._depth for part in parts if isinstance(part, Composition)), default=0)
        if self._depth > DEEPEST_NESTING:
            raise LimitError(f"Compositions nest more than {DEEPEST_NESTING} deep. Pass many parts in one call.")
        self._parts = tuple(parts)
        self._scanners: dict[int, Scanner] = {}
        super().__init__(root)

    @property
    def _leading_parts(self) -> tuple[Constraint[Any], ...]:
        """Those that a text may begin with."""
        return self._parts[:1]

    @property
    def _holds_json(self) -> bool:
        return any(part._holds_json for part in self._parts)

    def _scanner_of(self, index: int) -> Scanner:
        if index not in self._scanners:
            self._scanners[index] = text_scanner(self._parts[index])
        return self._scanners[index]

    def _splits(self, get_text: Callable[[], str]) -> Iterator[Split]:
        """A depth-first search for ways to give the parts consecutive pieces, earlier parts taking all that they can.

        In each split, every piece but the last matches its part. The last is the rest of the text, and the caller
        checks it. The text may grow between splits. Each part is tried once at each offset, so not every split is
        listed, but a working one is if there is any.
        """
        split: Split = []
        stack = [(0, 0)]
        tried = set()
        while stack:
            index, start = place = stack.pop()
            if place not in tried:
                tried.add(place)
                split[index:] = [place]
                yield split
                if index + 1 < len(self._parts):
                    lengths = self._scanner_of(index).matching_prefixes(get_text()[start:])
                    stack += ((index + 1, start + length) for length in lengths)

    def _finished_pieces(self, text: str) -> Iterator[list[str]]:
        """Ways to give every part in turn a piece of `text` that it matches."""
        for split in self._splits(lambda: text):
            index, start = split[-1]
            if index + 1 == len(self._parts) and self._scanner_of(index).mismatch(text[start:]) is None:
                yield [piece for _, piece in pieces_of(text, split)]


def pieces_of(text: str, split: Split) -> Iterator[tuple[int, str]]:
    for (index, start), (_, end) in pairwise([*split, (0, len(text))]):
        yield index, text[start:end]


def first_valid(readings: Iterable[R], read: Callable[[R], V], text: str) -> V:
    """The first `read(reading)` that no validator refuses. Otherwise raises the first refusal, with the whole text."""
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


def text_scanner(part: Constraint[Any]) -> Scanner:
    """Without a vocabulary the text of a token named by id, or of a negated one, is unknown, so any text matches it."""

    def is_unknown(node: nodes.Node) -> bool:
        return type(node) is nodes.Token and (node.negated or not isinstance(node.which, str))

    if not any(map(is_unknown, reachable((part._root,), nodes.children))):
        return part._scanner
    builder = Builder()
    loosened = rewrite(part._root, lambda node, parts: _SOME_TEXT if is_unknown(node) else builder.rebuild(node, parts))
    return Scanner(flatten(loosened, lenient=True))
