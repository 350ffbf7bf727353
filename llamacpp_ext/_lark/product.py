"""Intersects the rules with the lexer, so that only token sequences that lark reads back are left.

This is the Bar-Hillel construction, done on demand. A rule gets a copy for each boundary at which it can begin and each
at which it can then end. Where no two terminals can run together, as in JSON, that is one copy.

A parser must guess which copy it is in, and llama.cpp's follows every combination of guesses. Most copies would differ
only in whether a keyword may follow with no gap, as in `(a)and` but not `aand`. So after a recursive rule that can end
in a letter or a digit, a keyword always needs one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from .._grammar.builder import Builder
from .._grammar.nodes import EMPTY, IMPOSSIBLE, Node, Rule
from .._grammar.passes.elimination import END, START, Edge, as_rules
from .boundaries import Boundaries, Boundary
from .limits import Work
from .rules import Place, Rules

_State = tuple[Place, Boundary]


class _Call:
    """A rule that begins at one boundary."""

    def __init__(self, entry: _State) -> None:
        self.name = entry[0][0]
        self.edges: list[Edge] = [(START, EMPTY, entry)]
        self.reached: set[_State] = set()
        self.copies: dict[Boundary, Rule] = {}
        self.exits: defaultdict[Boundary, list[Hashable]] = defaultdict(list)
        self.callers: list[tuple[_Call, _State, Place]] = []


def intersect_with_lexer(rules: Rules, boundaries: Boundaries, builder: Builder, work: Work) -> Node:
    product = _Product(rules, boundaries, work)
    start = product.call(rules.start, boundaries.first)
    while product.pending:
        product.explore(*product.pending.pop())
    for call in product.calls.values():
        for end, copy in call.copies.items():
            work.spend(3 * len(call.edges))
            copy.body = as_rules(builder, [*call.edges, *((state, EMPTY, END) for state in call.exits[end])], copy.name)
    return builder.alternation(
        *(builder.sequence(copy, boundaries.last_gap(end)) for end, copy in start.copies.items())
    )


class _Product:
    def __init__(self, rules: Rules, boundaries: Boundaries, work: Work) -> None:
        self.rules, self.boundaries, self.work = rules, boundaries, work
        self.calls: dict[_State, _Call] = {}
        words = filter(boundaries.lexer.can_end_in_letter, boundaries.lexer.terminals)
        self.spaced = rules.recursive_ending_in(words) if boundaries.has_blanks() else set()
        self.pending: list[tuple[_Call, _State]] = []

    def call(self, name: str, boundary: Boundary) -> _Call:
        entry = self._state((name, 0), boundary)
        if entry not in self.calls:
            self.calls[entry] = _Call(entry)
            self._reach(self.calls[entry], entry)
        return self.calls[entry]

    def explore(self, call: _Call, state: _State) -> None:
        place, boundary = state
        for symbol, target in self.rules.edges[place]:
            if symbol in self.rules.names:
                callee = self.call(symbol, boundary)
                callee.callers.append((call, state, target))
                for end, copy in callee.copies.items():
                    self._link(call, state, copy, target, end)
            else:
                for gap, token, end in self.boundaries.steps(boundary, symbol, self.rules.next_terminals[target]):
                    call.edges.append((state, gap, (state, gap)))  # The terminals that may come here share the gap.
                    self._link(call, (state, gap), token, target, end)
        if place in self.rules.finals:
            boundary = boundary._replace(spaces_keywords=True) if call.name in self.spaced else boundary
            end = self.boundaries.before(boundary, self.rules.next_terminals[call.name])
            call.exits[end].append(state)
            if end not in call.copies:
                call.copies[end] = Rule(call.name.strip("_"), IMPOSSIBLE)
                for caller, source, target in call.callers:
                    self._link(caller, source, call.copies[end], target, end)

    def _state(self, place: Place, boundary: Boundary) -> _State:
        return place, self.boundaries.before(boundary, self.rules.next_terminals[place])

    def _link(self, call: _Call, source: Hashable, label: Node, target: Place, boundary: Boundary) -> None:
        self.work.spend(3)
        state = self._state(target, boundary)
        call.edges.append((source, label, state))
        self._reach(call, state)

    def _reach(self, call: _Call, state: _State) -> None:
        if state not in call.reached:
            call.reached.add(state)
            self.pending.append((call, state))
