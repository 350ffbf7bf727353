"""The left-corner transform, which removes left recursion and shortens long chains of left corners.

A left corner of a node is a child in which its match can begin. Take a group of nodes, such as one left-recursive
cycle, and parse one of its members bottom up. The text starts with a left corner from outside the group. The rest of
that corner's parent follows, which completes the parent. The parent may be the left corner of another member, whose
rest follows in turn, and so on up to the goal. For `sum ::= sum "+" term | term` that gives `term ("+" term)*`.

These steps form an automaton with a state "this member has just been completed" for each member. Once its empty edges
are removed, every edge reads some text, so the rules made from it are not left-recursive. The same holds where the
recursion is indirect, or hidden behind nullable parts.

Both passes take a pruned plain grammar (see `emptiness`), and change its rules in place.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator

from ..._errors import LimitError
from ..nodes import EMPTY, IMPOSSIBLE, Node, Repeat, Rule, Sequence, children
from ..walk import components, postorder, reachable
from .elimination import END, START, Edge, as_rules
from .emptiness import Emptiness

_MOST_WORK = 1_000_000
_SHALLOW = 8


def remove_left_recursion(root: Node, emptiness: Emptiness) -> None:
    transform = _Transform(emptiness, shallow=False)
    groups: dict[Node, tuple[Rule, list[Node]]] = {}
    for members, cyclic in components(reachable((root,), children), emptiness.left_corners):
        for rule in members if cyclic else ():
            if type(rule) is Rule:
                groups[Rule("", IMPOSSIBLE, rule.path)] = rule, members
    bodies = {rule: rule.body for rule, _ in groups.values()}
    for nonempty_body, (rule, _) in groups.items():
        rule.body = emptiness.builder.optional(nonempty_body) if emptiness.is_nullable(rule) else nonempty_body
    # Each rule needs its own copy of its group's automaton, so only rules that are still reachable are transformed.
    for node in reachable((root,), children) if groups else ():
        if type(node) is Rule and node in groups:
            node.body = transform.apply(*groups[node], bodies)


def flatten_left_corners(root: Node, emptiness: Emptiness, deepest: int, cost: Callable[[Node], int]) -> None:
    """Keep the summed `cost` of any chain of left corners near `deepest`. There must be no left recursion.

    A rule with very many distinct chains is flattened too: llama.cpp follows each one, which takes exponential time.
    """
    transform = _Transform(emptiness, shallow=True)
    flattened: set[Node] = set()
    depths: dict[Node, int] = {}
    paths: dict[Node, int] = {}
    nodes = list(reachable((root,), children))
    most_paths = 10_000 + 2 * sum(len(children(node)) for node in nodes)

    def measure(node: Node) -> None:
        corners = emptiness.left_corners(node)
        depths[node] = cost(node) + max([depths[corner] for corner in corners], default=0)
        paths[node] = sum([paths[corner] for corner in corners]) or 1

    def flatten(rule: Rule, kept: Container[Node]) -> None:
        def deep_corners(node: Node) -> list[Node]:
            return [each for each in emptiness.left_corners(node) if depths[each] > _SHALLOW and each not in kept]

        top: list[Node] = [rule]
        nonempty_body = transform.apply(rule, list(reachable(top, deep_corners)), {})
        rule.body = emptiness.builder.optional(nonempty_body) if emptiness.is_nullable(rule) else nonempty_body
        for made in postorder(rule.body, emptiness.left_corners, depths):
            measure(made)
        measure(rule)

    for top in nodes:
        for node in postorder(top, emptiness.left_corners, depths):
            measure(node)
            if type(node) is Rule and (depths[node] > deepest or paths[node] > most_paths):
                # First without inlining the rules that are flat already: always doing so takes quadratic space.
                flatten(node, flattened)
                if depths[node] > deepest // 2 or paths[node] > most_paths // 2:
                    flatten(node, ())
                flattened.add(node)


class _Transform:
    def __init__(self, emptiness: Emptiness, *, shallow: bool) -> None:
        self.emptiness = emptiness
        self.shallow = shallow
        self.builder = emptiness.builder
        self.work = 0

    def apply(self, goal: Rule, members: list[Node], bodies: dict[Rule, Node]) -> Node:
        """The nonempty texts of `goal`. `bodies` has the former bodies of rules that have been changed."""
        emptiness = self.emptiness
        steps: defaultdict[Hashable, list[tuple[Node, Hashable]]] = defaultdict(list)
        empty_edges: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        group = set(members)
        for source, label, target in self._edges(members, group, bodies):
            if label is not EMPTY:
                steps[source].append((emptiness.nonempty(label), target))
            if source is not START and emptiness.is_nullable(label):
                empty_edges[source].append(target)
        empty_edges[goal].append(END)
        self._spend(len(members) + sum(map(len, steps.values())), goal)

        # Removes the empty edges, and merges states that have the same outgoing edges.
        rows: dict[tuple[tuple[Node, Hashable], ...], Hashable] = {}
        merged: dict[Hashable, Hashable] = {END: END}
        for state in dict.fromkeys([START, *(target for row in steps.values() for _, target in row)]):
            closure = list(reachable((state,), empty_edges.__getitem__))
            row = [step for skipped in closure for step in steps.get(skipped, [(EMPTY, END)] if skipped is END else ())]
            merged[state] = START if state is START else rows.setdefault(tuple(row), state)
            self._spend(len(closure) + len(row), goal)
        edges = [(START, label, merged[target]) for label, target in steps[START]]
        edges += [(state, label, merged[target]) for row, state in rows.items() for label, target in row]
        return as_rules(self.builder, edges, goal.name, shallow=self.shallow)

    def _edges(self, members: list[Node], group: set[Node], bodies: dict[Rule, Node]) -> Iterator[Edge]:
        def begin(corner: Node, state: Hashable) -> Edge:
            return (corner, EMPTY, state) if corner in group else (START, corner, state)

        for node in members:
            corners = (bodies[node],) if type(node) is Rule and node in bodies else self.emptiness.left_corners(node)
            if type(node) is Sequence:
                yield from (begin(corner, (node, at + 1)) for at, corner in enumerate(corners))
                yield from (((node, at), node.parts[at], (node, at + 1)) for at in range(1, len(corners)))
                yield (node, len(corners)), self.builder.sequence(*node.parts[len(corners) :]), node
            elif type(node) is Repeat:
                low = 0 if self.emptiness.is_nullable(node) else node.min - 1
                yield begin(node.body, (node, 1))
                yield (node, 1), self.builder.repeat(node.body, low, node.max and node.max - 1), node
            else:
                yield from (begin(corner, node) for corner in corners)

    def _spend(self, work: int, goal: Rule) -> None:
        self.work += work
        if self.work > _MOST_WORK:
            place = goal.path or (f"Rule {goal.name}" if goal.name else "The grammar")
            raise LimitError(
                f"{place}: too many rules begin with one another; rewriting them takes over {_MOST_WORK:,} steps. "
                "Write lists as repetitions, such as item (separator item)*."
            )
