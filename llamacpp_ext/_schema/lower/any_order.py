"""Lowers an object whose keys may come in any order, to lists without repeats.

A list knows which members are required and how many there may be. Clauses and witnesses say more than that, so they are
multiplied out into variants of the object, each of which is one list.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from json.encoder import encode_basestring
from typing import NamedTuple

from ..._grammar.constructors import alternation
from ..._grammar.nodes import IMPOSSIBLE, Distinct, Fresh, Literal, Node
from ..faults import unenforceable
from ..forms import ANY, NOTHING, UNBOUNDED, ObjectCase, Term, Witness
from ..sets.strings import StringSet
from .context import Context
from .members import Region, split_by_keys, string_sets
from .repeats import MAX_NEEDED, may_run_out, new_key

MAX_VARIANTS = 256
_MAX_LISTED_KEYS = 1000


class _Variant(NamedTuple):
    values: dict[str, Term]
    """For each named key that may be present."""
    required: frozenset[str]
    extras: tuple[Region, ...] = ()
    """Each demands an extra member of its own."""


def in_any_order(case: ObjectCase, keys: list[str], regions: list[Region], context: Context, path: str) -> Node | None:
    """The members, without the braces. None if there would be too many variants."""
    values = {key: case.values[key] for key in keys}
    if regions and (case.witnesses or case.min > len(case.required) + 1):
        regions = _without_few_keys(case, values, regions, context)
    variants = [_Variant(values, case.required)]
    for clause in case.clauses:
        variants = _different(each for variant in variants for each in _with_clause(variant, clause, context))
        if len(variants) > MAX_VARIANTS:
            return None
    for witness in case.witnesses:
        variants = _different(
            each for variant in variants for each in _with_witness(variant, witness, regions, context)
        )
        if len(variants) > MAX_VARIANTS:
            return None
    members: dict[tuple[str, Term], Node] = {}
    return alternation(*[_as_list(case, variant, regions, members, context, path) for variant in variants])


def _without_few_keys(
    case: ObjectCase, values: dict[str, Term], regions: list[Region], context: Context
) -> list[Region]:
    """Moves each small set of extra keys into `values`, so that a key which is needed cannot be used up."""
    wanted = [string_sets(context.normalizer.form(witness.keys)) for witness in case.witnesses]
    listed: dict[str, None] = {}
    for region in (*regions, *(part for sets in wanted for part in split_by_keys(regions, sets)[0])):
        listed |= dict.fromkeys(region.keys.finite_values(_MAX_LISTED_KEYS) or ())
    if not listed:
        return regions
    values |= {key: context.normalizer.algebra.unnamed_value(case, key) for key in listed}
    others = StringSet(excluded=frozenset(listed))
    return [Region(keys & others, value) for keys, value in regions if not (keys & others).is_empty]


def _different(variants: Iterable[_Variant]) -> list[_Variant]:
    """Without duplicates, and cut short once they are too many."""
    found: dict[object, _Variant] = {}
    for variant in variants:
        found.setdefault((tuple(variant.values.values()), variant.required, variant.extras), variant)
        if len(found) > MAX_VARIANTS:
            break
    return list(found.values())


def _narrowed(
    variant: _Variant, values: dict[str, Term], required: frozenset[str], context: Context
) -> _Variant | None:
    """The variant itself if it implies the demands, and None if it contradicts them."""
    context.normalizer.effort.spend(1 + len(values) + len(variant.values) // 16)
    changed = {
        key: narrower
        for key, value in values.items()
        if value is not ANY
        and key in variant.values
        and (narrower := context.common(variant.values[key], value)) is not variant.values[key]
    }
    if not changed and required <= variant.required:
        return variant
    variant = variant._replace(values=variant.values | changed, required=variant.required | required)
    return None if any(variant.values.get(key, NOTHING) is NOTHING for key in variant.required) else variant


def _with_clause(variant: _Variant, clause: tuple[ObjectCase, ...], context: Context) -> list[_Variant]:
    options = [_narrowed(variant, option.values, option.required, context) for option in clause]
    return [variant] if any(option is variant for option in options) else list(filter(None, options))


def _with_witness(variant: _Variant, witness: Witness, regions: list[Region], context: Context) -> Iterator[_Variant]:
    """The witness is a named member, an extra one that an earlier witness demands, or a new extra one."""
    keys = context.normalizer.form(witness.keys)
    for key in filter(keys.has_text, variant.values):
        if named := _narrowed(variant, {key: witness.value}, frozenset({key}), context):
            yield named
    extras = variant.extras
    for index, candidates in enumerate([*([extra] for extra in extras), regions]):
        context.normalizer.effort.spend(16 * len(candidates))
        for region in split_by_keys(candidates, string_sets(keys))[0]:
            if (value := context.common(region.value, witness.value)) is not NOTHING:
                yield variant._replace(extras=(*extras[:index], Region(region.keys, value), *extras[index + 1 :]))


def _as_list(
    case: ObjectCase,
    variant: _Variant,
    regions: list[Region],
    members: dict[tuple[str, Term], Node],
    context: Context,
    path: str,
) -> Node:
    """`members` holds the named ones so far, for all variants to share."""
    syntax = context.syntax
    if members:
        context.normalizer.effort.spend(len(variant.values) // 2)
    parts, required = [], []
    for pair in variant.values.items():
        member = members.get(pair)
        if member is None:
            member = members[pair] = syntax.member(Literal(encode_basestring(pair[0])), context.node(pair[1]))
        if member is not IMPOSSIBLE:
            parts.append(member)
            required.append(pair[0] in variant.required)
        elif pair[0] in variant.required:
            return IMPOSSIBLE
    needed = max(case.min - len(variant.required), len(variant.extras))
    extras = _extra_members([*variant.extras, *regions], needed if variant.extras or needed > 1 else 0, context)
    demanded, rest = extras[: len(variant.extras)], extras[len(variant.extras) :]
    parts, required = parts + demanded, required + [True] * len(demanded)
    rest = [member for member in rest if member is not IMPOSSIBLE]
    if IMPOSSIBLE in demanded or sum(required) > case.max or (case.min > len(parts) and not rest):
        return IMPOSSIBLE
    high = None if case.max == UNBOUNDED else case.max
    node = Distinct(tuple(parts), syntax.comma, case.min, high, tuple(required), tuple(rest))
    if needed > 1 and (rest or demanded):
        if needed > MAX_NEEDED:
            raise unenforceable(case.min_path, f"for more than {MAX_NEEDED:,} free-form keys", "Lower it")
        context.counted.append((syntax.object(node), case.min_path or f"{path}/not"))
    return node


def _extra_members(regions: list[Region], needed: int, context: Context) -> list[Node]:
    """`needed` is how many of them the object is invalid without, or 0 if a repeated key cannot make it invalid."""
    keys = [context.string(region.keys, key=True) for region in regions]
    possible = [key for key in keys if key is not IMPOSSIBLE]
    fresh = Fresh(may_run_out(possible), is_counted=needed > 1) if needed else new_key(possible)
    return [
        context.syntax.member(key, context.node(region.value), fresh) for key, region in zip(keys, regions, strict=True)
    ]
