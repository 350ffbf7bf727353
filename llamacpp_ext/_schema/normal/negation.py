"""The values that fail a subschema: the union of the ways in which one of its keywords can fail."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..forms import CONSTANTS, CONTAINERS, NULL, Form, Term, of_kinds
from ..read.keywords import APPLIED_IN_PLACE, DEPENDENCIES, REFERENCES, UNEVALUATED, kinds_affected
from ..read.subschemas import Subschema, negate
from ..sets.numbers import NumberSet
from ..sets.strings import StringSet
from . import assertions, unevaluated
from .algebra import unite
from .dependencies import dependencies, with_keys, without_keys
from .enums import adds_null, listed_values
from .key_order import without_declarations
from .oneof_index import OneOfIndex

if TYPE_CHECKING:
    from .normalizer import Normalizer

_UNIONS = frozenset({"anyOf", "oneOf"})


def subtract(form: Form, term: Term, normalizer: Normalizer) -> Form:
    """The values of `form` that fail a subschema."""
    undecided = normalizer.overlap.undecided(form, term)
    if not undecided:
        return form
    if isinstance(term, Subschema) and not term.keywords.isdisjoint(_UNIONS):
        # The negation of a whole union has many cases. Within `undecided`, most branches need no negating at all.
        failing = normalizer.guarded(negate(term), lambda: violating(term, undecided, normalizer))
    else:
        failing = normalizer.algebra.intersect(undecided, normalizer.form(negate(term)))
    return unite([_other_cases(form, undecided), failing])


def violating(schema: Subschema, within: Form, normalizer: Normalizer) -> Form:
    """The values of `within` that fail some keyword of a subschema."""
    failures = list(_failures(schema, normalizer))
    forms = []
    for keyword in sorted(schema.keywords & _UNIONS):
        branches, typed = schema.children(keyword), within.only(schema.kinds())
        forms.append(_failing_all(typed, branches, normalizer))
        if keyword == "oneOf":
            failures += _at_least_two([b for b in branches if normalizer.overlap.undecided(typed, b)], normalizer)
    form = unite([normalizer.algebra.intersect(within, without_declarations(unite(failures))), *forms])
    return replace(form, constants=form.constants & ~NULL) if adds_null(schema) else form


def _failures(schema: Subschema, normalizer: Normalizer) -> Iterator[Form]:
    """What fails each keyword but `anyOf` and `oneOf`."""
    scope = schema.scope
    keywords = schema.keywords - scope.dialect.borrowed
    if not (scope.dialect.ref_hides_siblings and "$ref" in keywords):
        # An ignored keyword may hold or fail for any value, so that ignoring never takes a valid value away.
        yield from (of_kinds(kinds_affected(keyword)) for keyword in schema.raw if keyword in scope.ignored)
    yield from assertions.violating(schema, keywords)
    for keyword in schema.raw:
        if keyword in APPLIED_IN_PLACE and keyword in keywords and keyword not in _UNIONS:
            yield from _failing(schema, keyword, normalizer)
    if not keywords.isdisjoint(UNEVALUATED):
        others = normalizer.before_unevaluated(schema)
        yield unevaluated.violating(schema, others, normalizer.algebra, normalizer.terms)


def _failing(schema: Subschema, keyword: str, normalizer: Normalizer) -> Iterator[Form]:
    if keyword in REFERENCES:
        yield normalizer.form(negate(schema.target(keyword)))
    elif keyword == "allOf":
        yield from [normalizer.form(negate(part)) for part in schema.children("allOf")]
    elif keyword == "not":
        yield normalizer.form(schema.child("not"))
    elif keyword == "if":
        condition = schema.child("if")
        if "then" in schema.keywords:
            yield subtract(normalizer.form(condition), schema.child("then"), normalizer)
        if "else" in schema.keywords:
            yield subtract(normalizer.form(negate(condition)), schema.child("else"), normalizer)
    elif keyword in DEPENDENCIES:
        for key, needed in dependencies(schema, keyword):
            if isinstance(needed, Term):
                yield subtract(with_keys((key,)), needed, normalizer)
            else:
                yield normalizer.algebra.intersect(with_keys((key,)), without_keys(needed))
    else:
        listed = listed_values(schema, keyword)
        numbers = NumberSet.of(listed.numbers).complement() if listed.numbers else [NumberSet.ANY]
        strings = StringSet.of(listed.texts).complement() if listed.texts else [StringSet.ANY]
        yield Form(CONSTANTS & ~listed.constants, tuple(numbers), (), tuple(strings))
        yield _failing_all(of_kinds(CONTAINERS), listed.containers, normalizer)


def _failing_all(form: Form, terms: list[Term], normalizer: Normalizer) -> Form:
    for term in terms:
        form = subtract(form, term, normalizer)
    return form


def _at_least_two(branches: list[Term], normalizer: Normalizer) -> Iterator[Form]:
    """The values that satisfy two of the branches, and so fail a `oneOf`."""
    by_tag = OneOfIndex(branches, normalizer.overlap)
    for index, branch in enumerate(branches if len(branches) > 1 else ()):
        own = normalizer.form(branch)
        for other in by_tag.candidates(own):
            if other > index:
                normalizer.effort.spend(1)
                yield normalizer.algebra.intersect(own, normalizer.form(branches[other]))


def _other_cases(form: Form, part: Form) -> Form:
    taken = {*part.numbers, *part.texts, *part.strings, *part.arrays, *part.objects}
    return Form(
        form.constants & ~part.constants,
        tuple(case for case in form.numbers if case not in taken),
        tuple(case for case in form.texts if case not in taken),
        tuple(case for case in form.strings if case not in taken),
        tuple(case for case in form.arrays if case not in taken),
        tuple(case for case in form.objects if case not in taken),
    )
