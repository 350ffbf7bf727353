"""Turns tail recursion into loops.

`list ::= item ("," list)?` needs no stack, and neither does an automaton written as rules. As loops, they let the core
reuse a few cached states, where each level of recursion would make a new one, and they can be fused into lexemes.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..builder import Builder
from ..nodes import EMPTY, Alternation, Node, Repeat, Rule, Sequence, children
from ..walk import components, reachable
from .elimination import END, START, Edge, as_graph

_MOST_COPIED = 300_000


def loop_tail_calls(root: Node, builder: Builder) -> None:
    """Changes a plain grammar in place. Each rule gets a copy of its cycle's automaton, up to a limit on their size."""
    groups: dict[Node, list[Edge]] = {}
    nodes = []
    for node in reachable((root,), children):
        if type(node) is Rule:
            _call_once(node, builder)
        nodes.append(node)
    for members, cyclic in components(nodes, tail_children):
        if cyclic:
            edges = list(_edges(members, builder))
            groups.update((rule, edges) for rule in members if type(rule) is Rule)
    copied = 0
    for node in reachable((root,), children) if groups else ():
        if type(node) is Rule and node in groups and copied + len(groups[node]) <= _MOST_COPIED:
            copied += len(groups[node])
            node.body = as_graph(builder, [(START, EMPTY, node), *groups[node]])


def _call_once(rule: Rule, builder: Builder) -> None:
    """Writes `a ::= b a*` as the tail call `a ::= b a?`. The texts are the same, and no longer nest in every way."""
    body = rule.body
    if type(body) is Sequence and body.parts and type(last := body.parts[-1]) is Repeat and not last.min:
        called = last.body
        if called is rule or (type(called) is Rule and called.body is rule):
            rule.body = builder.sequence(*body.parts[:-1], builder.optional(called))


def tail_children(node: Node) -> tuple[Node, ...]:
    """The children in tail position."""
    if type(node) is Sequence:
        return node.parts[-1:]
    if type(node) is Rule or type(node) is Alternation or (type(node) is Repeat and node.max == 1):
        return children(node)
    return ()


def _edges(members: list[Node], builder: Builder) -> Iterator[Edge]:
    """An automaton with a state for each member, which means "what is left to read is a match of this member"."""
    group = set(members)
    for node in members:
        before = builder.sequence(*node.parts[:-1]) if type(node) is Sequence else EMPTY
        for corner in tail_children(node):
            yield (node, before, corner) if corner in group else (node, corner, END)
        if type(node) is Repeat and node.min == 0:
            yield node, EMPTY, END
