"""Computes the form of each term, once.

A form needs the forms of the subschemas that apply to the same value, but never those of its items and properties. So
recursion is a problem only in a schema that applies itself to its own value, which is an error. `applicators` has the
rules for a subschema, and `negation` those for a negated one.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from ..._errors import Error, LimitError
from ..faults import MAX_NESTING, Effort, Fault
from ..forms import EVERYTHING, Conjunction, Disjunction, Form, Term
from ..read.keywords import COMBINING
from ..read.subschemas import Negation, Subschema, endless_reference
from . import assertions
from .algebra import Algebra, unite
from .applicators import before_unevaluated, satisfying
from .negation import subtract, violating
from .overlap import Overlap
from .terms import Terms, parts_of

_MAX_PEEK_DEPTH = 4


class _Unfinished(Exception):
    """`_peek` ran into a form that is still being computed."""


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
    def overlap(self) -> Overlap:
        return Overlap(self.effort, self._peek)

    def form(self, term: Term) -> Form:
        form = term.form
        if form is None:
            if type(term) is Subschema and term.keywords.isdisjoint(COMBINING):
                try:
                    form = assertions.satisfying(term, self.terms)
                except Error as error:
                    raise Fault(term.path, str(error), type(error)) from None
            else:
                form = self.guarded(term, lambda: self._combined(term))
            term.form = form
        return form

    def annotated(self, term: Term) -> Form:
        """A term's arrays and objects, in cases that record which items and keys are evaluated, for `unevaluated*`."""
        if not isinstance(term, Subschema):
            return self.form(term)
        if term not in self._annotated:
            self._annotated[term] = self.guarded(term, lambda: satisfying(term, self, annotate=True), annotate=True)
        return self._annotated[term]

    def before_unevaluated(self, schema: Subschema) -> Form:
        return before_unevaluated(schema, self)

    def guarded(self, term: Term, work: Callable[[], Form], *, annotate: bool = False) -> Form:
        """Runs `work`, which computes a term's form. Detects cycles and deep nesting, and adds the path to errors."""
        task = term, annotate
        if task in self._unfinished:
            raise _Unfinished() if self._peek_depth else endless_reference(term)
        if len(self._unfinished) >= MAX_NESTING:
            reason = f"references and combinators are nested more than {MAX_NESTING} deep. Flatten them."
            raise Fault(term.path, reason, LimitError)
        self._unfinished.add(task)
        try:
            return work()
        except Error as error:
            raise Fault(term.path, str(error), type(error)) from None
        finally:
            self._unfinished.remove(task)

    def _peek(self, term: Term) -> Form | None:
        """A child's form while its parent's is being computed, or None on a cycle or at depth. Used only to prune."""
        if term.form is not None or self._peek_depth >= _MAX_PEEK_DEPTH or 2 * len(self._unfinished) > MAX_NESTING:
            return term.form
        self._peek_depth += 1
        try:
            return self.form(term)
        except _Unfinished:
            return None
        finally:
            self._peek_depth -= 1

    def _combined(self, term: Term) -> Form:
        if isinstance(term, Subschema):
            return satisfying(term, self)
        if isinstance(term, Negation):
            return violating(term.schema, EVERYTHING, self)
        if isinstance(term, Disjunction):
            return unite([self.form(part) for part in term.parts])
        assert isinstance(term, Conjunction)
        form, parts = term.base.form, term.parts[len(parts_of(term.base)) :]
        if form is None:
            form, parts = EVERYTHING, term.parts
        self.effort.spend(4 + len(term.parts))
        for part in parts:
            if not isinstance(part, Negation):
                form = self.algebra.intersect(form, self.form(part))
        for part in parts:
            if isinstance(part, Negation):
                form = subtract(form, part.schema, self)
        return form
