"""From a Lark text to grammar nodes. The passes are listed here, in order."""

from __future__ import annotations

from .._errors import ConstraintError, LimitError
from .._grammar.builder import Builder, rewrite
from .._grammar.constructors import gather_literals
from .._grammar.nodes import IMPOSSIBLE, Alternation, Node
from .._grammar.passes.emptiness import Emptiness, prune
from .._grammar.passes.left_corners import remove_left_recursion
from .._grammar.passes.tail_calls import loop_tail_calls
from .boundaries import Boundaries
from .contexts import lalr_contexts
from .lexer import Lexer
from .limits import Work
from .loading import Importer, load
from .product import intersect_with_lexer
from .rules import Rules


def compile_grammar(text: str, source: str, start: str, importer: Importer) -> Node:
    builder, work = Builder(), Work()
    try:
        grammar = load(text, source, start, importer)
        rules = Rules(grammar, work)
        lexer = Lexer(grammar, rules, lalr_contexts(grammar, work), work)
        root = prune(intersect_with_lexer(rules, Boundaries(lexer, builder, work), builder, work), builder)
        if root is IMPOSSIBLE:
            raise ConstraintError(
                f"{source}: no text matches {start}. Check that each recursive rule has an alternative that ends, and "
                "that no terminal always takes the beginning of the next one, as the first does in INT INT."
            )
        remove_left_recursion(root, Emptiness(builder))
    except LimitError as error:
        raise LimitError(f"{source}: {error}") from None
    except RecursionError:
        raise LimitError(f"{source}: it is nested too deeply, or its files import one another.") from None
    loop_tail_calls(root, builder)

    def with_tries(node: Node, parts: list[Node]) -> Node:
        return builder.rebuild(node, gather_literals(parts) if type(node) is Alternation else parts)

    return rewrite(root, with_tries)
