"""Hash-consing of nodes, and rewriting of whole grammars.

A `Builder` makes nodes with the functions of `constructors`, and returns the same node for equal expressions, so that
passes can compare them by identity. It also wraps any deeply nested expression in a nameless rule, so that a pass may
recurse within one rule's body.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from .._work import checkpoint
from . import constructors
from .nodes import (
    EMPTY,
    IMPOSSIBLE,
    Alternation,
    CharSet,
    Distinct,
    Graph,
    Lexeme,
    Literal,
    Node,
    Repeat,
    Rule,
    Separated,
    Sequence,
    children,
)
from .ranges import Ranges, text_ranges
from .walk import components, postorder

_DEEPEST = 12


class Builder:
    def __init__(self) -> None:
        self._made: dict[Hashable, Node] = {}
        self._depths: dict[Node, int] = {}

    def literal(self, text: str) -> Node:
        if not text:
            return EMPTY
        return self._made.get(text) or self._made.setdefault(text, Literal(text))

    def char_set(self, ranges: Iterable[tuple[int, int]]) -> Node:
        """`ranges` may overlap and be in any order."""
        merged = text_ranges(ranges)
        if not merged:
            return IMPOSSIBLE
        if len(merged) == 1 and merged[0][0] == merged[0][1]:
            return self.literal(chr(merged[0][0]))
        return self._made.setdefault((CharSet, merged), CharSet(merged))

    def sequence(self, *parts: Node) -> Node:
        return self._shared(constructors.sequence(*parts, make_literal=self.literal))

    def alternation(self, *options: Node) -> Node:
        """Also drops repeated options, merges those of one character into a set, and writes `x | ""` as `x?`."""
        flat = dict.fromkeys(constructors.flat_options(options))
        kept = [option for option in flat if option is not EMPTY]
        characters = {option: ranges for option in kept if (ranges := ranges_of(option))}
        if len(characters) > 1:
            merged = self.char_set(span for ranges in characters.values() for span in ranges)
            kept = list(dict.fromkeys(merged if option in characters else option for option in kept))
        node = self._shared(constructors.alternation(*kept))
        return self.optional(node) if EMPTY in flat else node

    def repeat(self, body: Node, low: int, high: int | None) -> Node:
        return self._shared(constructors.repeat(body, low, high))

    def optional(self, body: Node) -> Node:
        return self.repeat(body, 0, 1)

    def rule(self, name: str, body: Node, path: str = "") -> Node:
        """A rule that is not recursive."""
        if body is EMPTY or body is IMPOSSIBLE or (type(body) is Rule and name in ("", body.name)):
            return body
        return self._made.setdefault((Rule, name, body), Rule(name, body, path))

    def rebuild(self, node: Node, parts: list[Node]) -> Node:
        """`node` with `parts` in place of its children."""
        match node:
            case Literal():
                return self.literal(node.text)
            case CharSet():
                return self.char_set(node.ranges)
            case Sequence():
                return self.sequence(*parts)
            case Alternation():
                return self.alternation(*parts)
            case Repeat():
                return self.repeat(parts[0], node.min, node.max)
            case Rule():
                return self.rule(node.name, parts[0], node.path)
            case Separated():
                count = len(node.members)
                rest = None if node.rest is None else parts[-1]
                return replace(node, members=tuple(parts[:count]), separator=parts[count], rest=rest)
            case Distinct():
                count = len(node.parts)
                return replace(node, parts=tuple(parts[:count]), separator=parts[count], rest=tuple(parts[count + 1 :]))
            case Graph():
                edges = zip(node.edges, parts, strict=True)
                return replace(node, edges=tuple((source, label, target) for (source, _, target), label in edges))
        return node

    def _shared(self, node: Node) -> Node:
        """The first node made that equals `node`, inside a nameless rule if it is nested too deeply."""
        checkpoint()
        key: Hashable
        if type(node) is Sequence and node.parts:
            key = Sequence, (parts := node.parts)
        elif type(node) is Alternation and node.options:
            key = Alternation, (parts := node.options)
        elif type(node) is Repeat:
            key = Repeat, (parts := (node.body,)), node.min, node.max
        else:
            return node
        made = self._made.get(key)
        if made is None:
            depth = 1 + max([self._depths.get(part, 0) for part in parts])
            if depth < _DEEPEST:
                self._depths[node] = depth
            made = self._made[key] = node if depth < _DEEPEST else Rule("", node)
        return made


def rewrite(
    root: Node,
    rebuild: Callable[[Node, list[Node]], Node],
    parts_of: Callable[[Node], tuple[Node, ...]] = children,
) -> Node:
    """A copy of the grammar, in which each node is `rebuild(node, the copies of its parts)`.

    `rebuild` is not called for a recursive rule: its copy is a new rule around the copy of its body.
    """
    copies: dict[Node, Node] = {}

    def copy(node: Node) -> Node:
        for each in postorder(node, parts_of, copies):
            copies[each] = rebuild(each, [copies[part] for part in parts_of(each)])
        return copies[node]

    for members, cyclic in components((root,), parts_of):
        if cyclic:
            rules = {rule: Rule(rule.name, IMPOSSIBLE, rule.path) for rule in members if type(rule) is Rule}
            copies.update(rules.items())
            for rule, shell in rules.items():
                shell.body = copy(rule.body)
            for member in members:
                copy(member)
        else:
            copies[members[0]] = rebuild(members[0], [copies[part] for part in parts_of(members[0])])
    return copies[root]


def with_lexemes(root: Node, change: Callable[[Lexeme], Node]) -> Node:
    """The grammar with `change(lexeme)` for each lexeme. Parts in which nothing changes are shared with it."""
    builder = Builder()

    def rebuild(node: Node, parts: list[Node]) -> Node:
        if type(node) is Lexeme:
            return change(node)
        return node if tuple(parts) == children(node) else builder.rebuild(node, parts)

    return rewrite(root, rebuild)


def ranges_of(node: Node) -> Ranges:
    """The code points of a node that stands for one character. Otherwise nothing."""
    if type(node) is Literal and len(node.text) == 1:
        return ((ord(node.text),) * 2,)
    return node.ranges if type(node) is CharSet else ()
