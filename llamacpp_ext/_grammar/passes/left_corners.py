"""Removes left recursion, and long chains of rules that each begin with the next.

Both fall to the left-corner transform. Take a group of nodes, and read a text of one of them from the bottom up: it
begins with a node outside the group, which begins a member, which is completed by whatever follows in it, and in turn
begins another member. That is an automaton with a state "a text of this member has just ended" for each member. Its
first edge is never empty, and once its empty edges are removed no other is, so its rules cannot be left-recursive.
Recursion that is indirect, or hidden behind nullable parts, needs nothing more.

Both passes change the rules of a pruned plain grammar in place.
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
    for begun, (rule, _) in groups.items():
        rule.body = emptiness.builder.optional(begun) if emptiness.is_nullable(rule) else begun
    # Each rule gets its own copy of its group's automaton, so only the rules that are still called are worked out.
    for node in reachable((root,), children) if groups else ():
        if type(node) is Rule and node in groups:
            node.body = transform.apply(*groups[node], bodies)


def flatten_left_corners(root: Node, emptiness: Emptiness, deepest: int, cost: Callable[[Node], int]) -> None:
    """Keep the summed `cost` of any chain of left corners near `deepest`. There must be no left recursion.

    Chains that fork and join again and again are flattened too, since an engine that follows each never finishes.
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
        begun = transform.apply(rule, list(reachable(top, deep_corners)), {})
        rule.body = emptiness.builder.optional(begun) if emptiness.is_nullable(rule) else begun
        for made in postorder(rule.body, emptiness.left_corners, depths):
            measure(made)
        measure(rule)

    for top in nodes:
        for node in postorder(top, emptiness.left_corners, depths):
            measure(node)
            if type(node) is Rule and (depths[node] > deepest or paths[node] > most_paths):
                # Copying all the flat rules below, each time, would take quadratic space.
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
        skips: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        group = set(members)
        for source, label, target in self._edges(members, group, bodies):
            if label is not EMPTY:
                steps[source].append((emptiness.nonempty(label), target))
            if source is not START and emptiness.is_nullable(label):
                skips[source].append(target)
        skips[goal].append(END)
        self._spend(len(members) + sum(map(len, steps.values())), goal)

        # States with the same ways on are one state.
        rows: dict[tuple[tuple[Node, Hashable], ...], Hashable] = {}
        merged: dict[Hashable, Hashable] = {END: END}
        for state in dict.fromkeys([START, *(target for row in steps.values() for _, target in row)]):
            closure = list(reachable((state,), skips.__getitem__))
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
