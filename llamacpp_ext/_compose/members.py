"""Finds the members of objects in the grammar of a JSON value."""

from __future__ import annotations

import json
from collections import defaultdict

from .._grammar import nodes
from .._grammar.walk import reachable


def is_member(node: nodes.Node) -> bool:
    """Whether `node` is a key, a colon and a value, in its first three parts."""
    if type(node) is not nodes.Sequence or len(node.parts) < 3:
        return False
    colon = node.parts[1]
    pieces = colon.parts if type(colon) is nodes.Sequence else (colon,)
    texts = [piece.text for piece in pieces if type(piece) is nodes.Literal]
    return texts in ([":"], [": "]) and len(pieces) <= 4


def outside_members(node: nodes.Node) -> tuple[nodes.Node, ...]:
    return () if is_member(node) else nodes.children(node)


def named_members(*roots: nodes.Node) -> dict[str, list[nodes.Node]]:
    """The values of each declared key of the outermost objects."""
    found = defaultdict(list)
    for node in filter(is_member, reachable(roots, outside_members)):
        key, _, value, *_ = nodes.children(node)
        if type(key) is nodes.Literal:
            found[json.loads(key.text)].append(value)
    return dict(found)
