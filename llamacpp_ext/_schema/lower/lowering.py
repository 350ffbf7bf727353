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
from ..read.subschemas import Subschema
from .arrays import lower_array
from .context import Context
from .members import Openness
from .objects import lower_object
from .plain import lower_plain


def lower(term: Term, context: Context) -> Node:
    root = context.node(term)
    while context.pending:
        rule, pending = context.pending.pop()
        body = lower_plain(pending, context) if type(pending) is Subschema and pending.is_plain_container() else None
        rule.body = body or _lower_form(context.normalizer.form(pending), context, rule.path)
        context.may_have_dead_rules |= rule.body is IMPOSSIBLE
    return root


def _lower_form(form: Form, context: Context, path: str) -> Node:
    options = context.scalars(form, path)
    try:
        if form.objects:
            options.append(_objects(form, context, path))
        for case in form.arrays:
            options.append(lower_array(case, context, path))
    except Error as error:
        raise Fault(path, str(error), type(error)) from None
    return alternation(*options)


def _objects(form: Form, context: Context, path: str) -> Node:
    """Objects have no extra keys by default, unless that would leave none that satisfies the schema."""
    for openness in (Openness.OPEN,) if context.extra_keys else Openness:
        node = alternation(*[lower_object(case, context, openness, path) for case in form.objects])
        if node is not IMPOSSIBLE:
            break
    return node
