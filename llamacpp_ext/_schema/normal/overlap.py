"""A quick test that cases fail a subschema, which saves building the subschema's negation.

Most branches of a `oneOf` differ in their type, in a required key or in a constant. The test reads the subschema's
keywords and not its form: a form may allow fewer values than its subschema, so it cannot prove that a value fails.
"""

from __future__ import annotations

from collections.abc import Callable

from ..faults import Effort
from ..forms import ANY, EMPTY, NOTHING, NULL, Form, ObjectCase, Term
from ..read.subschemas import Primitive, Subschema
from .algebra import unite
from .assertions import required_keys
from .enums import Listed, listed_values

_MAX_DEPTH = 8


class Overlap:
    def __init__(self, effort: Effort, peek: Callable[[Term], Form | None]) -> None:
        self.effort = effort
        self.peek = peek
        self._listed: dict[Subschema, Listed | None] = {}
        self._properties: dict[Subschema, dict[str, Term]] = {}
        self._disjoint: dict[tuple[Term, Term], bool] = {}

    def undecided(self, form: Form, term: Term, depth: int = 0) -> Form:
        """The cases of `form` that may overlap `term`. The others are certain to fail it."""
        self.effort.spend(1)
        if isinstance(term, Primitive):
            return form.only(term.kinds)
        if not isinstance(term, Subschema) or depth > _MAX_DEPTH:
            return EMPTY if term is NOTHING else form
        left = form.only(term.kinds())
        listed = self.listed(term)
        if listed is not None:
            left = _among(left, listed)
        if left.objects:
            left.objects = tuple(case for case in left.objects if not self._fails(case, term, depth))
        for part in self.parts(term) if left else ():
            left = self.undecided(left, part, depth + 1)
        for keyword in ("anyOf", "oneOf"):
            if left and keyword in term.keywords:
                left = unite(self.undecided(left, branch, depth + 1) for branch in term.children(keyword))
        return unite([left, form.only(NULL)]) if "nullable" in term.keywords else left

    def _fails(self, case: ObjectCase, schema: Subschema, depth: int) -> bool:
        properties, keywords = self.declared(schema), schema.keywords
        self.effort.spend(1 + len(case.values) // 16)
        closed = any(rules.additional is NOTHING and not rules.patterns for rules in case.rules)
        if any(case.values.get(key, NOTHING if closed else ANY) is NOTHING for key in required_keys(schema)):
            return True
        others = ANY if "patternProperties" in keywords else schema.child("additionalProperties")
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
            form = self.peek(value)
            self._disjoint[value, term] = form is not None and not self.undecided(form, term, depth + 1)
        return self._disjoint[value, term]

    def parts(self, schema: Subschema) -> list[Term]:
        """The subschemas that must all hold."""
        parts = schema.children("allOf") if "allOf" in schema.keywords else []
        return [*parts, schema.target("$ref")] if "$ref" in schema.keywords else parts

    def declared(self, schema: Subschema) -> dict[str, Term]:
        if schema not in self._properties:
            self._properties[schema] = schema.children_by_key("properties") if "properties" in schema.keywords else {}
        return self._properties[schema]

    def listed(self, schema: Subschema) -> Listed | None:
        if schema not in self._listed:
            keywords = schema.keywords - schema.scope.dialect.borrowed
            keyword = "const" if "const" in keywords else "enum" if "enum" in keywords else None
            self._listed[schema] = listed_values(schema, keyword) if keyword else None
        return self._listed[schema]


def _among(form: Form, listed: Listed) -> Form:
    return Form(
        form.constants & listed.constants,
        tuple(numbers for numbers in form.numbers if any(number in numbers for number in listed.numbers)),
        tuple(text for text in form.texts if text in listed.texts),
        form.strings if listed.texts else (),
        form.arrays if listed.containers else (),
        form.objects if listed.containers else (),
    )
