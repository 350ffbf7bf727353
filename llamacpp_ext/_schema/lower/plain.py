"""Lowers the commonest objects and arrays without a normal form, which would take most of a small schema's time.

A plain object only lists its properties, and a plain array only names its items. The grammar is the one that their
normal form gives.
"""

from __future__ import annotations

from ..._automata import ANY_TEXT
from ..._grammar.nodes import IMPOSSIBLE, Lexeme, Node, Separated, Spelling
from ..._regex.language import is_text
from ..forms import ANY
from ..normal.assertions import required_keys
from ..read.subschemas import Subschema
from .context import Context
from .objects import in_order
from .repeats import NEW_KEY


def lower_plain(schema: Subschema, context: Context) -> Node | None:
    """For a subschema that `Subschema.is_plain_container`. None if it needs its normal form after all."""
    syntax = context.syntax
    if "items" in schema.keywords:
        item = syntax.item(context.node(schema.child("items")))
        return None if item is IMPOSSIBLE else syntax.array(Separated((), (), syntax.comma, item))
    values, required = schema.children_by_key("properties"), frozenset(required_keys(schema))
    if context.any_order or not values or not values.keys() >= required or not is_text("".join(values)):
        return None
    rest: Node = IMPOSSIBLE
    if schema.raw.get("additionalProperties", context.extra_keys):
        key = Lexeme(ANY_TEXT, Spelling.JSON_CANONICAL, excluded=tuple(sorted(values)), name="key")
        rest = syntax.member(key, context.nodes[ANY], NEW_KEY)
    members = in_order(values, values, required, rest, context)
    if members is IMPOSSIBLE:
        return None
    if rest is IMPOSSIBLE and "additionalProperties" not in schema.raw:
        context.narrowed.append(("no extra keys", schema.path))
    return syntax.object(members)
