"""The binding of `native/automata`."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from .._errors import LimitError
from .._grammar.automaton import Automaton
from .._grammar.nodes import MAX_CODE_POINT, Node, Repeat
from .._native_automata import ffi, lib
from .._work import spend
from .expression import ANY_CHARACTER, write_expression

MAX_STATES = 100_000
"""The most states of one automaton, counted before it is minimised."""

_WORK_PER_STATE = 1_000
_LEAST_WORK = 300_000
_WORK_PER_STEP = 1_200
"""Of the C code's elementary steps, and of the bytes or characters that it reads, in one step of `_work`."""
_BYTES_PER_STEP = 256
"""Of an automaton that is kept."""
_UTF_32 = f"utf-32-{sys.byteorder[0]}e"

ANY_TEXT = Automaton.from_states([(True, [(0, MAX_CODE_POINT, 0)])])
NO_TEXT = Automaton.from_states([(False, [])])


class Extent(NamedTuple):
    shortest: int
    longest: int | None
    always_extends: bool
    """Every state has infinitely many completions."""


def determinize(node: Node, *, max_states: int = MAX_STATES) -> Automaton:
    """The automaton of a node that holds only text, with no recursion. The limit on work follows `max_states`."""
    expression = encode(node)
    return _build(max_states, lib.lx_automaton_determinize, expression, len(expression))


def encode(node: Node) -> bytes:
    return write_expression(node, with_lengths)


def with_lengths(automaton: Automaton, low: int, high: int | None, max_states: int = MAX_STATES) -> Automaton:
    """The texts of `automaton` that have from `low` to `high` characters."""
    if not low and high is None:
        return automaton
    lengths = determinize(Repeat(ANY_CHARACTER, low, high), max_states=max_states)
    return intersect(automaton, lengths, max_states=max_states)


def minimize(automaton: Automaton) -> Automaton:
    return union(automaton, NO_TEXT, max_states=max(MAX_STATES, automaton.state_count + 1))


def intersect(left: Automaton, right: Automaton, *, max_states: int = MAX_STATES) -> Automaton:
    return _combine(lib.LX_INTERSECTION, left, right, max_states)


def union(left: Automaton, right: Automaton, *, max_states: int = MAX_STATES) -> Automaton:
    return _combine(lib.LX_UNION, left, right, max_states)


def difference(left: Automaton, right: Automaton, *, max_states: int = MAX_STATES) -> Automaton:
    return _combine(lib.LX_DIFFERENCE, left, right, max_states)


def complement(automaton: Automaton) -> Automaton:
    return difference(ANY_TEXT, automaton, max_states=max(MAX_STATES, automaton.state_count + 1))


def is_empty(automaton: Automaton) -> bool:
    return minimize(automaton) == NO_TEXT


def accepts(automaton: Automaton, text: str) -> bool:
    code_points = text.encode(_UTF_32, "surrogatepass")
    spend(2 + (len(code_points) + len(automaton.data) // 16) // _WORK_PER_STEP)
    answer = ffi.new("bool *")
    _check(lib.lx_automaton_accepts(automaton.data, len(automaton.data), code_points, len(code_points), answer))
    return bool(answer[0])


def measure(automaton: Automaton) -> Extent | None:
    """The lengths of a canonical automaton's texts, or None if it has no text."""
    spend(1 + len(automaton.data) // _WORK_PER_STEP)
    extent = ffi.new("lx_extent *")
    _check(lib.lx_automaton_measure(automaton.data, len(automaton.data), extent))
    if extent.shortest < 0:
        return None
    return Extent(extent.shortest, None if extent.longest < 0 else extent.longest, extent.always_extends)


def _combine(operation: int, left: Automaton, right: Automaton, max_states: int) -> Automaton:
    operands = left.data, len(left.data), right.data, len(right.data)
    return _build(max_states, lib.lx_automaton_combine, operation, *operands)


def _build(max_states: int, function: Any, *arguments: Any) -> Automaton:
    result = ffi.new("lx_automaton *")
    max_states = min(max_states, 2**31)
    try:
        outcome = function(*arguments, max_states, max(max_states * _WORK_PER_STATE, _LEAST_WORK), result)
        spend(2 + result.work // _WORK_PER_STEP + 4 * result.size // _BYTES_PER_STEP)
        _check(outcome, max_states)
        return Automaton(ffi.buffer(result.words, 4 * result.size)[:])
    finally:
        lib.lx_automaton_free(result)


def _check(outcome: int, max_states: int = MAX_STATES) -> None:
    if not outcome:
        return
    if outcome == lib.LX_AUTOMATON_LIMIT:
        raise LimitError(f"Its automaton is too large to build (the limit is {max_states:,} states, and their work).")
    if outcome == lib.LX_AUTOMATON_NO_MEMORY:
        raise LimitError("There is not enough memory to build its automaton.")
    raise ValueError("The automaton or expression is malformed.")
