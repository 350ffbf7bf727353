"""Makes the `Fresh` nodes that keep an array's items, or an object's extra keys, from repeating."""

from __future__ import annotations

from collections.abc import Iterable

from ..._automata import ANY_TEXT
from ..._automata.algebra import measure
from ..._grammar.automaton import Automaton
from ..._grammar.nodes import Alternation, Fresh, Lexeme, Node, Rule, Spelling
from ..._work import cached

MAX_NEEDED = 1000
"""How many free-form values a container may need, since the token budget has to think up each of them."""

NEW_KEY = Fresh(may_run_out=False, is_preference=True)
NEW_LIMITED_KEY = Fresh(may_run_out=True, is_preference=True)


def new_key(keys: Iterable[Node]) -> Fresh:
    """For an object whose extra keys are any of `keys`, and which would be valid with a repeated one too."""
    return NEW_LIMITED_KEY if may_run_out(keys) else NEW_KEY


def may_run_out(values: Iterable[Node]) -> bool:
    """False only if all are strings that can end in infinitely many ways, however they begin."""
    return not all(map(_is_endless, values))


def _is_endless(node: Node) -> bool:
    if type(node) is Rule:
        # The rule of an array or an object may have no body yet, and then has no options.
        return type(node.body) in (Lexeme, Alternation) and _is_endless(node.body)
    if type(node) is Alternation:
        return bool(node.options) and not may_run_out(node.options)
    if type(node) is not Lexeme or node.spelling is Spelling.TEXT or node.max_length is not None:
        return False
    return node.automaton is ANY_TEXT or _always_extends(node.automaton)


@cached
def _always_extends(automaton: Automaton) -> bool:
    extent = measure(automaton)
    return extent is not None and extent.always_extends
