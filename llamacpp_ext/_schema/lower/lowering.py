"""Turns terms into grammar nodes, and applies the JSON defaults on the way.

Rule bodies are filled from a worklist, so deep schemas use no stack and recursive ones terminate. A rule is only
ever called after an opening bracket, so there is no left recursion.
"""

from __future__ import annotations

from ..._errors import Error
from ..._grammar.constructors import alternation
from ..._grammar.nodes import IMPOSSIBLE, Node
from ..faults import Fault
from ..forms import Form, Term
from .arrays import lower_array
from .context import Context
from .members import Openness
from .objects import lower_object


def lower(term: Term, context: Context) -> Node:
    root = context.node(term)
    while context.pending:
        rule, form = context.pending.pop()
        has_scalars = form.constants or form.texts or form.strings or form.numbers
        options = context.scalars(form, rule.path) if has_scalars else []
        try:
            if form.objects:
                options.append(_objects(form, context, rule.path))
            for case in form.arrays:
                options.append(lower_array(case, context, rule.path))
        except Error as error:
            raise Fault(rule.path, str(error), type(error)) from None
        rule.body = alternation(*options)
        context.may_have_dead_rules |= rule.body is IMPOSSIBLE
    return root


def _objects(form: Form, context: Context, path: str) -> Node:
    """Objects have no extra keys by default, unless that would leave none that satisfies the schema."""
    for openness in (Openness.OPEN,) if context.extra_keys else Openness:
        node = alternation(*[lower_object(case, context, openness, path) for case in form.objects])
        if node is not IMPOSSIBLE:
            break
    return node
