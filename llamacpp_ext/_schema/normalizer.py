"""Works out the form of a term.

A subschema's form is what its typed keywords allow, intersected with each of its combinators. A negated subschema's
form is the union of the ways in which one keyword can fail. Both use the forms of subschemas that apply to the same
value, and neither needs the form of a child, so only a schema that applies itself to its own value has no form.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from .._errors import Error, LimitError
from . import assertions, unevaluated
from .algebra import Algebra, unite, without_declarations
from .enums import listed_values
from .faults import MAX_NESTING, Effort, Fault
from .forms import (
    ALL_KINDS,
    ANY,
    CONSTANTS,
    CONTAINERS,
    EMPTY,
    EVERYTHING,
    NOTHING,
    NULL,
    OBJECT,
    STRING,
    Conjunction,
    Disjunction,
    Form,
    ObjectCase,
    Term,
    of_kinds,
)
from .keywords import COMBINING, DEPENDENCIES, REFERENCES, UNEVALUATED, kinds_affected, pointer_step
from .numbers import NumberSet
from .overlap import Overlap
from .sources import Negation, Source, endless_reference, negate
from .strings import StringSet
from .terms import Terms, parts_of

_MAX_PEEK_DEPTH = 4
_APPLIED_IN_PLACE = COMBINING - UNEVALUATED - {"then", "else", "nullable"}
_PLAIN_ENUM = frozenset({"type", "enum"})
_NOT_OBJECTS = of_kinds(ALL_KINDS & ~OBJECT)


class _Unfinished(Exception):
    """A form is needed in order to work out that same form."""

    def __init__(self, term: Term) -> None:
        self.term = term


class Normalizer:
    def __init__(self) -> None:
        self.terms = Terms()
        self.effort = Effort()
        self.emptied_by: dict[Term, str] = {}
        """For an impossible subschema, the combinator that took away its last values."""
        self._annotated: dict[Term, Form] = {}
        self._unfinished: set[tuple[Term, bool]] = set()
        self._peek_depth = 0

    @cached_property
    def algebra(self) -> Algebra:
        return Algebra(self.terms, self.effort, self._peek)

    @cached_property
    def _overlap(self) -> Overlap:
        return Overlap(self.effort, self._peek)

    def form(self, term: Term) -> Form:
        try:
            return self._form(term)
        except _Unfinished as loop:
            raise endless_reference(loop.term) from None

    def _peek(self, term: Term) -> Form | None:
        """A child's form, if it can be had in the middle of its parent's. It only serves to save work."""
        if term.form is not None or self._peek_depth >= _MAX_PEEK_DEPTH or 2 * len(self._unfinished) > MAX_NESTING:
            return term.form
        self._peek_depth += 1
        try:
            return self._form(term)
        except _Unfinished:
            return None
        finally:
            self._peek_depth -= 1

    def _form(self, term: Term, annotate: bool = False) -> Form:
        """With `annotate`: only arrays and objects, in cases that record what is evaluated."""
        annotate = annotate and isinstance(term, Source)
        form = self._annotated.get(term) if annotate else term.form
        if form is not None:
            return form
        try:
            if type(term) is Source and not annotate and term.keywords.isdisjoint(COMBINING):
                form = assertions.satisfying(term, self.terms)
            else:
                form = self._combined(term, annotate)
        except Error as error:
            raise Fault(term.path or "#", str(error), type(error)) from None
        if annotate:
            self._annotated[term] = form
        else:
            term.form = form
        return form

    def _combined(self, term: Term, annotate: bool) -> Form:
        if (term, annotate) in self._unfinished:
            raise _Unfinished(term)
        if len(self._unfinished) >= MAX_NESTING:
            raise LimitError(f"references and combinators are nested more than {MAX_NESTING} deep. Flatten them.")
        self._unfinished.add((term, annotate))
        try:
            if isinstance(term, Source):
                return self._satisfying(term, annotate)
            if isinstance(term, Negation):
                form = without_declarations(unite(self._violating(term.source)))
                return replace(form, constants=form.constants & ~NULL) if _adds_null(term.source) else form
            if isinstance(term, Conjunction):
                return self._conjunction(term)
            assert isinstance(term, Disjunction)
            return unite([self._form(part) for part in term.parts])
        finally:
            self._unfinished.remove((term, annotate))

    def _conjunction(self, term: Conjunction) -> Form:
        form, parts = term.base.form, term.parts[len(parts_of(term.base)) :]
        if form is None:
            form, parts = EVERYTHING, term.parts
        self.effort.spend(4 + len(term.parts))
        for part in parts:
            if not isinstance(part, Negation):
                form = self.algebra.intersect(form, self._form(part))
        for part in parts:
            if isinstance(part, Negation):
                form = self._subtract(form, part.source)
        return form

    def _subtract(self, form: Form, term: Term) -> Form:
        undecided = self._overlap.undecided(form, term)
        if not undecided:
            return form
        return unite([_other_cases(form, undecided), self.algebra.intersect(undecided, self._form(negate(term)))])

    def _satisfying(self, source: Source, annotate: bool) -> Form:
        keywords = source.keywords
        if keywords <= _PLAIN_ENUM and not annotate and source.kinds() & STRING:
            listed = listed_values(source, "enum")
            if listed.texts and not (listed.constants or listed.numbers or listed.containers):
                return Form(texts=tuple(listed.texts))
        if annotate:
            return unevaluated.satisfying(source, self._applied(source, CONTAINERS, True), self.algebra, self.terms)
        if keywords.isdisjoint(UNEVALUATED):
            form = self._applied(source, ALL_KINDS, False)
        else:
            containers = unevaluated.without_annotations(self._form(source, True))
            form = unite([self._applied(source, ALL_KINDS & ~CONTAINERS, False), containers])
        return replace(form, constants=form.constants | NULL) if _adds_null(source) else form

    def _applied(self, source: Source, kinds: int, annotate: bool) -> Form:
        """The values of `kinds` that satisfy every keyword but the two `unevaluated` ones."""
        form = EVERYTHING
        if not source.keywords <= COMBINING:
            form = assertions.satisfying(source, self.terms, annotate=annotate)
        if kinds != ALL_KINDS:
            form = form.only(kinds)
        before: list[str] = []
        after: list[str] = []
        for keyword in source.raw:
            if keyword == "properties":
                before, after = after, []
            elif keyword in _APPLIED_IN_PLACE and keyword in source.keywords:
                after.append(keyword)
        # Working outwards from `properties` keeps keys in order of appearance, while its cases prune from the start.
        for keyword in (*after, *reversed(before)):
            if not form:
                break
            form = self._apply(source, keyword, form, annotate, keyword in before)
            if not form and not annotate:
                self.emptied_by[source] = keyword
        return form

    def _apply(self, source: Source, keyword: str, form: Form, annotate: bool, first: bool) -> Form:
        if keyword == "not":
            return self._subtract(form, source.child("not"))
        if keyword == "oneOf":
            return self._exactly_one(source.children("oneOf"), form, annotate, first)
        if keyword == "anyOf" and annotate:
            return self._some(source.children("anyOf"), form, first)
        factors = list(self._factors(source, keyword, annotate))
        for factor in reversed(factors) if first else factors:
            form = self.algebra.intersect(form, factor, right_first=first)
        return form

    def _factors(self, source: Source, keyword: str, annotate: bool) -> Iterator[Form]:
        """Forms whose intersection is what one keyword allows."""
        if keyword in REFERENCES:
            yield self._form(source.target(keyword), annotate)
        elif keyword == "allOf":
            yield from [self._form(part, annotate) for part in source.children("allOf")]
        elif keyword == "anyOf":
            yield unite([self._form(branch) for branch in source.children("anyOf")])
        elif keyword == "if":
            if annotate or not source.keywords.isdisjoint(("then", "else")):
                yield self._conditional(source, annotate)
        elif keyword in DEPENDENCIES:
            for key, needed in _dependencies(source, keyword):
                if isinstance(needed, Term):
                    present = self.algebra.intersect(_with_keys((key,), ()), self._form(needed, annotate))
                else:
                    present = _with_keys((*needed, key), needed)
                yield unite([_NOT_OBJECTS, _without_keys((key,)), present])
        else:
            listed = listed_values(source, keyword)
            yield unite([listed.scalars(), *map(self._form, listed.containers)])

    def _exactly_one(self, branches: list[Term], form: Form, annotate: bool, first: bool) -> Form:
        rivals = self._overlap.rivals(branches)
        alone = []
        for index, branch in enumerate(branches):
            own = self.algebra.intersect(form, self._form(branch, annotate), right_first=first)
            for rival in rivals(own):
                if rival != index and own:
                    own = self._subtract(own, branches[rival])
            alone.append(own)
        return unite(alone)

    def _some(self, branches: list[Term], form: Form, first: bool) -> Form:
        """`anyOf`, with cases for each set of branches that hold, since every one of them evaluates something."""
        matched, unmatched = EMPTY, form
        for branch in branches:
            holding = self.algebra.intersect(unite([matched, unmatched]), self._form(branch, True), right_first=first)
            matched, unmatched = unite([holding, self._subtract(matched, branch)]), self._subtract(unmatched, branch)
        return matched

    def _conditional(self, source: Source, annotate: bool) -> Form:
        intersect, condition = self.algebra.intersect, source.child("if")
        holding = self._form(condition, annotate)
        tested = tuple({key: None for case in holding.objects for key in case.declared + case.listed})
        form = unite(
            [
                intersect(without_declarations(holding), self._form(source.child("then"), annotate)),
                self._subtract(self._form(source.child("else"), annotate), condition),
            ]
        )
        if not tested:
            return form
        declaring = ObjectCase(dict.fromkeys(tested, ANY), declared=tested, tested=frozenset(tested))
        return intersect(replace(EVERYTHING, objects=(declaring,)), form)

    def _violating(self, source: Source) -> Iterator[Form]:
        scope = source.scope
        keywords = source.keywords - scope.dialect.borrowed
        if not (scope.dialect.ref_hides_siblings and "$ref" in keywords):
            # An ignored keyword may hold or fail for any value, so that ignoring never takes a valid value away.
            yield from (of_kinds(kinds_affected(keyword)) for keyword in source.raw if keyword in scope.ignored)
        yield from assertions.violating(source, keywords)
        for keyword in source.raw:
            if keyword in _APPLIED_IN_PLACE and keyword in keywords:
                yield from self._failing(source, keyword)
        if not keywords.isdisjoint(UNEVALUATED):
            yield unevaluated.violating(source, self._applied(source, CONTAINERS, True), self.algebra, self.terms)

    def _failing(self, source: Source, keyword: str) -> Iterator[Form]:
        """Forms whose union is what one combinator refuses."""
        if keyword in REFERENCES:
            yield self._form(negate(source.target(keyword)))
        elif keyword == "allOf":
            yield from [self._form(negate(part)) for part in source.children("allOf")]
        elif keyword == "not":
            yield self._form(source.child("not"))
        elif keyword in ("anyOf", "oneOf"):
            branches = source.children(keyword)
            yield self._outside(of_kinds(source.kinds()), branches)
            if keyword == "oneOf":
                yield from self._at_least_two(branches)
        elif keyword == "if":
            condition = source.child("if")
            if "then" in source.keywords:
                yield self._subtract(self._form(condition), source.child("then"))
            if "else" in source.keywords:
                yield self._subtract(self._form(negate(condition)), source.child("else"))
        elif keyword in DEPENDENCIES:
            for key, needed in _dependencies(source, keyword):
                present = _with_keys((key,), ())
                if isinstance(needed, Term):
                    yield self._subtract(present, needed)
                else:
                    yield self.algebra.intersect(present, _without_keys(needed))
        else:
            listed = listed_values(source, keyword)
            numbers = NumberSet.of(listed.numbers).complement() if listed.numbers else [NumberSet.ANY]
            strings = StringSet.of(tuple(listed.texts)).complement() if listed.texts else [StringSet.ANY]
            yield Form(CONSTANTS & ~listed.constants, tuple(numbers), (), tuple(strings))
            yield self._outside(of_kinds(CONTAINERS), listed.containers)

    def _outside(self, form: Form, terms: list[Term]) -> Form:
        for term in terms:
            form = self._subtract(form, term)
        return form

    def _at_least_two(self, branches: list[Term]) -> Iterator[Form]:
        rivals = self._overlap.rivals(branches)
        for index, branch in enumerate(branches):
            own = self._form(branch)
            for rival in rivals(own):
                if rival > index:
                    self.effort.spend(1)
                    yield self.algebra.intersect(own, self._form(branches[rival]))


def _adds_null(source: Source) -> bool:
    """OpenAPI's `nullable` adds null to a schema, but not to a list of values."""
    keywords = source.keywords
    if "nullable" not in keywords or source.raw["nullable"] is not True:
        return False
    return all(listed_values(source, keyword).constants & NULL for keyword in keywords & {"enum", "const"})


def _dependencies(source: Source, keyword: str) -> Iterator[tuple[str, Term | tuple[str, ...]]]:
    for key, needed in source.mapping(keyword).items():
        path = f"{source.path}/{keyword}/{pointer_step(key)}"
        if keyword == "dependentRequired" or (keyword == "dependencies" and isinstance(needed, list | tuple)):
            if keys := assertions.key_list(needed, path):
                yield key, keys
        elif (term := source.scope.read(needed, source.name, path)) is not ANY:
            yield key, term


def _with_keys(keys: tuple[str, ...], dependent: tuple[str, ...]) -> Form:
    return Form(objects=(ObjectCase(dict.fromkeys(keys, ANY), frozenset(keys), dependent=frozenset(dependent)),))


def _without_keys(keys: tuple[str, ...]) -> Form:
    """Objects that lack at least one of `keys`."""
    return Form(objects=tuple(ObjectCase({key: NOTHING}) for key in keys))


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
