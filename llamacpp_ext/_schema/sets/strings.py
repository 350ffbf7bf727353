"""Sets of strings, closed under intersection and complement.

A set is a conjunction that stays symbolic: patterns and formats that hold or fail, a range of lengths, and lists of
values that are allowed or left out. So intersecting and complementing cost microseconds, and an automaton is built only
when a set with a pattern or a format is lowered or asked whether it is empty.

Validators disagree on some strings, so a pattern or a format has two languages: a lower bound, which all validators
accept, and an upper bound, outside which all refuse. The condition holds inside the first and fails outside the second.
A string in between is in neither a set nor its complement, and is never generated.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from json.encoder import encode_basestring
from typing import ClassVar, NamedTuple, Protocol

from ..._automata import ANY_TEXT, NO_TEXT, determinize, difference
from ..._automata.algebra import measure
from ..._automata.counted import Counted, is_within, least
from ..._automata.expression import has_assertions
from ..._automata.listing import texts_of
from ..._errors import ConstraintError, LimitError
from ..._grammar.nodes import IMPOSSIBLE, Lexeme, Literal, Literals, Node, Spelling
from ..._regex.dialects import Bound
from ..._regex.language import Language, blaming, is_text
from ..._regex.search import Bounded, searched
from ..._regex.spelling import json_string_of
from ..._work import cached, memo, spend
from .formats import FORMATS, formatted

_ANY_VALUE = Lexeme(ANY_TEXT, Spelling.JSON_ANY, name="string")
_ANY_KEY = Lexeme(ANY_TEXT, Spelling.JSON_CANONICAL, name="key")
_OF_A_TYPE = "<the Python type's format>"


class _Condition(NamedTuple):
    text: str
    """A pattern, the name of a format, or the name of `exact`."""
    is_format: bool
    negated: bool = False
    exact: Bounded | None = None
    """A language that was given as nodes, on which no validators disagree."""

    @property
    def bounded(self) -> Bounded:
        bound = Bound.UPPER if self.negated else Bound.LOWER
        return self.exact or (formatted(self.text, bound) if self.is_format else searched(self.text, bound))

    @property
    def opposite(self) -> _Condition:
        return _Condition(self.text, self.is_format, not self.negated, self.exact)

    def holds_for(self, text: str) -> bool:
        return self.bounded.accepts(text) != self.negated

    def counted(self) -> Counted:
        return self.bounded.outside if self.negated else self.bounded.counted


class LastStep(Protocol):
    """A condition that has no automaton in the algebra, such as a quote. It narrows the node of all the others."""

    def accepts(self, text: str) -> bool: ...

    def narrow(self, node: Node, is_free: bool) -> Node:
        """`is_free` says that there are no other conditions."""


@dataclass(frozen=True, slots=True)
class StringSet:
    conditions: frozenset[_Condition] = frozenset()
    low: int = 0
    high: int | None = None
    values: frozenset[str] | None = None
    """If given, the only candidates, and then there are no lengths and nothing is excluded."""
    excluded: frozenset[str] = frozenset()
    last_steps: frozenset[LastStep] = frozenset()
    """The complement leaves out the strings that fail only these, and `is_empty` does not look at them."""

    ANY: ClassVar[StringSet]

    @staticmethod
    def pattern(pattern: str) -> StringSet:
        """The strings in which `pattern` finds a match. Raises ConstraintError if it is malformed or unsupported."""
        if not isinstance(pattern, str):
            raise ConstraintError(f"a pattern must be a string, not {pattern!r:.80}.")
        searched(pattern, Bound.LOWER)
        return StringSet(frozenset({_Condition(pattern, False)}))

    @staticmethod
    def format(name: str) -> StringSet | None:
        """None for a name that the specification lacks, which is only an annotation."""
        return StringSet(frozenset({_Condition(name, True)})) if name in FORMATS else None

    @staticmethod
    @lru_cache(maxsize=512)
    def matching(node: Node) -> StringSet:
        """The strings that `node` matches as a whole. It may hold assertions."""
        exact = Bounded(_OF_A_TYPE, node, Language(node, not has_assertions(node)))
        return StringSet(frozenset({_Condition(_OF_A_TYPE, False, exact=exact)}))

    @staticmethod
    def length(low: int, high: int | None) -> StringSet:
        return StringSet(low=low, high=high)

    @staticmethod
    def of(values: Iterable[str]) -> StringSet:
        return StringSet(values=frozenset(values))

    def __and__(self, other: StringSet) -> StringSet:
        if self is _ANY or other is _ANY:
            return other if self is _ANY else self
        spend(sum(len(each.conditions) + len(each.excluded) + len(each.values or ()) for each in (self, other)) // 64)
        conditions, last_steps = self.conditions | other.conditions, self.last_steps | other.last_steps
        low, high = max(self.low, other.low), least(self.high, other.high)
        excluded = self.excluded | other.excluded
        values = other.values if self.values is None else self.values
        if values is None:
            return StringSet(conditions, low, high, None, excluded, last_steps)
        values = (values if other.values is None else values & other.values) - excluded
        if low or high is not None:
            values = frozenset(value for value in values if is_within(len(value), low, high))
        return StringSet(conditions, values=values, last_steps=last_steps)

    def complement(self) -> list[StringSet]:
        """Sets, which may overlap, whose union is the strings that every validator finds outside this one."""
        if self.values is not None and not self.values:
            return [_ANY]
        pieces = [] if self.values is None else [StringSet(excluded=self.values)]
        if self.excluded:
            pieces.append(StringSet(values=self.excluded))
        if self.low:
            pieces.append(StringSet(high=self.low - 1))
        if self.high is not None:
            pieces.append(StringSet(low=self.high + 1))
        for condition in sorted(self.conditions, key=lambda each: each[:3]):
            pieces.append(StringSet(frozenset({condition.opposite})))
        return pieces

    def __contains__(self, text: str) -> bool:
        """Whether every validator finds `text` inside."""
        if self.values is not None and text not in self.values:
            return False
        if text in self.excluded or not is_within(len(text), self.low, self.high):
            return False
        if self.last_steps and not all(step.accepts(text) for step in self.last_steps):
            return False
        return not self.conditions or all(condition.holds_for(text) for condition in self.conditions)

    @property
    def is_empty(self) -> bool:
        if self.last_steps:
            return replace(self, last_steps=frozenset()).is_empty
        if self.values is not None:
            return not any(is_text(value) and value in self for value in self.values)
        if not self.conditions and self.high is None:
            return False
        if len(self.conditions) > 1 and any(condition.opposite in self.conditions for condition in self.conditions):
            return True
        if self.excluded:
            return self.finite_values(0) == []
        return _lowered(self, False) is IMPOSSIBLE if self.conditions else not is_within(self.low, 0, self.high)

    def finite_values(self, limit: int) -> list[str] | None:
        """All of its strings in order, or None if there are more than `limit`."""
        if self.last_steps:
            return None
        if self.values is not None:
            values: list[str] | None = self._listed()
        else:
            unlisted = _lowered(replace(self, excluded=frozenset()), False)
            if isinstance(unlisted, Lexeme):
                language = Counted(unlisted.automaton, unlisted.min_length, unlisted.max_length)
                values = texts_of(language, limit + len(self.excluded))
            else:
                values = [] if unlisted is IMPOSSIBLE else None
            values = values and [value for value in values if value not in self.excluded]
        return None if values is None or len(values) > limit else values

    def lower(self, *, key: bool = False) -> Node:
        """A JSON string with its quotes, or IMPOSSIBLE. A key, or one of a list, has only its canonical spelling."""
        if self.last_steps:
            if len(self.last_steps) > 1:
                raise ConstraintError("a string can have only one quote, or one recursive or dynamic constraint.")
            (step,), rest = self.last_steps, replace(self, last_steps=frozenset())
            node = rest.lower(key=key)
            return node if node is IMPOSSIBLE else step.narrow(node, rest == _ANY)
        if self.values is not None:
            texts = tuple(map(encode_basestring, self._listed()))
            return Literal(texts[0]) if len(texts) == 1 else Literals(texts) if texts else IMPOSSIBLE
        if not self.conditions and not self.low and self.high is None:
            if not self.excluded:
                return _ANY_KEY if key else _ANY_VALUE
            if key:
                return Lexeme(ANY_TEXT, Spelling.JSON_CANONICAL, excluded=tuple(_texts(self.excluded)), name="key")
        return (
            _without(_lowered(replace(self, excluded=frozenset()), key), self) if self.excluded else _lowered(self, key)
        )

    def _listed(self) -> list[str]:
        values = _texts(self.values or ())
        return [value for value in values if value in self] if self.conditions else values


_ANY = StringSet.ANY = StringSet()


def _texts(values: Iterable[str]) -> list[str]:
    """In order, and without those that hold a lone surrogate, which can never be generated."""
    ordered = sorted(values)
    return ordered if is_text("".join(ordered)) else list(filter(is_text, ordered))


def _conjunction(conditions: frozenset[_Condition]) -> Counted:
    """Schemas add conditions one at a time, so most conjunctions take one product with an earlier one."""
    known = memo()
    language: Counted | None = known.get(conditions)
    if language is not None:
        return language
    spend(len(conditions) + len(conditions) ** 2 // 64)
    language, missing = Counted(ANY_TEXT), sorted(conditions, key=lambda each: (each.negated, each[:2]))
    for condition in missing:
        if (rest := known.get(conditions - {condition})) is not None:
            language, missing = rest, [condition]
            break
    for condition in missing:
        if language.automaton != NO_TEXT:
            other = condition.counted()
            with blaming(condition.text):
                language = language.intersect(other)
    known[conditions] = language
    return language


def _lowered(strings: StringSet, key: bool) -> Node:
    """The node of a set that lists no values, allowed or excluded."""
    if len(strings.conditions) < 2:
        return _lowered_alone(strings, key)
    known = memo()
    if (strings, key) not in known:
        lengths = Counted(ANY_TEXT, strings.low, strings.high)
        known[strings, key] = _lexeme(_conjunction(strings.conditions).intersect(lengths), key) or IMPOSSIBLE
    node: Node = known[strings, key]
    return node


@cached
def _lowered_alone(strings: StringSet, key: bool) -> Node:
    lengths = Counted(ANY_TEXT, strings.low, strings.high)
    if not strings.conditions:
        return _lexeme(lengths, key) or IMPOSSIBLE
    (condition,) = strings.conditions
    source = None if condition.negated else condition.bounded.plain_tree
    has_lengths = strings.low or strings.high is not None
    if source is not None and not has_lengths and condition.bounded.is_too_large:
        return json_string_of(source, Spelling.JSON_CANONICAL if key else Spelling.JSON_PLAIN)
    language = condition.counted()
    lexeme = _lexeme(language.intersect(lengths), key)
    if lexeme is None:
        return IMPOSSIBLE
    # The pattern is the readable form for GBNF export, unless the length limits have changed its language.
    is_unchanged = (lexeme.automaton, lexeme.min_length, lexeme.max_length) == language
    lexeme.source = source if is_unchanged or not has_lengths else None
    lexeme.name = condition.text if condition.is_format and not condition.negated else ""
    return lexeme


def _lexeme(language: Counted, key: bool) -> Lexeme | None:
    is_free = language.automaton == ANY_TEXT
    try:
        return language.lexeme(
            Spelling.JSON_CANONICAL if key else Spelling.JSON_ANY if is_free else Spelling.JSON_PLAIN
        )
    except LimitError as error:
        raise LimitError(f"A string of at least {language.low:,} characters: {error}") from None


def _without(node: Node, strings: StringSet) -> Node:
    """Removes `strings.excluded` from `node`, which was lowered from the rest of `strings`."""
    if node is IMPOSSIBLE:
        return node
    unlisted = replace(strings, excluded=frozenset())
    excluded = tuple(value for value in _texts(strings.excluded) if value in unlisted)
    if not excluded:
        return node
    if not isinstance(node, Lexeme):
        raise LimitError(
            f"A pattern's automaton is too large to build, so {excluded[0]!r:.80} cannot be left out of it."
        )
    if node.spelling is Spelling.JSON_CANONICAL and not node.min_length and node.max_length is None:
        extent = measure(node.automaton)
        if extent is not None and extent.always_extends:
            return replace(node, excluded=excluded)
    rest = Counted(difference(node.automaton, determinize(Literals(excluded))), node.min_length, node.max_length)
    return rest.lexeme(min(node.spelling, Spelling.JSON_PLAIN)) or IMPOSSIBLE
