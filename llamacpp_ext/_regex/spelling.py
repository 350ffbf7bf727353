"""Spells a plain pattern as a JSON string, node by node, for when its automaton is too large to be a lexeme."""

from __future__ import annotations

from dataclasses import replace
from json.encoder import encode_basestring

from .._grammar.nodes import Alternation, CharSet, Literal, Literals, Node, Repeat, Sequence, children
from .ranges import contains, of_characters, without

_ESCAPED = '"\\' + "".join(map(chr, range(0x20)))
_QUOTE = Literal('"')


def json_string_of(tree: Node) -> Node:
    """With its quotes, and with every character spelled as `json.dumps(..., ensure_ascii=False)` does."""
    spelled: dict[Node, Node] = {}
    pending = [tree]
    while pending:
        node = pending.pop()
        if waiting := [child for child in children(node) if child not in spelled]:
            pending += (node, *waiting)
        elif node not in spelled:
            spelled[node] = _spell(node, tuple(spelled[child] for child in children(node)))
    return Sequence((_QUOTE, spelled[tree], _QUOTE))


def _spell(node: Node, inner: tuple[Node, ...]) -> Node:
    match node:
        case Literal():
            return Literal(_escape(node.text))
        case Literals():
            return Literals(tuple(map(_escape, node.options)))
        case CharSet():
            escapes = tuple(_escape(character) for character in _ESCAPED if contains(node.ranges, ord(character)))
            raw = CharSet(without(node.ranges, of_characters(_ESCAPED)))
            return Alternation((raw, Literals(escapes))) if escapes else node
        case Repeat():
            return replace(node, body=inner[0])
        case Sequence():
            return Sequence(inner)
        case Alternation():
            return Alternation(inner)
    raise TypeError(f"A plain pattern has no {type(node).__name__}.")


def _escape(text: str) -> str:
    return encode_basestring(text)[1:-1]
