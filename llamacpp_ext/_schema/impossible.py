"""Finds out whether any value satisfies a lowered schema, and if none does, where and why."""

from __future__ import annotations

from .._engine.scanner import Scanner
from .._grammar.nodes import IMPOSSIBLE, Node, Rule
from .._grammar.program import flatten
from .context import Context
from .faults import Fault
from .forms import NOTHING, Conjunction, Form, Term
from .keywords import ENFORCED, pointer_step
from .lowering import lower
from .sources import Source

_MAX_LOOKS = 200


def is_plainly_possible(term: Term, context: Context, depth: int = 0) -> bool:
    """A quick look along the required children, which settles most real schemas without the core."""
    node, form = context.nodes.get(term, IMPOSSIBLE), term.form
    if form is None or node is IMPOSSIBLE or (type(node) is Rule and node.body is IMPOSSIBLE):
        return False
    if form.constants or not (form.objects or form.arrays) or any(not array.min for array in form.arrays):
        return True
    if len(form.objects) != 1 or form.arrays or form.texts or form.strings or form.numbers or depth > 2:
        return False
    (case,) = form.objects
    if case.min or case.witnesses or case.clauses or len(case.required) > 32:
        return False
    return all(is_plainly_possible(case.values[key], context, depth + 1) for key in case.required)


def matches_nothing(scanner: Scanner) -> bool:
    mismatch = scanner.mismatch("")
    return mismatch is not None and not mismatch.expected


def why_impossible(term: Term, context: Context) -> Fault:
    """Follows required children down to the first subschema that is impossible by itself."""
    path, visited = term.path or "#", {term}
    while len(visited) < _MAX_LOOKS:
        form = context.normalizer.form(term)
        found = next((child for child in _needed(form, path) if _is_impossible(lower(child[0], context))), None)
        if found is None:
            break
        term, path = found[0], found[0].path or found[1]
        if term in visited:
            reason = "every value must hold another such value, without end. Make the reference optional or nullable."
            return Fault(path, f"is impossible: {reason}")
        visited.add(term)
    required = "" if len(visited) == 1 else " but required"
    return Fault(path, f"is impossible{required}: {_reason(term, context)}")


def _is_impossible(node: Node) -> bool:
    return node is IMPOSSIBLE or matches_nothing(Scanner(flatten(node)))


def _needed(form: Form, path: str) -> list[tuple[Term, str]]:
    """Children that the first case cannot do without, each with its likely path."""
    if form.objects:
        case = form.objects[0]
        keys = [key for key in case.values if key in case.required][:_MAX_LOOKS]
        return [(case.values[key], f"{path}/properties/{pointer_step(key)}") for key in keys]
    if form.arrays:
        array = form.arrays[0]
        return [
            (array.item(index), f"{path}/items") for index in range(min(array.min, len(array.prefix) + 1, _MAX_LOOKS))
        ]
    return []


def _reason(term: Term, context: Context) -> str:
    if term is NOTHING:
        return "the schema allows no value here. Declare or allow the value, or stop requiring it."
    if isinstance(term, Conjunction):
        places = ", ".join(dict.fromkeys(part.path or f"type {part.name}" for part in term.parts))
        return f"no value satisfies all of {places}. Loosen one of them."
    if not isinstance(term, Source):
        return "no value satisfies it. Loosen it."
    keyword = context.normalizer.emptied_by.get(term)
    if keyword is not None:
        beside = " together with the keywords beside it" if len(term.keywords) > 1 else ""
        overlap = " A value must match exactly one branch; `anyOf` allows several." if keyword == "oneOf" else ""
        return f"no value satisfies `{keyword}`{beside}.{overlap} Loosen it."
    shown = ", ".join(
        f"`{keyword}`" if isinstance(value, dict | list) else f"`{keyword}` {value!r:.40}"
        for keyword, value in term.raw.items()
        if keyword in ENFORCED
    )
    digits = ", or raise max_digits" if context.normalizer.form(term).numbers else ""
    return f"no value satisfies all of {shown}. Loosen one of them{digits}."
