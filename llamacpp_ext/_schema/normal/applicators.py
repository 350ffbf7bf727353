"""The form of a subschema with combinators: what its typed keywords allow, intersected with what each of those does."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ..forms import ALL_KINDS, CONTAINERS, EMPTY, EVERYTHING, NULL, OBJECT, STRING, Form, Term, of_kinds
from ..read.keywords import APPLIED_IN_PLACE, COMBINING, DEPENDENCIES, REFERENCES, UNEVALUATED
from ..read.subschemas import Source
from . import assertions, unevaluated
from .algebra import unite
from .dependencies import dependencies, with_keys, without_keys
from .enums import adds_null, listed_values
from .key_order import as_dependent, declaring_tested_keys, with_own_order, without_declarations
from .negation import subtract
from .oneof_index import Rivals

if TYPE_CHECKING:
    from .normalizer import Normalizer

_PLAIN_ENUM = frozenset({"type", "enum"})
_NOT_OBJECTS = of_kinds(ALL_KINDS & ~OBJECT)


def satisfying(
    source: Source, normalizer: Normalizer, *, annotate: bool = False, present: tuple[str, ...] = ()
) -> Form:
    """Objects that lack a key of `present` are left out."""
    keywords = source.keywords
    if annotate:
        return unevaluated.satisfying(
            source, before_unevaluated(source, normalizer), normalizer.algebra, normalizer.terms
        )
    if keywords <= _PLAIN_ENUM and source.kinds() & STRING:
        listed = listed_values(source, "enum")
        if listed.texts and not (listed.constants or listed.numbers or listed.containers):
            return Form(texts=tuple(listed.texts))
    application = _Application(source, normalizer, False)
    if keywords.isdisjoint(UNEVALUATED):
        form = application.form(ALL_KINDS, present)
    else:
        containers = unevaluated.without_annotations(normalizer.annotated(source))
        form = unite([application.form(ALL_KINDS & ~CONTAINERS), containers])
    return replace(form, constants=form.constants | NULL) if adds_null(source) else form


def before_unevaluated(source: Source, normalizer: Normalizer) -> Form:
    """The annotated arrays and objects that satisfy every keyword but the two `unevaluated` ones."""
    return _Application(source, normalizer, True).form(CONTAINERS)


class _Application:
    def __init__(self, source: Source, normalizer: Normalizer, annotate: bool) -> None:
        self._source, self._normalizer, self._annotate = source, normalizer, annotate
        self._form_of = normalizer.annotated if annotate else normalizer.form
        self._comes_first = False
        """Whether the keyword being applied stands before `properties`, so that its keys do too."""

    def form(self, kinds: int, present: tuple[str, ...] = ()) -> Form:
        source, form = self._source, EVERYTHING
        if not source.keywords <= COMBINING:
            form = assertions.satisfying(source, self._normalizer.terms, annotate=self._annotate)
        if kinds != ALL_KINDS:
            form = form.only(kinds)
        own = form.objects[0].declared if form.objects else ()
        if present:
            form = self._intersect(form, unite([_NOT_OBJECTS, with_keys(present)]))
        before: list[str] = []
        after: list[str] = []
        for keyword in source.raw:
            if keyword == "properties":
                before, after = after, []
            elif keyword in APPLIED_IN_PLACE and keyword in source.keywords:
                after.append(keyword)
        # Working outwards from `properties` keeps keys in order of appearance, while its cases prune from the start.
        for keyword in (*after, *reversed(before)):
            if not form:
                break
            self._comes_first = keyword in before
            form = self._apply(keyword, form)
            if not form and not self._annotate:
                self._normalizer.emptied_by[source] = keyword
        return with_own_order(form, own) if before and own else form

    def _intersect(self, form: Form, other: Form) -> Form:
        return self._normalizer.algebra.intersect(form, other, right_first=self._comes_first)

    def _apply(self, keyword: str, form: Form) -> Form:
        source = self._source
        if keyword == "not":
            return subtract(form, source.child("not"), self._normalizer)
        if keyword == "oneOf":
            return self._exactly_one(source.children("oneOf"), form)
        if keyword == "anyOf":
            branches = source.children("anyOf")
            if self._annotate:
                return self._each_subset(branches, form)
            return self._intersect(form, unite([self._form_of(branch) for branch in branches]))
        factors = list(self._factors(keyword, form))
        for factor in reversed(factors) if self._comes_first else factors:
            form = self._intersect(form, factor)
        return form

    def _factors(self, keyword: str, form: Form) -> Iterator[Form]:
        """Forms whose intersection with `form` is that of one keyword."""
        source = self._source
        if keyword in REFERENCES or keyword == "allOf":
            parts = source.children("allOf") if keyword == "allOf" else [source.target(keyword)]
            yield from [self._part(part, parts, form) for part in parts]
        elif keyword == "if":
            if self._annotate or not source.keywords.isdisjoint(("then", "else")):
                yield self._conditional()
        elif keyword in DEPENDENCIES:
            for key, needed in dependencies(source, keyword):
                if isinstance(needed, Term):
                    present = self._normalizer.algebra.intersect(with_keys((key,)), as_dependent(self._form_of(needed)))
                else:
                    present = with_keys((*needed, key), needed)
                yield unite([_NOT_OBJECTS, without_keys((key,)), present])
        else:
            listed = listed_values(source, keyword)
            yield unite([listed.scalars(), *map(self._normalizer.form, listed.containers)])

    def _part(self, part: Term, siblings: list[Term], form: Form) -> Form:
        """A `oneOf` is far simpler if it knows that its tag is required, and that is often said beside it."""
        if not self._annotate and isinstance(part, Source) and "oneOf" in part.keywords and part.form is None:
            self._normalizer.effort.spend(len(siblings))
            keys = {key for other in siblings if isinstance(other, Source) for key in assertions.required_keys(other)}
            present = tuple(sorted(keys.union(form.objects[0].required) if len(form.objects) == 1 else keys))
            if present:
                return self._normalizer.guarded(part, lambda: satisfying(part, self._normalizer, present=present))
        return self._form_of(part)

    def _exactly_one(self, branches: list[Term], form: Form) -> Form:
        rivals = Rivals(branches, self._normalizer.overlap)
        alone = []
        for index, branch in enumerate(branches):
            own = self._intersect(form, self._form_of(branch))
            for rival in rivals.of(own):
                if rival != index and own:
                    own = subtract(own, branches[rival], self._normalizer)
            alone.append(own)
        return unite(alone)

    def _each_subset(self, branches: list[Term], form: Form) -> Form:
        """`anyOf`, with cases for each set of branches that hold, since every one of them evaluates something."""
        matched, unmatched = EMPTY, form
        for branch in branches:
            holding = self._intersect(unite([matched, unmatched]), self._form_of(branch))
            matched = unite([holding, subtract(matched, branch, self._normalizer)])
            unmatched = subtract(unmatched, branch, self._normalizer)
        return matched

    def _conditional(self) -> Form:
        source, intersect = self._source, self._normalizer.algebra.intersect
        condition = source.child("if")
        holding = self._form_of(condition)
        then = intersect(without_declarations(holding), self._form_of(source.child("then")))
        otherwise = subtract(self._form_of(source.child("else")), condition, self._normalizer)
        return intersect(declaring_tested_keys(holding), unite([then, otherwise]))
