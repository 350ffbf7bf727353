"""State elimination: turns an automaton whose edges are labelled with nodes into expressions.

Only states with a single successor are eliminated, so the result is no larger than the automaton. Each edge into such a
state becomes `incoming loop* outgoing`. Parallel edges merge into an alternation, which may leave another state with a
single successor. Chains, tries and simple loops thus become plain expressions. The remaining states become
right-recursive rules, which keeps a deterministic automaton deterministic.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

from ..builder import Builder
from ..nodes import EMPTY, IMPOSSIBLE, Graph, Node, Repeat, Rule, Sequence
from ..walk import reachable

Edge = tuple[Hashable, Node, Hashable]

START: Hashable = object()
END: Hashable = object()
"""No edge enters START or leaves END. An accepting state has an EMPTY edge to END."""


def as_rules(builder: Builder, edges: Iterable[Edge], name: str, *, shallow: bool = False) -> Node:
    """The automaton's language as a plain grammar, with `name` in the names of its rules.

    With `shallow`, only states whose successor is END are eliminated, which keeps chains of left corners short.
    """
    rows = _Eliminator(builder, edges).run(shallow=shallow)
    rules: dict[Hashable, Rule] = {state: Rule(name and f"{name}-state", IMPOSSIBLE) for state in rows}
    for state, row in rows.items():
        options = (builder.sequence(label, rules.get(to, EMPTY)) for to, label in row.items() if to != state)
        rules[state].body = builder.sequence(_loop(builder, row.get(state)), builder.alternation(*options))
    return rules[START].body


def as_graph(builder: Builder, edges: Iterable[Edge]) -> Node:
    """The automaton's language with no rules of its own: an expression, or else a Graph."""
    rows = _Eliminator(builder, edges).run()
    if len(rows) == 1:
        return rows[START].get(END, IMPOSSIBLE)
    numbers = {state: number for number, state in enumerate((*rows, END))}
    kept = tuple((numbers[state], label, numbers[to]) for state, row in rows.items() for to, label in row.items())
    return Graph(kept, (numbers[END],))


def _loop(builder: Builder, label: Node | None) -> Node:
    return EMPTY if label is None else builder.repeat(label, 0, None)


class _Eliminator:
    def __init__(self, builder: Builder, edges: Iterable[Edge]) -> None:
        self.builder = builder
        # rows[source][target] lists the labels of parallel edges. Joining them late keeps merging linear.
        self.rows: dict[Hashable, dict[Hashable, list[Node]]] = {START: {}}
        self.sources: defaultdict[Hashable, dict[Hashable, None]] = defaultdict(dict)
        for source, label, target in _useful(edges):
            self._add(source, label, target)

    def run(self, *, shallow: bool = False) -> dict[Hashable, dict[Hashable, Node]]:
        """The states that are left, START first, with their edges by target."""
        queue = deque(reversed(self.rows))
        while queue:
            state = queue.popleft()
            row = self.rows.get(state, {})
            if state is not START and len(row) == 1 + (state in row) and (END in row or not shallow):
                queue.extend(self._eliminate(state))
        alternation = self.builder.alternation
        return {state: {to: alternation(*options) for to, options in row.items()} for state, row in self.rows.items()}

    def _add(self, source: Hashable, label: Node, target: Hashable) -> None:
        self.rows.setdefault(source, {}).setdefault(target, []).append(label)
        self.sources[target][source] = None

    def _eliminate(self, state: Hashable) -> list[Hashable]:
        """Removes a state that has a single successor, and returns its predecessors."""
        builder = self.builder
        row, sources = self.rows.pop(state), self.sources.pop(state)
        loop = builder.alternation(*row.pop(state)) if state in row else None
        sources.pop(state, None)
        ((target, options),) = row.items()
        del self.sources[target][state]
        after = builder.alternation(*options)
        for source in sources:
            before = builder.alternation(*self.rows[source].pop(state))
            self._add(source, _join(builder, _join(builder, before, _loop(builder, loop)), after), target)
        return list(sources)


def _join(builder: Builder, before: Node, after: Node) -> Node:
    """The two in sequence. Adjacent repeats of the same node are merged: `x x*` becomes `x+`."""
    front = before.parts if type(before) is Sequence else (before,)
    back = after.parts if type(after) is Sequence else (after,)
    if front and back:
        (body, low, high), (other, more_low, more_high) = _as_repeat(front[-1]), _as_repeat(back[0])
        if body is other:
            run = builder.repeat(body, low + more_low, None if high is None or more_high is None else high + more_high)
            return builder.sequence(*front[:-1], run, *back[1:])
    return builder.sequence(before, after)


def _as_repeat(node: Node) -> tuple[Node, int, int | None]:
    return (node.body, node.min, node.max) if type(node) is Repeat else (node, 1, 1)


def _useful(edges: Iterable[Edge]) -> list[Edge]:
    """The edges on some path from START to END."""
    possible = [edge for edge in edges if edge[1] is not IMPOSSIBLE]
    forward: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    backward: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for source, _, target in possible:
        forward[source].append(target)
        backward[target].append(source)
    useful = set(reachable((START,), forward.__getitem__)).intersection(reachable((END,), backward.__getitem__))
    return [edge for edge in possible if edge[0] in useful and edge[2] in useful]
