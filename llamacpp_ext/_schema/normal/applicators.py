"""The form of a subschema with applicators: the form of its assertions, intersected with that of each applicator."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..forms import ALL_KINDS, CONTAINERS, EMPTY, EVERYTHING, NULL, OBJECT, STRING, Form, Term, of_kinds
from ..read.keywords import APPLIED_IN_PLACE, COMBINING, DEPENDENCIES, REFERENCES, UNEVALUATED
from ..read.subschemas import Subschema
from . import assertions, unevaluated
from .algebra import unite
from .dependencies import dependencies, with_keys, without_keys
from .enums import adds_null, listed_values
from .key_order import as_dependent, declaring_tested_keys, with_own_order, without_declarations
from .negation import subtract
from .oneof_index import OneOfIndex

if TYPE_CHECKING:
    from .normalizer import Normalizer

_PLAIN_ENUM = frozenset({"type", "enum"})
_NOT_OBJECTS = of_kinds(ALL_KINDS & ~OBJECT)


def satisfying(
    schema: Subschema, normalizer: Normalizer, *, annotate: bool = False, present: tuple[str, ...] = ()
) -> Form:
    """The values that satisfy a subschema, less the objects that lack a key of `present`."""
    keywords = schema.keywords
    if annotate:
        return unevaluated.satisfying(
            schema, before_unevaluated(schema, normalizer), normalizer.algebra, normalizer.terms
        )
    if keywords <= _PLAIN_ENUM and schema.kinds() & STRING:
        listed = listed_values(schema, "enum")
        if listed.texts and not (listed.constants or listed.numbers or listed.containers):
            return Form(texts=tuple(listed.texts))
    application = _Application(schema, normalizer, False)
    if keywords.isdisjoint(UNEVALUATED):
        form = application.form(ALL_KINDS, present)
    else:
        containers = unevaluated.without_annotations(normalizer.annotated(schema))
        form = unite([application.form(ALL_KINDS & ~CONTAINERS), containers])
    return replace(form, constants=form.constants | NULL) if adds_null(schema) else form


def before_unevaluated(schema: Subschema, normalizer: Normalizer) -> Form:
    """The annotated arrays and objects that satisfy every keyword but the two `unevaluated` ones."""
    return _Application(schema, normalizer, True).form(CONTAINERS)


class _Application:
    def __init__(self, schema: Subschema, normalizer: Normalizer, annotate: bool) -> None:
        self._schema, self._normalizer, self._annotate = schema, normalizer, annotate
        self._form_of = normalizer.annotated if annotate else normalizer.form
        self._comes_first = False
        """Whether the keyword being applied is written before `properties`. Its keys are then generated first."""

    def form(self, kinds: int, present: tuple[str, ...] = ()) -> Form:
        schema, form = self._schema, EVERYTHING
        if not schema.keywords <= COMBINING:
            form = assertions.satisfying(schema, self._normalizer.terms, annotate=self._annotate)
        if kinds != ALL_KINDS:
            form = form.only(kinds)
        own = form.objects[0].declared if form.objects else ()
        if present:
            form = self._intersect(form, unite([_NOT_OBJECTS, with_keys(present)]))
        before: list[str] = []
        after: list[str] = []
        for keyword in schema.raw:
            if keyword == "properties":
                before, after = after, []
            elif keyword in APPLIED_IN_PLACE and keyword in schema.keywords:
                after.append(keyword)
        # Start from `properties`, which rules out the most cases. Going outwards from it keeps keys in written order.
        for keyword in (*after, *reversed(before)):
            if not form:
                break
            self._comes_first = keyword in before
            form = self._apply(keyword, form)
            if not form and not self._annotate:
                self._normalizer.emptied_by[schema] = keyword
        return with_own_order(form, own) if before and own else form

    def _intersect(self, form: Form, other: Form) -> Form:
        return self._normalizer.algebra.intersect(form, other, right_first=self._comes_first)

    def _apply(self, keyword: str, form: Form) -> Form:
        schema = self._schema
        if keyword == "not":
            return subtract(form, schema.child("not"), self._normalizer)
        if keyword == "oneOf":
            return self._exactly_one(schema.children("oneOf"), form)
        if keyword == "anyOf":
            branches = schema.children("anyOf")
            if self._annotate:
                return self._each_subset(branches, form)
            return self._intersect(form, unite([self._form_of(branch) for branch in branches]))
        factors = list(self._factors(keyword, form))
        for factor in reversed(factors) if self._comes_first else factors:
            form = self._intersect(form, factor)
        return form

    def _factors(self, keyword: str, form: Form) -> Iterator[Form]:
        """The forms that `form` must be intersected with to apply one keyword."""
        schema = self._schema
        if keyword in REFERENCES or keyword == "allOf":
            parts = schema.children("allOf") if keyword == "allOf" else [schema.target(keyword)]
            yield from [self._part(part, parts, form) for part in parts]
        elif keyword == "if":
            if self._annotate or not schema.keywords.isdisjoint(("then", "else")):
                yield self._conditional()
        elif keyword in DEPENDENCIES:
            for key, needed in dependencies(schema, keyword):
                if isinstance(needed, Term):
                    present = self._normalizer.algebra.intersect(with_keys((key,)), as_dependent(self._form_of(needed)))
                else:
                    present = with_keys((*needed, key), needed)
                yield unite([_NOT_OBJECTS, without_keys((key,)), present])
        else:
            listed = listed_values(schema, keyword)
            yield unite([listed.scalars(), *map(self._normalizer.form, listed.containers)])

    def _part(self, part: Term, siblings: list[Term], form: Form) -> Form:
        """The form of one part of an `allOf`, or of a reference's target.

        The branches of a `oneOf` are disjoint only if their discriminator is required, which is often stated in a
        sibling. So a `oneOf` is normalised with the keys that its siblings require.
        """
        if not self._annotate and isinstance(part, Subschema) and "oneOf" in part.keywords and part.form is None:
            self._normalizer.effort.spend(len(siblings))
            keys = {
                key for other in siblings if isinstance(other, Subschema) for key in assertions.required_keys(other)
            }
            present = tuple(sorted(keys.union(form.objects[0].required) if len(form.objects) == 1 else keys))
            if present:
                return self._normalizer.guarded(part, lambda: satisfying(part, self._normalizer, present=present))
        return self._form_of(part)

    def _exactly_one(self, branches: list[Term], form: Form) -> Form:
        by_tag = OneOfIndex(branches, self._normalizer.overlap)
        alone = []
        for index, branch in enumerate(branches):
            own = self._intersect(form, self._form_of(branch))
            for other in by_tag.candidates(own):
                if other != index and own:
                    own = subtract(own, branches[other], self._normalizer)
            alone.append(own)
        return unite(alone)

    def _each_subset(self, branches: list[Term], form: Form) -> Form:
        """`anyOf` under `unevaluated*`: a case for each subset of branches, since all that hold add annotations."""
        matched, unmatched = EMPTY, form
        for branch in branches:
            holding = self._intersect(unite([matched, unmatched]), self._form_of(branch))
            matched = unite([holding, subtract(matched, branch, self._normalizer)])
            unmatched = subtract(unmatched, branch, self._normalizer)
        return matched

    def _conditional(self) -> Form:
        schema, intersect = self._schema, self._normalizer.algebra.intersect
        condition = schema.child("if")
        holding = self._form_of(condition)
        then = intersect(without_declarations(holding), self._form_of(schema.child("then")))
        otherwise = subtract(self._form_of(schema.child("else")), condition, self._normalizer)
        return intersect(declaring_tested_keys(holding), unite([then, otherwise]))
