"""Tracks which keys a form declares, and in what order, as subschemas are combined.

That decides the order of generated keys, and which keys a closed object has. It never changes the set of valid values.
"""

from __future__ import annotations

from dataclasses import replace

from ..forms import ANY, EVERYTHING, Form, ObjectCase


def merged_order(left: ObjectCase, right: ObjectCase) -> tuple[tuple[str, ...], frozenset[str]]:
    """The `declared` and `tested` of an intersection."""
    if not right.declared:
        return left.declared, left.tested
    if not (left.tested or right.tested):
        return tuple(dict.fromkeys(left.declared + right.declared)), left.tested
    settled = left.tested.intersection(right.declared) - right.tested
    kept = tuple(key for key in left.declared if key not in settled)
    return tuple(dict.fromkeys(kept + right.declared)), (left.tested - settled) | right.tested.difference(left.declared)


def with_own_order(form: Form, own: tuple[str, ...]) -> Form:
    """Also allows the order of `properties`, `own`, where a combinator written before it has reordered those keys."""
    cases, keys = [], set(own)
    for case in form.objects:
        cases.append(case)
        if tuple(key for key in case.declared if key in keys) != own:
            others = tuple(key for key in case.declared if key not in keys)
            cases.append(replace(case, declared=own + others))
    return form if len(cases) == len(form.objects) else replace(form, objects=tuple(cases))


def without_declarations(form: Form) -> Form:
    """For the form of an `if` or a `not`, whose `properties` neither order an object's keys nor close it."""
    objects = tuple(
        replace(case, declared=(), listed=(), tested=frozenset(), has_properties=False, has_additional=False)
        if case.declared or case.listed or case.has_properties or case.has_additional
        else case
        for case in form.objects
    )
    return form if objects == form.objects else replace(form, objects=objects)


def declaring_tested_keys(condition: Form) -> Form:
    """A form that allows every value and declares the keys that an `if` tests, so that a closed object has them."""
    keys = tuple({key: None for case in condition.objects for key in case.declared + case.listed})
    case = ObjectCase(dict.fromkeys(keys, ANY), declared=keys, tested=frozenset(keys))
    return replace(EVERYTHING, objects=(case,)) if keys else EVERYTHING


def as_dependent(form: Form) -> Form:
    """For a dependency's schema, whose required keys have no fixed place unless they are declared."""
    objects = (replace(case, listed=(), dependent=case.dependent.union(case.listed)) for case in form.objects)
    return Form(objects=tuple(objects))
