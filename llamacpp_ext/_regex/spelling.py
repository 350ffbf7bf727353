"""Spells a plain pattern as a JSON string, node by node, for when its automaton is too large to be a lexeme."""

from __future__ import annotations

from .._grammar.builder import Builder, rewrite
from .._grammar.json_spelling import Speller
from .._grammar.nodes import CharSet, Literal, Literals, Node, Spelling


def json_string_of(tree: Node, spelling: Spelling) -> Node:
    """With its quotes, or IMPOSSIBLE."""
    builder = Builder()
    speller = Speller(builder, spelling)

    def spell(node: Node, parts: list[Node]) -> Node:
        match node:
            case Literal():
                return speller.text(node.text)
            case Literals():
                return builder.alternation(*map(speller.text, node.options))
            case CharSet():
                return speller.characters(node.ranges)
        return builder.rebuild(node, parts)

    return builder.sequence(builder.literal('"'), rewrite(tree, spell), builder.literal('"'))
