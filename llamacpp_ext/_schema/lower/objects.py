"""Lowers an object case. Most are a plain list of members; size limits, witnesses and clauses need a state machine."""

from __future__ import annotations

from json.encoder import encode_basestring

from ..._grammar.constructors import alternation
from ..._grammar.nodes import IMPOSSIBLE, Distinct, Literal, Node, Separated
from ..forms import ANY_OBJECT, UNBOUNDED, ObjectCase
from .context import Context
from .members import Openness, extra_regions, named_keys
from .object_machine import ObjectMachine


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
    counts = case.min > max(len(required), 1) or case.max < (UNBOUNDED if regions else len(ordered))
    if unordered or counts or case.witnesses or case.clauses:
        members = ObjectMachine(case, ordered, unordered, regions, context, path).build()
    else:
        rest = [syntax.member(context.string(keys, key=True), context.node(value)) for keys, value in regions]
        members = _in_order(case, ordered, alternation(*rest), context)
    if openness is not Openness.OPEN and members is not IMPOSSIBLE:
        context.narrowed.append(("no extra keys", path))
    return syntax.object(members)


def _in_order(case: ObjectCase, keys: list[str], rest: Node, context: Context) -> Node:
    members, required = [], []
    for key in keys:
        value = context.node(case.values[key])
        if value is not IMPOSSIBLE:
            members.append(context.syntax.member(Literal(encode_basestring(key)), value))
            required.append(key in case.required)
        elif key in case.required:
            return IMPOSSIBLE
    if case.min and not members and rest is IMPOSSIBLE:
        return IMPOSSIBLE
    nonempty = case.min > 0 and not case.required
    if context.any_order:
        others = () if rest is IMPOSSIBLE else (rest,)
        return Distinct(tuple(members), context.syntax.comma, int(nonempty), None, tuple(required), others)
    return Separated(
        tuple(members), tuple(required), context.syntax.comma, None if rest is IMPOSSIBLE else rest, nonempty
    )
