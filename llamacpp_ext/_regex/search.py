"""The strings in which a JSON Schema pattern finds a match, whichever dialect the user's validator speaks."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

from .._automata import ANY_TEXT, NO_TEXT, complement, determinize
from .._automata.counted import Counted
from .._automata.expression import ANY_CHARACTERS, Assertion
from .._errors import ConstraintError, LimitError
from .._grammar.nodes import Alternation, Literal, Node, Sequence
from .._work import cached
from .characters import POSIX_CLASS
from .dialects import Bound, Dialect, Fault, Mode
from .language import Language, blaming, described, is_text, language_of

_UNDISPUTED = re.compile(rf"\\.|{POSIX_CLASS.pattern}", re.DOTALL)
_DISPUTED_CLASS = re.compile(r"\[(?:\^?\]|[^\[\]]*(?:\[|&&|--|~~))")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89abAB]")


@dataclass(frozen=True)
class Bounded:
    """The strings that a pattern matches in every dialect, or in any (see `Bound`). The automaton is built lazily."""

    pattern: str
    origin: Hashable
    """With `pattern`, this determines the language. Automata are cached under the two."""
    language: Language = field(compare=False)
    max_length: int | None = None

    @property
    def plain_tree(self) -> Node | None:
        """The same language as a grammar, where it is one."""
        return self.language.tree if self.language.is_plain and self.max_length is None else None

    @property
    def is_too_large(self) -> bool:
        return isinstance(_determinized(self), str)

    @property
    def counted(self) -> Counted:
        outcome = _determinized(self)
        if isinstance(outcome, str):
            raise LimitError(outcome)
        return outcome

    @property
    def outside(self) -> Counted:
        return _complemented(self)

    def accepts(self, text: str) -> bool:
        outcome = _determinized(self)
        if not isinstance(outcome, str):
            return outcome.accepts(text)
        # The whole automaton is too large, but its intersection with one text has only a state for each character.
        along_text = Sequence((Assertion("pattern", self.language.tree), Literal(text)))
        with blaming(self.pattern):
            return is_text(text) and determinize(along_text) != NO_TEXT


@cached
def _determinized(bounded: Bounded) -> Counted | str:
    """The automaton, or why it cannot be built."""
    try:
        with blaming(bounded.pattern):
            return bounded.language.counted().intersect(Counted(ANY_TEXT, 0, bounded.max_length))
    except LimitError as error:
        return str(error)


@cached
def _complemented(bounded: Bounded) -> Counted:
    counted = bounded.counted
    with blaming(bounded.pattern):
        return Counted(complement(counted.unrolled()))


@cached
def searched(pattern: str, bound: Bound) -> Bounded:
    """Raises ConstraintError if no dialect can read the pattern."""
    with blaming(pattern):
        readings = _readings(pattern, bound)
        if len(readings) == 1:
            return Bounded(pattern, bound, readings[0])
        trees = tuple(reading.tree for reading in readings)
        if bound is Bound.UPPER:
            return Bounded(pattern, bound, Language(Alternation(trees), is_plain=False))
        in_all = Sequence((*(Assertion("reading", tree) for tree in trees), ANY_CHARACTERS))
        common = Bounded(pattern, bound, Language(in_all, is_plain=False))
        if not common.is_too_large and common.counted.automaton == NO_TEXT != determinize(Alternation(trees)):
            raise ConstraintError(
                f"{described(pattern)}: ECMAScript, Python and Rust read it so differently that no string matches in "
                "all of them. In a class, escape [ ] & ~ and -."
            )
        return common


def _readings(pattern: str, bound: Bound) -> list[Language]:
    """The pattern in each dialect that can read it, or only in the first where they cannot differ."""
    is_disputed = _DISPUTED_CLASS.search(_UNDISPUTED.sub("x", pattern)) or _SURROGATE_ESCAPE.search(pattern)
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
