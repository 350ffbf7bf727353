"""`unevaluatedProperties` and `unevaluatedItems`.

They are applied to an annotated form, in which each case records the keys and items that its subschemas evaluate.
Within one such case, the keyword acts as `additionalProperties` or `items` does on the remaining ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..forms import ANY, UNBOUNDED, ArrayCase, Form, KeyRules, ObjectCase, Term
from ..read.subschemas import Subschema, negate
from .algebra import Algebra
from .assertions import some_item, some_unnamed_key
from .terms import Terms

_ALL_KEYS = KeyRules(frozenset(), (), ANY)


def satisfying(schema: Subschema, form: Form, algebra: Algebra, terms: Terms) -> Form:
    if "unevaluatedProperties" in schema.keywords:
        value = schema.child("unevaluatedProperties")
        objects = (algebra.merge_objects(case, _other_keys(case, value)) for case in form.objects)
        form = replace(form, objects=tuple(filter(None, objects)))
    if "unevaluatedItems" in schema.keywords:
        item = schema.child("unevaluatedItems")
        arrays = (algebra.merge_arrays(case, _other_items(case, item, terms)) for case in form.arrays)
        form = replace(form, arrays=tuple(filter(None, arrays)))
    return form


def violating(schema: Subschema, form: Form, algebra: Algebra, terms: Terms) -> Form:
    """The values of `form`, which satisfies every other keyword of `schema`, that fail one of these two."""

    def objects(value: Term) -> Iterator[ObjectCase | None]:
        for case in form.objects:
            rules = _evaluated_keys(case, value)
            if rules is not None:
                yield algebra.merge_objects(case, some_unnamed_key(rules, negate(value)))

    def arrays(item: Term) -> Iterator[ArrayCase | None]:
        for case in form.arrays:
            if case.evaluated < UNBOUNDED:
                failing = terms.all_of(negate(item), *map(negate, case.contained))
                yield algebra.merge_arrays(case, some_item(case.evaluated, failing))

    value, item = schema.child("unevaluatedProperties"), schema.child("unevaluatedItems")
    return without_annotations(
        Form(
            arrays=() if item is ANY else tuple(filter(None, arrays(item))),
            objects=() if value is ANY else tuple(filter(None, objects(value))),
        )
    )


def without_annotations(form: Form) -> Form:
    return replace(
        form,
        arrays=tuple(replace(c, evaluated=0, contained=()) if c.evaluated or c.contained else c for c in form.arrays),
        objects=tuple(replace(case, evaluated=()) if case.evaluated else case for case in form.objects),
    )


def _evaluated_keys(case: ObjectCase, others: Term) -> KeyRules | None:
    """Rules under which each unevaluated key has a value in `others`, or None if every key is evaluated."""
    if any(rules.additional is not None for rules in case.evaluated):
        return None
    names = frozenset().union(*(rules.names for rules in case.evaluated))
    patterns = dict.fromkeys((keys, ANY) for rules in case.evaluated for keys, _ in rules.patterns)
    return KeyRules(names, tuple(patterns), others)


def _other_keys(case: ObjectCase, value: Term) -> ObjectCase:
    rules = _evaluated_keys(case, value)
    if rules is None or value is ANY:
        return ObjectCase(has_additional=True, evaluated=(_ALL_KEYS,))
    return ObjectCase(
        dict.fromkeys(sorted(rules.names), ANY), has_additional=True, rules=(rules,), evaluated=(_ALL_KEYS,)
    )


def _other_items(case: ArrayCase, item: Term, terms: Terms) -> ArrayCase:
    if case.evaluated == UNBOUNDED:
        return ArrayCase()
    return ArrayCase((ANY,) * case.evaluated, terms.any_of(item, *case.contained), evaluated=UNBOUNDED)
