"""Finds the parts of a grammar that match nothing, and those that match the empty text, and takes both apart.

Both questions have one answer: a sequence has the property once all of its parts have it, and an alternation once
one of its options has, so counting down from the leaves visits each edge once. These passes read plain grammars, which
are made of sequences, alternations, repeats, rules, and leaves that match some text but not the empty one.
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
    """Answers for any node of a plain grammar, including nodes that are made later."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._nullable: dict[Node, bool] = {}
        self._nonempty: dict[Node, Node] = {}

    def is_nullable(self, node: Node) -> bool:
        if node not in self._nullable:
            _propagate(node, self._nullable, leaves=False)
        return self._nullable[node]

    def left_corners(self, node: Node) -> tuple[Node, ...]:
        """The children that a text of `node` can begin in."""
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

    def tighten_loops(self, root: Node) -> None:
        """Change in place each repeat of a nullable body to a repeat of the rest of that body."""
        for node in reachable((root,), children):
            if type(node) is Repeat and self.is_nullable(node.body):
                node.body, node.min = self.nonempty(node.body), 0

    def _without_empty(self, node: Node) -> Node:
        builder = self.builder
        match node:
            case Sequence():
                return self._begun(node.parts)
            case Alternation():
                return builder.alternation(*(self._nonempty[option] for option in node.options))
            case Repeat():
                return builder.repeat(self._nonempty[node.body], 1, node.max)
            case Rule():
                return builder.rule(node.name and f"{node.name}-nonempty", self._nonempty[node.body], node.path)
        return IMPOSSIBLE

    def _begun(self, parts: tuple[Node, ...]) -> Node:
        """Nullable `parts`, not all empty. Halving keeps the result small and shallow."""
        if len(parts) < 2:
            return self._nonempty[parts[0]] if parts else IMPOSSIBLE
        front, back = parts[: len(parts) // 2], parts[len(parts) // 2 :]
        return self.builder.alternation(self.builder.sequence(self._begun(front), *back), self._begun(back))


def _propagate(root: Node, answers: dict[Node, bool], *, leaves: bool) -> None:
    """Extend `answers` to the nodes below `root`, where leaves have the property or not."""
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
