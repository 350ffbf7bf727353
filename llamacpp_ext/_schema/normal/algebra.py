"""Union and intersection of forms.

Intersection distributes over the two unions, case by case, and drops the products whose children are already known to
be empty. Where that would give too many object cases (with many dependencies, say), a union that constrains only named
keys is kept as a clause instead, which `lower.clauses` enforces key by key.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from ..faults import Effort, limited_cases
from ..forms import ANY, ANY_ARRAY, ANY_OBJECT, EVERYTHING, NOTHING, ArrayCase, Form, ObjectCase, Term, Witness
from ..sets.numbers import NumberSet
from ..sets.strings import StringSet
from ..sets.unions import Scalars, intersect_unions
from .key_order import merged_order
from .key_rules import value_terms
from .terms import Terms

_T = TypeVar("_T")
_MAX_MULTIPLIED = 16
_MAX_ADDED = 3
_STEPS_PER_SET = 8


def unite(forms: Iterable[Form]) -> Form:
    parts = [form for form in forms if form]
    if len(parts) == 1:
        return parts[0]
    constants = 0
    for form in parts:
        constants |= form.constants
    numbers = _distinct(form.numbers for form in parts)
    strings = _distinct(form.strings for form in parts)
    any_string = StringSet.ANY in strings
    return Form(
        constants,
        (NumberSet.ANY,) if NumberSet.ANY in numbers else numbers,
        () if any_string else _distinct(form.texts for form in parts),
        (StringSet.ANY,) if any_string else strings,
        _distinct(form.arrays for form in parts),
        _distinct(form.objects for form in parts),
    )


def _distinct(groups: Iterable[tuple[_T, ...]]) -> tuple[_T, ...]:
    return tuple({member: None for group in groups for member in group})


class Algebra:
    """`peek` gives a term's form, or None if that is not known yet."""

    def __init__(self, terms: Terms, effort: Effort, peek: Callable[[Term], Form | None]) -> None:
        self._terms = terms
        self._effort = effort
        self._peek = peek

    def intersect(self, left: Form, right: Form, *, right_first: bool = False) -> Form:
        """Keys keep their order, with those of `left` first unless `right_first` is set."""
        if left is EVERYTHING:
            return right
        if right is EVERYTHING:
            return left
        form = Form(left.constants & right.constants)
        if left.numbers and right.numbers:
            form.numbers = self._scalars(left.numbers, right.numbers, NumberSet.ANY)
        if left.strings and right.strings:
            form.strings = self._scalars(left.strings, right.strings, StringSet.ANY)
        if left.texts or right.texts:
            form.texts = _distinct([self._texts_in(left.texts, right), self._texts_in(right.texts, left)])
        if left.arrays and right.arrays:
            merged = (self.merge_arrays(one, other) for one in left.arrays for other in right.arrays)
            form.arrays = limited_cases(case for case in merged if case is not None)
        if left.objects and right.objects:
            form.objects = self._objects(left.objects, right.objects, right_first)
        return form

    def common(self, left: Term, right: Term) -> Term:
        """The conjunction of two terms, simplified to NOTHING or to `left` where its form shows that."""
        term = self._terms.both(left, right)
        if term is left or term is right:
            return term
        form = self._peek(term)
        if form is None:
            return term
        return NOTHING if not form else left if form is left.form else term

    def _is_empty(self, term: Term) -> bool:
        form = self._peek(term)
        return form is not None and not form

    def _scalars(
        self, left: tuple[Scalars, ...], right: tuple[Scalars, ...], everything: Scalars
    ) -> tuple[Scalars, ...]:
        if right[0] is everything:
            return left
        if left[0] is everything:
            return right
        found: list[Scalars] = []
        for one in left:
            self._effort.spend(_STEPS_PER_SET * len(right))
            found += intersect_unions([one], right)
        return limited_cases(found)

    def _texts_in(self, texts: tuple[str, ...], form: Form) -> tuple[str, ...]:
        if not texts or (form.strings and form.strings[0] is StringSet.ANY):
            return texts
        self._effort.spend((len(texts) * (1 + len(form.strings)) + len(form.texts)) // 16)
        listed = set(form.texts)
        return tuple(text for text in texts if text in listed or any(text in strings for strings in form.strings))

    def merge_arrays(self, left: ArrayCase, right: ArrayCase) -> ArrayCase | None:
        if left is ANY_ARRAY or right is ANY_ARRAY:
            return right if left is ANY_ARRAY else left
        low, high = max(left.min, right.min), min(left.max, right.max)
        length = min(max(len(left.prefix), len(right.prefix)), high)
        self._effort.spend(4 + length)
        if low > high:
            return None
        items = [self.common(left.item(index), right.item(index)) for index in range(length + (length < high))]
        if NOTHING in items:
            high = items.index(NOTHING)
        counts = _distinct([left.counts, right.counts])
        for count in counts:
            places = items[min(count.start, length) : high]
            if count.min and all(self._is_empty(self._terms.both(item, count.inside)) for item in places):
                return None
        if low > high:
            return None
        return ArrayCase(
            tuple(items[: min(length, high)]),
            items[length] if length < high else NOTHING,
            low,
            high,
            counts,
            left.unique or right.unique,
            left.repeated or right.repeated,
            max(left.evaluated, right.evaluated),
            _distinct([left.contained, right.contained]),
            left.is_set or right.is_set,
        )

    def _objects(
        self, left: tuple[ObjectCase, ...], right: tuple[ObjectCase, ...], right_first: bool
    ) -> tuple[ObjectCase, ...]:
        def merge(one: ObjectCase, other: ObjectCase) -> ObjectCase | None:
            return self.merge_objects(other, one) if right_first else self.merge_objects(one, other)

        rows = [{other: case for other in right if (case := merge(one, other))} for one in left]
        # All options of a clause share one key order, so prefer to multiply out options that declare keys.
        declares = any(other.declared or other.listed for other in right)
        most = max(_MAX_MULTIPLIED, len(left) + len(right)) if declares else len(left) + _MAX_ADDED
        if sum(map(len, rows)) <= most:
            return limited_cases(case for row in rows for case in row.values())
        cases: list[ObjectCase | None] = []
        for one, row in zip(left, rows, strict=True):
            options = tuple(other for other in row if other.only_names_keys)
            if len(options) > 1:
                cases.append(merge(one, _as_clause(options)))
            cases += (case for other, case in row.items() if len(options) < 2 or not other.only_names_keys)
        return limited_cases(case for case in cases if case is not None)

    def merge_objects(self, left: ObjectCase, right: ObjectCase) -> ObjectCase | None:
        if left is ANY_OBJECT or right is ANY_OBJECT:
            return right if left is ANY_OBJECT else left
        self._effort.spend(1 + len(right.values) // 2)
        required = left.required | right.required
        low, high = max(left.min, right.min), min(left.max, right.max)
        if max(low, len(required)) > high:
            return None
        changed = {}
        for key, value in right.values.items():
            mine = left.values.get(key) or self.unnamed_value(left, key)
            if key in required:
                value = self.common(mine, value)
                if value is NOTHING:
                    return None
                changed[key] = value
            else:
                changed[key] = self._terms.both(mine, value)
        self._effort.spend(3 + len(left.values) // (2 if right.rules else 16))
        values = left.values | changed
        if right.rules:
            for key, value in left.values.items():
                if key not in changed:
                    values[key] = self._terms.both(value, self.unnamed_value(right, key))
                    if key in required and values[key] is NOTHING:
                        return None
        declared, tested = merged_order(left, right)
        case = ObjectCase(
            values,
            required,
            declared,
            left.listed + right.listed,
            left.has_properties or right.has_properties,
            left.has_additional or right.has_additional,
            tested,
            left.dependent | right.dependent,
            _distinct([left.rules, right.rules]) if right.rules else left.rules,
            self._terms.both(left.keys, right.keys),
            low,
            high,
            _distinct([left.witnesses, right.witnesses]) if right.witnesses else left.witnesses,
            left.clauses + right.clauses,
            left.evaluated + right.evaluated,
            left.min_path if left.min >= right.min else right.min_path,
        )
        unchecked = case.witnesses if right.rules or not left.witnesses else right.witnesses
        return case if all(self._may_satisfy(case, witness) for witness in unchecked) else None

    def unnamed_value(self, case: ObjectCase, key: str) -> Term:
        """The values allowed for a key that is not in `case.values`."""
        value = ANY
        for rules in case.rules:
            value = self._terms.all_of(value, *value_terms(rules, key))
        return value

    def _may_satisfy(self, case: ObjectCase, witness: Witness) -> bool:
        """False if no object of `case` can have the member that `witness` demands."""
        keys = self._peek(witness.keys)
        if keys is None:
            return True
        if not (keys.texts or keys.strings):
            return False
        if not any(rules.additional is NOTHING and not rules.patterns for rules in case.rules):
            return True
        self._effort.spend(len(case.values))
        return any(
            keys.has_text(key) and self.common(value, witness.value) is not NOTHING
            for key, value in case.values.items()
        )


def _as_clause(options: tuple[ObjectCase, ...]) -> ObjectCase:
    """One case that stands for the union of `options`."""
    declared = _distinct(option.declared for option in options)
    settled = {key for option in options for key in option.declared if key not in option.tested}
    return ObjectCase(
        {key: ANY for option in options for key in option.values},
        declared=declared,
        listed=_distinct(option.listed for option in options),
        has_properties=any(option.has_properties for option in options),
        has_additional=any(option.has_additional for option in options),
        tested=frozenset(declared) - settled,
        dependent=frozenset().union(*(option.dependent for option in options)),
        clauses=(options,),
    )
