"""Lowers an object case. Most are a plain list of members; size limits, witnesses and clauses need a state machine."""

from __future__ import annotations

from collections.abc import Iterable
from json.encoder import encode_basestring

from ..._grammar.constructors import alternation
from ..._grammar.nodes import IMPOSSIBLE, Literal, Node, Separated
from ..faults import too_complex
from ..forms import ANY_OBJECT, UNBOUNDED, ObjectCase, Term
from .any_order import in_any_order
from .context import Context
from .members import Openness, Region, extra_regions, named_keys
from .object_machine import ObjectMachine, TooManyFreeKeys
from .repeats import new_key


def lower_object(case: ObjectCase, context: Context, openness: Openness, path: str) -> Node:
    syntax = context.syntax
    if case is ANY_OBJECT:
        return syntax.any_object
    if case.has_additional or not case.has_properties:
        openness = Openness.OPEN
    ordered, unordered = named_keys(case, context, openness)
    required = case.required
    if len(ordered) < len(case.values) and not required.issubset(ordered + unordered):
        return IMPOSSIBLE
    regions = extra_regions(case, context, openness)
    members = in_any_order(case, ordered + unordered, regions, context, path) if context.any_order else None
    if members is None:
        if context.any_order:
            context.narrowed.append(("keys in declared order, since too many conditions relate them", path))
        members = _in_declared_order(case, ordered, unordered, regions, context, path)
    if openness is not Openness.OPEN and members is not IMPOSSIBLE:
        context.narrowed.append(("no extra keys", path))
    return syntax.object(members)


def _in_declared_order(
    case: ObjectCase, ordered: list[str], unordered: list[str], regions: list[Region], context: Context, path: str
) -> Node:
    counts = case.min > max(len(case.required), 1) or case.max < (UNBOUNDED if regions else len(ordered))
    if unordered or counts or case.witnesses or case.clauses:
        try:
            return ObjectMachine(case, ordered, unordered, regions, context, path).build()
        except TooManyFreeKeys:
            members = in_any_order(case, ordered + unordered, regions, context, path)
            if members is None:
                raise too_complex("too many conditions relate its keys") from None
            return members
    keys = [context.string(region.keys, key=True) for region in regions]
    fresh = new_key(key for key in keys if key is not IMPOSSIBLE)
    rest = [
        context.syntax.member(key, context.node(value), fresh) for key, (_, value) in zip(keys, regions, strict=True)
    ]
    return in_order(ordered, case.values, case.required, alternation(*rest), context, case.min)


def in_order(
    keys: Iterable[str], values: dict[str, Term], required: frozenset[str], rest: Node, context: Context, least: int = 0
) -> Node:
    """The members of `keys`, and then any number of `rest`. `least` is at most one, or met by the required keys."""
    members, needed, syntax = [], [], context.syntax
    for key in keys:
        value = context.node(values[key])
        if value is not IMPOSSIBLE:
            members.append(syntax.member(Literal(encode_basestring(key)), value))
            needed.append(key in required)
        elif key in required:
            return IMPOSSIBLE
    if least and not members and rest is IMPOSSIBLE:
        return IMPOSSIBLE
    nonempty = least > 0 and not required
    return Separated(tuple(members), tuple(needed), syntax.comma, None if rest is IMPOSSIBLE else rest, nonempty)
