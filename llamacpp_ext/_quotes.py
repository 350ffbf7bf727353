"""Quotes: strings that stand in a source text word for word, and where they stand in it.

A quote is a lexeme that remembers its source. One from `Quote` has none yet, and `bind` gives it one by copying the
finished grammar, so no schema is compiled twice.
"""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Annotated, Any

from ._automata import ANY_TEXT
from ._automata.substrings import quoting
from ._compose.parts import text_scanner
from ._constraint import Constraint, pickled_as, restores
from ._engine.scanner import Scanner
from ._errors import ConstraintError
from ._grammar.builder import with_lexemes
from ._grammar.nodes import IMPOSSIBLE, Alternation, Lexeme, Literal, Node, Spelling
from ._places import Place
from ._schema.report.impossible import matches_nothing

QUOTE_WORDS = "A passage copied word for word from the text."

_MARK = "\ud800"
"""No constraint matches a lone surrogate. A literal for its three bytes is written with surrogate escapes."""
_MARK_LITERAL = _MARK.encode(errors="surrogatepass").decode(errors="surrogateescape")


def quote(source: str) -> Constraint[str]:
    """A part of `source`, word for word: any run of at least one of its characters."""
    if not isinstance(source, str):
        raise ConstraintError(f"quote: expected the source text as a str, got {source!r:.80}.")
    if not source:
        raise ConstraintError("quote: the source is empty, so there is nothing to quote.")
    return _Quote(source)


@restores("quote")
class _Quote(Constraint[str]):
    def __init__(self, source: str | None) -> None:
        self._source = source
        super().__init__(quoting(Lexeme(ANY_TEXT), source))

    def describe(self) -> str:
        return QUOTE_WORDS

    def _value(self, text: str) -> str:
        return text

    def __repr__(self) -> str:
        return "Quote" if self._source is None else f"quote({self._source!r:.80})"

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("quote", self._source)


Quote = Annotated[str, _Quote(None)]
"""A field's type: a str that stands word for word in the text given to `extract`."""


@restores("bound")
def bind(constraint: Constraint[Any], source: str, verbatim: bool = False) -> Constraint[Any]:
    """`constraint` with `source` for each `Quote`. With `verbatim`, each free string value is a quote too."""
    if not verbatim and None not in constraint._program.quoted:
        return constraint
    quotes: list[Node] = []

    def bound(lexeme: Lexeme) -> Node:
        if lexeme.quoting is not None and lexeme.quoting.source is None:
            quotes.append(quoting(lexeme.quoting.within, source))
        elif verbatim and lexeme.spelling is Spelling.JSON_ANY and lexeme.automaton == ANY_TEXT:
            quotes.append(quoting(lexeme, source))
        else:
            return lexeme
        return quotes[-1]

    root = with_lexemes(constraint._root, bound)
    if IMPOSSIBLE in quotes and matches_nothing(root):
        raise ConstraintError(
            f"No part of the source {source!r:.80} has the pattern or the length that a required quote asks for. "
            "Let that field be None."
        )
    return _Bound(root, constraint, source, verbatim) if quotes else constraint


def has_quotes(constraint: Constraint[Any], verbatim: bool) -> bool:
    """Whether `bind` finds anything to do."""
    return None in constraint._program.quoted or bind(constraint, "a", verbatim) is not constraint


@lru_cache(maxsize=8)
def unquoted(constraint: Constraint[Any]) -> Constraint[Any]:
    """`constraint` with any string in place of each `Quote`. It lives for one call, and is never pickled."""
    if None not in constraint._program.quoted:
        return constraint

    def free(lexeme: Lexeme) -> Node:
        return lexeme.quoting.within if lexeme.quoting is not None and lexeme.quoting.source is None else lexeme

    return _Bound(with_lexemes(constraint._root, free), constraint, "", False)


class _Bound(Constraint[Any]):
    def __init__(self, root: Node, unbound: Constraint[Any], source: str, verbatim: bool) -> None:
        super().__init__(root)
        self._unbound = unbound
        self._arguments = unbound, source, verbatim

    def describe(self) -> str:
        return self._unbound.describe()

    def _value(self, text: str) -> Any:
        return self._unbound._value(text)

    def _field_names(self) -> list[str]:
        return self._unbound._field_names()

    def _partial_reader(self) -> Callable[[str], Any]:
        return self._unbound._partial_reader()

    @property
    def _holds_json(self) -> bool:
        return self._unbound._holds_json

    def _places(self, text: str) -> list[Place]:
        return self._unbound._places(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("bound", *self._arguments)


@lru_cache(maxsize=8)
def unchecked(constraint: Constraint[Any]) -> Constraint[None]:
    """As `unquoted`, with no value, so that no validator sees a string that is still to be repaired."""
    return _Unchecked(unquoted(constraint)._root, constraint, "", False)


class _Unchecked(_Bound):
    def _value(self, text: str) -> None:
        return None


def is_quote(constraint: Constraint[Any], text: str, place: Place) -> bool:
    """Whether a quote may stand at `place`, given the text before it."""
    sources = range(len(constraint._program.quoted))
    return any(_probe(constraint).is_viable(f"{text[: place.start]}{_MARK}{at};") for at in sources)


def spans_of(constraint: Constraint[Any], text: str) -> dict[str, tuple[int, int]]:
    """For each quote in a text that matches, where it stands in its source."""
    spans: dict[str, tuple[int, int]] = {}
    ends = [0] * len(constraint._program.quoted)
    for place in constraint._places(text) if ends else ():
        if place.kind not in ("string", "text"):
            continue
        written = text[place.start : place.end]
        value = json.loads(written) if place.kind == "string" else written
        for at, source in enumerate(constraint._program.quoted):
            marked = f"{text[: place.start]}{_MARK}{at};{text[place.end :]}"
            if source is not None and value in source and _probe(constraint).mismatch(marked) is None:
                start = _best_occurrence(source, value, ends[at])
                ends[at] = start + len(value)
                spans[place.pointer] = start, ends[at]
                break
    return spans


@lru_cache(maxsize=8)
def _probe(constraint: Constraint[Any]) -> Scanner:
    """Tells which values are quotes. In its grammar each quote may be replaced by a mark that numbers its source."""

    def or_mark(lexeme: Lexeme) -> Node:
        if lexeme.quoting is None:
            return lexeme
        at = constraint._program.quoted.index(lexeme.quoting.source)
        return Alternation((lexeme.quoting.within, Literal(f"{_MARK_LITERAL}{at};")))

    return text_scanner(Constraint(with_lexemes(constraint._root, or_mark)))


def _best_occurrence(source: str, value: str, after: int) -> int:
    """The first that is whole words, or else the first. Quotes tend to come in order, so the search begins `after`."""
    first = None
    for start in chain(occurrences(source, value, after, len(source)), occurrences(source, value, 0, after)):
        if not _is_inside_word(source, start) and not _is_inside_word(source, start + len(value)):
            return start
        first = start if first is None else first
    return first or 0


def occurrences(source: str, value: str, start: int, stop: int) -> Iterator[int]:
    while 0 <= (start := source.find(value, start)) < stop:
        yield start
        start += 1


def _is_inside_word(source: str, offset: int) -> bool:
    pair = source[offset - 1 : offset + 1] if offset else ""
    return len(pair) == 2 and all(unicodedata.category(character)[0] in "LMN" for character in pair)
