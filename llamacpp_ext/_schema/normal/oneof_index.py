"""Finds the branches of a `oneOf` that could overlap, without trying every pair.

Branches usually differ in a `const` or `enum`, either on the value itself or on one key, such as "kind". The strings
and numbers listed there are a branch's tags. Branches are indexed by their tags at the place that tells most apart.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

from ..forms import Form, Term
from ..read.subschemas import Subschema
from .overlap import Overlap

_FEW_BRANCHES = 4
_MAX_DEPTH = 2
_MAX_NUMBERS = 16

_Tag = str | float
_Place = str | None
"""A key, or None for the value itself."""


class OneOfIndex:
    def __init__(self, branches: list[Term], overlap: Overlap) -> None:
        self._overlap = overlap
        self._all_branches = range(len(branches))
        self._by_tag: dict[_Tag, list[int]] = {}
        tags = [self._tags(branch, 0) for branch in branches] if len(branches) > _FEW_BRANCHES else []
        firsts = dict.fromkeys((place, values[0]) for own in tags for place, values in own.items())
        self._place = Counter(place for place, _ in firsts).most_common(1)[0][0] if firsts else None
        self._untagged = [index for index, own in enumerate(tags) if self._place not in own]
        for index, own in enumerate(tags):
            for tag in own.get(self._place, ()):
                self._by_tag.setdefault(tag, []).append(index)

    def candidates(self, form: Form) -> Sequence[int]:
        """The indexes of the branches that may hold for some value of `form`."""
        tags = self._values_at(form, self._place) if self._by_tag else None
        if tags is None:
            return self._all_branches
        return sorted({*self._untagged, *(index for tag in tags for index in self._by_tag.get(tag, ()))})

    def _tags(self, term: Term, depth: int) -> dict[_Place, list[_Tag]]:
        tags: dict[_Place, list[_Tag]] = {}
        self._overlap.effort.spend(1)
        if isinstance(term, Subschema) and depth <= _MAX_DEPTH:
            for part in self._overlap.parts(term):
                tags |= self._tags(part, depth + 1)
            for place, value in [(None, term), *self._overlap.declared(term).items()]:
                listed = self._overlap.listed(value) if isinstance(value, Subschema) else None
                if listed is not None and (listed.texts or listed.numbers):
                    tags[place] = [*listed.texts, *_rounded(listed.numbers)]
        return tags

    def _values_at(self, form: Form | None, place: _Place) -> list[_Tag] | None:
        """The tags that the values of `form` can have at `place`, or None unless they are a few strings or numbers."""
        if form is None or form.constants or form.strings or form.arrays:
            return None
        if form.objects if place is None else form.texts or form.numbers:
            return None
        values: list[_Tag] = list(form.texts)
        for numbers in form.numbers:
            listed = numbers.finite_values(_MAX_NUMBERS)
            if listed is None:
                return None
            values += _rounded(listed)
        for case in form.objects:
            is_present = place is not None and place in case.required
            found = self._values_at(self._overlap.peek(case.values[place or ""]), None) if is_present else None
            if found is None:
                return None
            values += found
        return values


def _rounded(numbers: Iterable[Any]) -> list[float]:
    """Equal numbers get equal tags, whatever their Python types."""
    return [float(Decimal(number)) for number in numbers]
