r"""Removes each `\b` that always holds, such as the one in `(yes|no)\b$`.

An assertion makes the whole pattern need one automaton, which may be too large. A word boundary always holds if all
that can stand on one side of it is word characters, and all on the other side is other characters or the text's edge.
"""

from __future__ import annotations

from typing import NamedTuple

from .._grammar.constructors import sequence
from .._grammar.nodes import EMPTY, Alternation, CharSet, Literal, Literals, Node, Repeat, Rule, children
from .._grammar.ranges import Ranges, is_subset, of_characters
from .._grammar.walk import postorder, reachable
from .._work import spend
from .assertions import WordBoundary

_MAX_DEPTH = 12
_MAX_VISITS = 20_000

# What may stand on one side of a position, as bits.
_NOT_WORD, _WORD = 1, 2
_EDGE = _NOT_WORD


class _Ends(NamedTuple):
    first: int
    last: int
    nullable: bool


def without_idle_boundaries(tree: Node) -> Node:
    """`tree` matches whole texts."""
    for boundary in [node for node in reachable([tree], children) if type(node) is WordBoundary]:
        tree = _Removal(tree, boundary).rewrite(tree, _EDGE, _EDGE, 0)
    return tree


class _Removal:
    def __init__(self, tree: Node, boundary: WordBoundary) -> None:
        self.boundary = boundary
        self.ends: dict[Node, _Ends] = {}
        self.holders: set[Node] = {boundary}
        self.visits = 0
        for node in postorder(tree, _parts, self.ends):
            self.ends[node] = self._ends_of(node)
            if not self.holders.isdisjoint(_parts(node)):
                self.holders.add(node)

    def rewrite(self, node: Node, before: int, after: int, depth: int) -> Node:
        if node is self.boundary:
            is_idle = not (before & _NOT_WORD or after & _WORD) or not (before & _WORD or after & _NOT_WORD)
            return EMPTY if is_idle else node
        if node not in self.holders or depth > _MAX_DEPTH or self.visits > _MAX_VISITS:
            return node
        self.visits += len(children(node))
        spend(len(children(node)))
        if type(node) is Alternation:
            return Alternation(tuple(self.rewrite(option, before, after, depth + 1) for option in node.options))
        if type(node) is Repeat:
            first, last, _ = self.ends[node.body] if node.max != 1 else (0, 0, False)
            return Repeat(self.rewrite(node.body, before | last, after | first, depth + 1), node.min, node.max)
        parts = children(node)
        ends = [self.ends[part] for part in parts]
        befores = _running(before, [(each.last, each.nullable) for each in ends])
        afters = _running(after, [(each.first, each.nullable) for each in reversed(ends)])
        places = zip(parts, befores[:-1], reversed(afters[:-1]), strict=True)
        return sequence(*(self.rewrite(*place, depth + 1) for place in places))

    def _ends_of(self, node: Node) -> _Ends:
        if type(node) is CharSet:
            kinds = self._kinds(node.ranges)
            return _Ends(kinds, kinds, False)
        if isinstance(node, Literal | Literals):
            texts = (node.text,) if isinstance(node, Literal) else node.options
            first, last = (self._kinds(of_characters({text[end] for text in texts if text})) for end in (0, -1))
            return _Ends(first, last, "" in texts)
        parts = [self.ends[part] for part in _parts(node)]
        if type(node) is Alternation:
            first = _running(0, [(part.first, True) for part in parts])[-1]
            last = _running(0, [(part.last, True) for part in parts])[-1]
            return _Ends(first, last, any(part.nullable for part in parts))
        first = _running(0, [(part.first, part.nullable) for part in reversed(parts)])[-1]
        last = _running(0, [(part.last, part.nullable) for part in parts])[-1]
        return _Ends(first, last, all(part.nullable for part in parts) or (type(node) is Repeat and not node.min))

    def _kinds(self, ranges: Ranges) -> int:
        spend(1 + len(ranges) // 8)
        word, other = self.boundary.word, self.boundary.other
        return (0 if is_subset(ranges, word) else _NOT_WORD) | (0 if is_subset(ranges, other) else _WORD)


def _parts(node: Node) -> tuple[Node, ...]:
    """An assertion reads nothing, so it counts as an empty sequence."""
    return () if isinstance(node, Rule) else children(node)


def _running(kinds: int, parts: list[tuple[int, bool]]) -> list[int]:
    """What may have been read last, before each part and after them all. A part is its kinds and its nullability."""
    found = [kinds]
    for own, nullable in parts:
        found.append(own | found[-1] if nullable else own)
    return found
