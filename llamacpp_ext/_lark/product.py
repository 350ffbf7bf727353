"""Intersects the rules with the lexer, so that only token sequences that lark reads back are left.

This is the Bar-Hillel construction, done on demand. A rule gets a copy for each boundary at which it can begin and each
at which it can then end. Where no two terminals can run together, as in JSON, that is one copy.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from .._automata import accepts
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
    gaps = boundaries.leading_gaps(rules.next_terminals[rules.start, 0])
    starts = [(gap, product.call(rules.start, boundary)) for boundary, gap in gaps]
    while product.pending:
        product.explore(*product.pending.pop())
    for call in product.calls.values():
        for end, copy in call.copies.items():
            work.spend(3 * len(call.edges))
            copy.body = as_rules(builder, [*call.edges, *((state, EMPTY, END) for state in call.exits[end])], copy.name)
    whole = (
        builder.sequence(gap, copy)
        for gap, call in starts
        for end, copy in call.copies.items()
        if not accepts(end.forbidden, "")
    )
    return builder.alternation(*whole)


class _Product:
    def __init__(self, rules: Rules, boundaries: Boundaries, work: Work) -> None:
        self.rules, self.boundaries, self.work = rules, boundaries, work
        self.calls: dict[_State, _Call] = {}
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
                steps: dict[Boundary, Node] = dict(callee.copies)
            else:
                steps = self.boundaries.steps(boundary, symbol, self.rules.next_terminals[target])
            for end, label in steps.items():
                self._link(call, state, label, target, end)
        if place in self.rules.finals:
            end = self.boundaries.before(boundary, self.rules.next_terminals[call.name])
            call.exits[end].append(state)
            if end not in call.copies:
                call.copies[end] = Rule(call.name.strip("_"), IMPOSSIBLE)
                for caller, source, target in call.callers:
                    self._link(caller, source, call.copies[end], target, end)

    def _state(self, place: Place, boundary: Boundary) -> _State:
        return place, self.boundaries.before(boundary, self.rules.next_terminals[place])

    def _link(self, call: _Call, source: _State, label: Node, target: Place, boundary: Boundary) -> None:
        self.work.spend(3)
        state = self._state(target, boundary)
        call.edges.append((source, label, state))
        self._reach(call, state)

    def _reach(self, call: _Call, state: _State) -> None:
        if state not in call.reached:
            call.reached.add(state)
            self.pending.append((call, state))
