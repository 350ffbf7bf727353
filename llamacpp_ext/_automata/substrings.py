"""The substrings of a source text, as a lexeme.

Their DFA is the text's suffix automaton, which has fewer than two states and three edges for each character, and is
built in one pass. It bypasses the algebra, whose tables have a column for each distinct character.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from .._errors import LimitError
from .._grammar.automaton import Automaton, Edge
from .._grammar.nodes import IMPOSSIBLE, Lexeme, Literals, Node, Quoting, Spelling
from .algebra import ANY_TEXT, determinize, difference

LONGEST_SOURCE = 500_000
_MOST_STATES = 2 * LONGEST_SOURCE
# Each \u escape adds up to eleven states to the core's table. Beyond this, those characters are only written raw.
_MOST_ESCAPABLE = 20_000


def quoting(within: Lexeme, source: str | None) -> Node:
    """The texts of `within` that stand in `source`, or IMPOSSIBLE. With no source, `within` marked to wait for one.

    The empty text counts only where the source is empty too.
    """
    mark = Quoting(source, within)
    if source is None:
        return replace(within, quoting=mark)
    if len(source) > LONGEST_SOURCE:
        raise LimitError(f"The source has {len(source):,} characters, and quotes are limited to {LONGEST_SOURCE:,}.")
    if within.automaton == ANY_TEXT and within.min_length <= bool(source) and not within.excluded:
        automaton = _suffix_automaton(source)
    else:
        rows = list(_product(_transitions(source), within))
        if not any(accepting for accepting, _ in rows):
            return IMPOSSIBLE
        automaton = Automaton.from_states(rows)
    is_escapable = len(source) - len(source.encode("ascii", "ignore")) <= _MOST_ESCAPABLE
    spelling = min(within.spelling, Spelling.JSON_PLAIN if is_escapable else Spelling.JSON_CANONICAL)
    return Lexeme(automaton, spelling, max_length=within.max_length, name="quote", quoting=mark)


@lru_cache(maxsize=2)
def _suffix_automaton(source: str) -> Automaton:
    return Automaton.from_states(
        (bool(state or not source), [(code, code, row[code]) for code in sorted(row)])
        for state, row in enumerate(_transitions(source))
    )


def _transitions(source: str) -> list[dict[int, int]]:
    """A state stands for the substrings that end at the same places. `links` lead to the state of a shorter suffix."""
    rows: list[dict[int, int]] = [{}]
    links, lengths, last = [-1], [0], 0
    for code in map(ord, source):
        state, last = last, len(rows)
        rows.append({})
        links.append(0)
        lengths.append(lengths[state] + 1)
        while state >= 0 and code not in rows[state]:
            rows[state][code] = last
            state = links[state]
        if state < 0:
            continue
        target = rows[state][code]
        if lengths[target] == lengths[state] + 1:
            links[last] = target
            continue
        # Only the shorter substrings of `target` also end here, so they get a state of their own.
        clone = len(rows)
        rows.append(rows[target].copy())
        links.append(links[target])
        lengths.append(lengths[state] + 1)
        links[target] = links[last] = clone
        while state >= 0 and rows[state].get(code) == target:
            rows[state][code] = clone
            state = links[state]
    return rows


def _product(rows: list[dict[int, int]], within: Lexeme) -> Iterator[tuple[bool, list[Edge]]]:
    """The states of the intersection. Each is a state of both automata, and a length counted up to the minimum."""
    other = (
        difference(within.automaton, determinize(Literals(within.excluded))) if within.excluded else within.automaton
    )
    states = other.states
    firsts = [[first for first, _, _ in state.edges] for state in states]
    shortest = max(within.min_length, len(rows) > 1)
    order = [(0, 0, 0)]
    numbers = {order[0]: 0}
    for row, state, length in order:
        edges = []
        for code in sorted(rows[row]):
            index = bisect_right(firsts[state], code) - 1
            if index >= 0 and code <= (edge := states[state].edges[index])[1]:
                target = rows[row][code], edge[2], min(length + 1, shortest)
                if numbers.setdefault(target, len(order)) == len(order):
                    order.append(target)
                edges.append((code, code, numbers[target]))
        if len(order) > _MOST_STATES:
            raise LimitError(
                f"A quote with this pattern or minimum length needs more than {_MOST_STATES:,} states. "
                "Use a shorter source, or check that condition in a validator."
            )
        yield states[state].accepting and length == shortest, edges
