"""Finds the unproductive nodes of a grammar, which match no text, and the nullable ones, which match the empty text.

One worklist algorithm finds both the productive and the nullable nodes: a sequence has the property once all of its
parts have it, and an alternation once one of its options has. It visits each edge once.

The passes here read *plain* grammars: sequences, alternations, repeats and rules, over leaves that match some text but
not the empty one.
"""

from __future__ import annotations

from collections import defaultdict

from ..builder import Builder, rewrite
from ..nodes import EMPTY, IMPOSSIBLE, Alternation, Node, Repeat, Rule, Sequence, children
from ..walk import postorder, reachable


def prune(root: Node, builder: Builder) -> Node:
    """The grammar without the parts that can never complete. It is IMPOSSIBLE if no text matches."""
    completes: dict[Node, bool] = {}
    _propagate(root, completes, leaves=True)
    if all(completes.values()):
        return root
    return rewrite(
        root,
        lambda node, parts: builder.rebuild(node, parts) if completes[node] else IMPOSSIBLE,
        lambda node: children(node) if completes[node] else (),
    )


class Emptiness:
    """Nullability and left corners, computed on demand, so also for nodes that a pass makes later."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._nullable: dict[Node, bool] = {}
        self._nonempty: dict[Node, Node] = {}

    def is_nullable(self, node: Node) -> bool:
        if node not in self._nullable:
            _propagate(node, self._nullable, leaves=False)
        return self._nullable[node]

    def left_corners(self, node: Node) -> tuple[Node, ...]:
        """The children in which a match of `node` can begin: in a sequence, up to the first that is not nullable."""
        if type(node) is Sequence:
            for count, part in enumerate(node.parts, 1):
                if not self.is_nullable(part):
                    return node.parts[:count]
        return children(node)

    def nonempty(self, node: Node) -> Node:
        """`node` without the empty text. Its nullable left corners must not be left-recursive."""
        for each in postorder(node, lambda at: children(at) if self.is_nullable(at) else (), self._nonempty):
            self._nonempty[each] = self._without_empty(each) if self.is_nullable(each) else each
        return self._nonempty[node]

    def remove_empty_iterations(self, root: Node) -> None:
        """Rewrites in place each repeat of a nullable body, so that every iteration reads some text."""
        for node in reachable((root,), children):
            if type(node) is Repeat and self.is_nullable(node.body):
                node.body, node.min = self.nonempty(node.body), 0

    def _without_empty(self, node: Node) -> Node:
        builder = self.builder
        match node:
            case Sequence():
                return self._nonempty_sequence(node.parts)
            case Alternation():
                return builder.alternation(*(self._nonempty[option] for option in node.options))
            case Repeat():
                return builder.repeat(self._nonempty[node.body], 1, node.max)
            case Rule():
                return builder.rule(node.name and f"{node.name}-nonempty", self._nonempty[node.body], node.path)
        return IMPOSSIBLE

    def _nonempty_sequence(self, parts: tuple[Node, ...]) -> Node:
        """The sequence of nullable `parts`, without the empty text. Splitting in halves keeps it small and shallow."""
        if len(parts) < 2:
            return self._nonempty[parts[0]] if parts else IMPOSSIBLE
        front, back = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        return self.builder.alternation(
            self.builder.sequence(self._nonempty_sequence(front), *back), self._nonempty_sequence(back)
        )


def _propagate(root: Node, answers: dict[Node, bool], *, leaves: bool) -> None:
    """Adds to `answers` whether each node below `root` is productive (if `leaves`) or else nullable."""
    waiting: dict[Node, int] = {}
    parents: defaultdict[Node, list[Node]] = defaultdict(list)
    holding: list[Node] = []
    for node in reachable((root,), lambda at: () if at in answers else children(at)):
        if node in answers:
            holds = answers[node]
        else:
            parts = children(node)
            for part in parts:
                parents[part].append(node)
            if type(node) is Repeat and node.min == 0:
                waiting[node] = 0
            elif parts:
                waiting[node] = len(parts) if type(node) is Sequence else 1
            else:
                waiting[node] = 0 if node is EMPTY or (leaves and node is not IMPOSSIBLE) else 1
            holds = waiting[node] == 0
        if holds:
            holding.append(node)
    for node in holding:
        for parent in parents.get(node, ()):
            waiting[parent] -= 1
            if waiting[parent] == 0:
                holding.append(parent)
    answers.update((node, count <= 0) for node, count in waiting.items())
