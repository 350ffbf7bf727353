"""Shows cheaply that cases fail a subschema, so that its complement need not be built.

Most branches of a `oneOf` differ in their type, in a required key or in a tag. The look is at the subschema's own
keywords and not at its form, which may hold less than the subschema allows and so cannot rule a value out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from .algebra import unite
from .assertions import required_keys
from .enums import Listed, listed_values
from .faults import Effort
from .forms import ANY, EMPTY, NOTHING, NULL, Form, ObjectCase, Term
from .sources import Primitive, Source

_MAX_DEPTH = 8
_Tags = dict[str | None, Sequence[str]]
"""The only strings that the value itself (None), or the value of a key, can be."""


class Overlap:
    def __init__(self, effort: Effort, peek: Callable[[Term], Form | None]) -> None:
        self._effort = effort
        self._peek = peek
        self._listed: dict[Source, Listed | None] = {}
        self._properties: dict[Source, dict[str, Term]] = {}
        self._disjoint: dict[tuple[Term, Term], bool] = {}

    def undecided(self, form: Form, term: Term, depth: int = 0) -> Form:
        """The cases of `form` that are not shown to lie wholly outside `term`."""
        self._effort.spend(1)
        if isinstance(term, Primitive):
            return form.only(term.kinds)
        if not isinstance(term, Source) or depth > _MAX_DEPTH:
            return EMPTY if term is NOTHING else form
        left = form.only(term.kinds())
        listed = self._values(term)
        if listed is not None:
            left = _among(left, listed)
        if left.objects:
            left.objects = tuple(case for case in left.objects if not self._fails(case, term, depth))
        for part in self._parts(term) if left else ():
            left = self.undecided(left, part, depth + 1)
        for keyword in ("anyOf", "oneOf"):
            if left and keyword in term.keywords:
                left = unite(self.undecided(left, branch, depth + 1) for branch in term.children(keyword))
        return unite([left, form.only(NULL)]) if "nullable" in term.keywords else left

    def rivals(self, branches: list[Term]) -> Callable[[Form], Sequence[int]]:
        """For a form, the indexes of the branches that may overlap it. A tag keeps this from being all of them."""
        everyone = range(len(branches))
        tags = [self._tags(branch, 0) for branch in branches] if len(branches) > 4 else []
        variety = Counter(key for key, _ in dict.fromkeys((key, *texts[:1]) for t in tags for key, texts in t.items()))
        if not variety:
            return lambda form: everyone
        key = variety.most_common(1)[0][0]
        untagged = [index for index in everyone if key not in tags[index]]
        by_text: dict[str, list[int]] = {}
        for index in everyone:
            for text in tags[index].get(key, ()):
                by_text.setdefault(text, []).append(index)

        def overlapping(form: Form) -> Sequence[int]:
            texts = self._tag_texts(form, key)
            if texts is None:
                return everyone
            return sorted({*untagged, *(index for text in texts for index in by_text.get(text, ()))})

        return overlapping

    def _tag_texts(self, form: Form, key: str | None) -> list[str] | None:
        if form.constants or form.numbers or form.strings or form.arrays:
            return None
        if key is None:
            return None if form.objects else list(form.texts)
        if form.texts:
            return None
        texts = []
        for case in form.objects:
            value = self._peek(case.values[key]) if key in case.required else None
            found = None if value is None else self._tag_texts(value, None)
            if found is None:
                return None
            texts += found
        return texts

    def _tags(self, term: Term, depth: int) -> _Tags:
        tags: _Tags = {}
        self._effort.spend(1)
        if isinstance(term, Source) and depth < 3:
            for part in self._parts(term):
                tags |= self._tags(part, depth + 1)
            for key, value in [(None, term), *self._declared(term).items()]:
                listed = self._values(value) if isinstance(value, Source) else None
                if listed is not None and listed.texts:
                    tags[key] = list(listed.texts)
        return tags

    def _fails(self, case: ObjectCase, source: Source, depth: int) -> bool:
        properties, keywords = self._declared(source), source.keywords
        self._effort.spend(1 + len(case.values) // 16)
        closed = any(rules.additional is NOTHING and not rules.patterns for rules in case.rules)
        if any(case.values.get(key, NOTHING if closed else ANY) is NOTHING for key in required_keys(source)):
            return True
        others = ANY if "patternProperties" in keywords else source.child("additionalProperties")
        if "properties" not in keywords and others is ANY:
            return False
        return any(
            key in case.required and self._are_disjoint(value, properties.get(key, others), depth)
            for key, value in case.values.items()
        )

    def _are_disjoint(self, value: Term, term: Term, depth: int) -> bool:
        if term is ANY or term is value:
            return False
        if (value, term) not in self._disjoint:
            form = self._peek(value)
            self._disjoint[value, term] = form is not None and not self.undecided(form, term, depth + 1)
        return self._disjoint[value, term]

    def _parts(self, source: Source) -> list[Term]:
        parts = source.children("allOf") if "allOf" in source.keywords else []
        return [*parts, source.target("$ref")] if "$ref" in source.keywords else parts

    def _declared(self, source: Source) -> dict[str, Term]:
        if source not in self._properties:
            self._properties[source] = source.children_by_key("properties") if "properties" in source.keywords else {}
        return self._properties[source]

    def _values(self, source: Source) -> Listed | None:
        if source not in self._listed:
            keywords = source.keywords - source.scope.dialect.borrowed
            keyword = "const" if "const" in keywords else "enum" if "enum" in keywords else None
            self._listed[source] = listed_values(source, keyword) if keyword else None
        return self._listed[source]


def _among(form: Form, listed: Listed) -> Form:
    return Form(
        form.constants & listed.constants,
        tuple(numbers for numbers in form.numbers if any(number in numbers for number in listed.numbers)),
        tuple(text for text in form.texts if text in listed.texts),
        form.strings if listed.texts else (),
        form.arrays if listed.containers else (),
        form.objects if listed.containers else (),
    )
