"""Builds the language of a string type from grammar nodes, and hands it to the schema compiler.

A `str` given to these functions is a regular expression, which suits the fixed parts of a language. They are memoised,
so fields with the same constraints get the same node, and share one automaton.
"""

from __future__ import annotations

from functools import lru_cache

from .._automata.expression import Assertion
from .._grammar import constructors
from .._grammar.nodes import Literal, Node
from .._regex.assertions import lookaround
from .._schema.read.keywords import STRING_SET
from .._schema.sets.formats import parsed
from .._schema.sets.strings import StringSet
from .scope import Schema

Expression = Node | str

_memoised = lru_cache(maxsize=2048)


def text(language: Expression) -> Schema:
    """The schema of the strings that match `language` as a whole."""
    return {"type": "string", STRING_SET: StringSet.matching(_node(language))}


@_memoised
def literal(characters: str) -> Node:
    return Literal(characters)


@_memoised
def sequence(*parts: Expression) -> Node:
    return constructors.sequence(*map(_node, parts))


@_memoised
def one_of(*options: Expression) -> Node:
    return constructors.alternation(*map(_node, options))


@_memoised
def repeat(body: Expression, low: int, high: int | None) -> Node:
    return constructors.repeat(_node(body), low, high)


def optional(body: Expression, when: bool = True) -> Node:
    return repeat(body, 0 if when else 1, 1)


@_memoised
def lookahead(body: Expression, *, negated: bool = False) -> Node:
    return lookaround(_node(body), negated=negated)


@_memoised
def both(first: Expression, second: Expression) -> Node:
    """The intersection. Nothing may follow it in a sequence, since `first` is matched against the rest of the text."""
    return sequence(Assertion("both", _node(first)), second)


@_memoised
def _node(expression: Expression) -> Node:
    return parsed(expression).tree if isinstance(expression, str) else expression
