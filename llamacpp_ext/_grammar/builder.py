"""Makes nodes in a normal form, and rewrites whole grammars into it.

A builder gives equal expressions the same node, folds away what is empty or impossible, and joins neighbouring
literals and character sets. It also puts a nameless rule around any expression that nests deeply, so that a pass may
recurse within one rule's body. It looks into no rule, so a rule may get its body afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from .._errors import LimitError
from .nodes import (
    EMPTY,
    IMPOSSIBLE,
    MAX_COUNT,
    Alternation,
    CharSet,
    Distinct,
    Graph,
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
# Only short things are copied into their parents. Otherwise a grammar whose rules each double the last would explode.
_MOST_SPLICED = 16
_LONGEST_JOINED = 200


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
        flat: list[Node] = []
        for part in parts:
            if part is IMPOSSIBLE:
                return IMPOSSIBLE
            for piece in part.parts if type(part) is Sequence and len(part.parts) <= _MOST_SPLICED else (part,):
                last = flat[-1] if flat else None
                if type(piece) is Literal and type(last) is Literal and len(last.text + piece.text) <= _LONGEST_JOINED:
                    flat[-1] = self.literal(last.text + piece.text)
                else:
                    flat.append(piece)
        if len(flat) < 2:
            return flat[0] if flat else EMPTY
        joined = tuple(flat)
        return self._nest((Sequence, joined), Sequence(joined), joined)

    def alternation(self, *options: Node) -> Node:
        flat: dict[Node, None] = {}
        for option in options:
            if type(option) is Alternation and len(option.options) <= _MOST_SPLICED:
                flat.update(dict.fromkeys(option.options))
            else:
                flat[option] = None
        kept = [option for option in flat if option is not EMPTY]
        characters = {option: ranges for option in kept if (ranges := ranges_of(option))}
        if len(characters) > 1:
            merged = self.char_set(span for ranges in characters.values() for span in ranges)
            kept = list(dict.fromkeys(merged if option in characters else option for option in kept))
        if len(kept) < 2:
            node = kept[0] if kept else IMPOSSIBLE
        else:
            joined = tuple(kept)
            node = self._nest((Alternation, joined), Alternation(joined), joined)
        return self.optional(node) if EMPTY in flat else node

    def repeat(self, body: Node, low: int, high: int | None) -> Node:
        if (high is not None and high < low) or (body is IMPOSSIBLE and low):
            return IMPOSSIBLE
        if high == 0 or body is EMPTY or body is IMPOSSIBLE:
            return EMPTY
        if low > MAX_COUNT:
            raise LimitError(f"A minimum count of {low} is above the limit of {MAX_COUNT}.")
        high = high and min(high, MAX_COUNT)
        if low == high == 1:
            return body
        # With at most one iteration required inside, the counts of nested repeats leave no gaps.
        if type(body) is Repeat and body.min <= 1:
            total = None if high is None or body.max is None else high * body.max
            return self.repeat(body.body, low * body.min, total)
        return self._nest((Repeat, body, low, high), Repeat(body, low, high), (body,))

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
                return replace(node, parts=tuple(parts[:-1]), separator=parts[-1])
            case Graph():
                edges = zip(node.edges, parts, strict=True)
                return replace(node, edges=tuple((source, label, target) for (source, _, target), label in edges))
        return node

    def _nest(self, key: Hashable, node: Node, parts: tuple[Node, ...]) -> Node:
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

    Recursive rules are copied as they are, around the copy of their body.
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


def ranges_of(node: Node) -> Ranges:
    """The code points of a node that stands for one character. Otherwise nothing."""
    if type(node) is Literal and len(node.text) == 1:
        return ((ord(node.text),) * 2,)
    return node.ranges if type(node) is CharSet else ()
