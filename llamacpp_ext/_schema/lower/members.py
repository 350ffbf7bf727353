"""Decides which members an object may have, and in what order.

Declared keys come first, then keys that are only required, then the rest in any order. The keys that are named nowhere
are split into regions, such that the patterns treat all keys of one region alike.
"""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ..._regex.language import is_text
from ..faults import too_complex
from ..forms import ANY, NOTHING, Form, KeyRules, ObjectCase, Term
from ..sets.strings import StringSet
from ..sets.unions import outside
from .context import Context

_MAX_UNORDERED_KEYS = 4
"""Keys that may come in any order cost a state for each subset, so more than this many keep one order."""
_MAX_REGIONS = 256
_STEPS_PER_REGION = 16


class Openness(IntEnum):
    """Which keys an object with `properties` and no `additionalProperties` may have beyond those."""

    CLOSED = 0
    NEEDED = 1
    """Only those that a negation needs, such as a key that makes another branch of a `oneOf` fail."""
    OPEN = 2


class Region(NamedTuple):
    """A set of extra keys that all allow the same values."""

    keys: StringSet
    value: Term


def named_keys(case: ObjectCase, context: Context, openness: Openness) -> tuple[list[str], list[str]]:
    """The named keys that may be present: those in a fixed order, and those that may come in any order."""
    ordered = list(case.declared)
    unordered: list[str] = []
    if len(ordered) < len(case.values):
        placed = dict.fromkeys(case.declared + case.listed)
        ordered = list(placed)
        unordered = [key for key, value in case.values.items() if key not in placed and value is not NOTHING]
        if openness is not Openness.OPEN:
            unordered = [key for key in unordered if _is_asked_for(key, case, openness)]
        if case.clauses or len(unordered) > _MAX_UNORDERED_KEYS:
            ordered, unordered = ordered + unordered, []
    if case.keys is not ANY or not is_text("".join(case.values)):
        names = context.normalizer.form(case.keys)
        ordered, unordered = (
            [key for key in keys if is_text(key) and names.has_text(key)] for keys in (ordered, unordered)
        )
    return ordered, unordered


def _is_asked_for(key: str, case: ObjectCase, openness: Openness) -> bool:
    if key in case.dependent or (openness is Openness.NEEDED and (key in case.required or case.clauses)):
        return True
    return any(key in keys for rules in case.rules for keys, _ in rules.patterns)


def string_sets(form: Form) -> tuple[StringSet, ...]:
    return (*form.strings, StringSet.of(form.texts)) if form.texts else form.strings


def extra_regions(case: ObjectCase, context: Context, openness: Openness) -> list[Region]:
    """The regions of the keys that `case` does not name. Some may be empty, and then lower to IMPOSSIBLE."""
    has_patterns = False
    for rules in case.rules:
        if rules.patterns:
            has_patterns = True
        elif rules.additional is NOTHING:
            return []
    if openness is not Openness.OPEN and not has_patterns:
        return []
    unnamed = StringSet(excluded=frozenset(case.values))
    if case.keys is ANY and not case.rules:
        return [Region(unnamed, ANY)]
    regions = [(Region(keys, ANY), False) for keys in string_sets(context.normalizer.form(case.keys))]
    for rules in case.rules:
        regions = [
            (part, matched or matched_now)
            for region, matched in regions
            for part, matched_now in _split(region, rules, context)
        ]
    return [Region(keys & unnamed, value) for (keys, value), matched in regions if matched or openness is Openness.OPEN]


def _split(region: Region, rules: KeyRules, context: Context) -> Iterable[tuple[Region, bool]]:
    """The parts of a region under one schema's rules, each with whether a pattern matches it."""
    parts = [(region, False)]
    for pattern, value in rules.patterns:
        before, parts = parts, []
        for (keys, so_far), matched in before:
            context.normalizer.effort.spend(_STEPS_PER_REGION)
            narrower = context.common(so_far, value)
            if matched and narrower is so_far:
                parts.append((Region(keys, so_far), True))
                continue
            if narrower is not NOTHING and not (keys & pattern).is_empty:
                parts.append((Region(keys & pattern, narrower), True))
            parts += ((Region(keys & others, so_far), matched) for others in pattern.complement())
        if len(parts) > _MAX_REGIONS:
            raise too_complex(f"overlapping patterns split the keys into more than {_MAX_REGIONS} kinds")
    for (keys, value), matched in parts:
        if not matched and rules.additional is not None:
            value = context.common(value, rules.additional)
        if value is not NOTHING:
            yield Region(keys, value), matched


def split_by_keys(regions: list[Region], sets: tuple[StringSet, ...]) -> tuple[list[Region], list[Region]]:
    """The nonempty parts of `regions` inside the union of `sets`, and those outside it."""
    inside = [Region(keys & others, value) for keys, value in regions for others in sets]
    beyond = [Region(part, value) for keys, value in regions for part in outside(sets, (keys,))]
    return [region for region in inside if not region.keys.is_empty], beyond
