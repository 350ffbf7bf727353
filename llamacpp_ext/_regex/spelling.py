"""Spells a plain pattern as a JSON string, node by node, for when its automaton is too large to be a lexeme."""

from __future__ import annotations

from .._grammar.builder import Builder, rewrite
from .._grammar.json_spelling import Speller
from .._grammar.nodes import CharSet, Literal, Literals, Node, Spelling
from .._work import spend


def json_string_of(tree: Node, spelling: Spelling) -> Node:
    """With its quotes, or IMPOSSIBLE."""
    builder = Builder()
    speller = Speller(builder, spelling)

    def spell(node: Node, parts: list[Node]) -> Node:
        spend(4)
        match node:
            case Literal():
                spend(len(node.text))
                return speller.text(node.text)
            case Literals():
                spend(sum(map(len, node.options)))
                return builder.alternation(*map(speller.text, node.options))
            case CharSet():
                spend(16 * len(node.ranges))
                return speller.characters(node.ranges)
        return builder.rebuild(node, parts)

    return builder.sequence(builder.literal('"'), rewrite(tree, spell), builder.literal('"'))
