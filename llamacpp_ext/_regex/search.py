"""The strings in which a JSON Schema pattern finds a match, whichever dialect the user's validator speaks."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

from .._automata import ANY_TEXT, NO_TEXT, complement, determinize
from .._automata.counted import Counted
from .._automata.expression import ANY_CHARACTERS, Assertion
from .._errors import ConstraintError, LimitError
from .._grammar.nodes import Alternation, Literal, Node, Sequence
from .dialects import Bound, Dialect, Fault, Mode
from .language import Language, blaming, described, is_text, language_of

_ESCAPED = re.compile(r"\\.", re.DOTALL)
_DISPUTED_CLASS = re.compile(r"\[(?:\^?\]|[^\[\]]*(?:\[|&&|--|~~))")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89abAB]")
_LONGEST_CACHED = 10_000


class Bounded:
    """The strings that a pattern matches in every dialect, or in any (see `Bound`). The automaton is built lazily."""

    def __init__(self, pattern: str, language: Language, max_length: int | None = None) -> None:
        self.pattern = pattern
        self.language = language
        self.max_length = max_length

    @property
    def plain_tree(self) -> Node | None:
        """The same language as a grammar, where it is one."""
        return self.language.tree if self.language.is_plain and self.max_length is None else None

    @cached_property
    def _outcome(self) -> Counted | str:
        try:
            with blaming(self.pattern):
                return self.language.counted().intersect(Counted(ANY_TEXT, 0, self.max_length))
        except LimitError as error:
            return str(error)

    @property
    def is_too_large(self) -> bool:
        return isinstance(self._outcome, str)

    @property
    def counted(self) -> Counted:
        if isinstance(self._outcome, str):
            raise LimitError(self._outcome)
        return self._outcome

    @cached_property
    def outside(self) -> Counted:
        counted = self.counted
        with blaming(self.pattern):
            return Counted(complement(counted.unrolled()))

    def accepts(self, text: str) -> bool:
        if not isinstance(self._outcome, str):
            return self._outcome.accepts(text)
        # The whole automaton is too large, but its intersection with one text has only a state for each character.
        along_text = Sequence((Assertion("pattern", self.language.tree), Literal(text)))
        with blaming(self.pattern):
            return is_text(text) and determinize(along_text) != NO_TEXT


def searched(pattern: str, bound: Bound) -> Bounded:
    """Raises ConstraintError if no dialect can read the pattern."""
    return _searched(pattern, bound) if len(pattern) <= _LONGEST_CACHED else _searched_long(pattern, bound)


def _search(pattern: str, bound: Bound) -> Bounded:
    with blaming(pattern):
        readings = _readings(pattern, bound)
        if len(readings) == 1:
            return Bounded(pattern, readings[0])
        trees = tuple(reading.tree for reading in readings)
        if bound is Bound.UPPER:
            return Bounded(pattern, Language(Alternation(trees), is_plain=False))
        in_all = Sequence((*(Assertion("reading", tree) for tree in trees), ANY_CHARACTERS))
        common = Bounded(pattern, Language(in_all, is_plain=False))
        if not common.is_too_large and common.counted.automaton == NO_TEXT != determinize(Alternation(trees)):
            raise ConstraintError(
                f"{described(pattern)}: ECMAScript, Python and Rust read it so differently that no string matches in "
                "all of them. In a class, escape [ ] & ~ and -, and write out the ranges of a name such as [:alpha:]."
            )
        return common


_searched = lru_cache(maxsize=512)(_search)
_searched_long = lru_cache(maxsize=8)(_search)


def _readings(pattern: str, bound: Bound) -> list[Language]:
    """The pattern in each dialect that can read it, or only in the first where they cannot differ."""
    is_disputed = _DISPUTED_CLASS.search(_ESCAPED.sub("x", pattern)) or _SURROGATE_ESCAPE.search(pattern)
    readings, faults = [], []
    for dialect in Dialect:
        try:
            readings.append(language_of(pattern, Mode(dialect, bound), search=True))
        except Fault as fault:
            faults.append(fault)
        if readings and not is_disputed:
            break
    if not readings:
        raise max(faults, key=lambda fault: fault.offset)
    return readings
