"""Exports a grammar as GBNF with the same language. The passes are listed here, in order."""

from __future__ import annotations

from functools import partial

from ..._errors import ConstraintError
from ..builder import Builder, rewrite
from ..nodes import IMPOSSIBLE, Literals, Node, Repeat
from ..passes.counts import factor, is_large
from ..passes.emptiness import Emptiness, prune
from ..passes.left_corners import flatten_left_corners, remove_left_recursion
from ..passes.trie import trie
from .expand import Expander
from .printer import print_grammar

# llama.cpp refuses a chain of more than 256 left corners. The margin is for the rules that later passes add.
_DEEPEST_CHAIN = 160


def export(root: Node, *, approximate: bool = False) -> str:
    builder = Builder()
    expander = Expander(root, builder, approximate=approximate)
    plain = prune(expander.run(), builder)
    if plain is IMPOSSIBLE:
        raise ConstraintError("No text matches this constraint, so it has no grammar.")
    emptiness = Emptiness(builder)
    remove_left_recursion(plain, emptiness)
    emptiness.remove_empty_iterations(plain)
    flatten_left_corners(plain, emptiness, _DEEPEST_CHAIN, _chain_links)
    factored = rewrite(plain, partial(_factor, Builder()))
    header = ["Approximate: this grammar accepts more than the constraint does."] if expander.loosened else []
    return print_grammar(factored, header + list(dict.fromkeys(expander.loosened)))


def _chain_links(node: Node) -> int:
    """At most how many of llama.cpp's rules lie between `node` and its children."""
    return 12 if type(node) is Repeat and is_large(node) else 1


def _factor(builder: Builder, node: Node, parts: list[Node]) -> Node:
    """Factors large counts, and Literals into a trie. It runs last, so other passes see many options as one leaf."""
    if type(node) is Literals:
        if all(len(option) > 1 and option[0] == option[-1] == '"' for option in node.options):
            quote = builder.literal('"')
            return builder.sequence(quote, trie(builder, (text[1:-1] for text in node.options), builder.literal), quote)
        return trie(builder, node.options, builder.literal)
    return factor(builder, parts[0], node.min, node.max) if type(node) is Repeat else builder.rebuild(node, parts)
