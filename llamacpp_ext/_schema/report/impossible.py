"""Finds out whether any value satisfies a lowered schema, and if none does, where and why."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

from ..._engine.scanner import Scanner
from ..._errors import LimitError
from ..._grammar.nodes import (
    IMPOSSIBLE,
    Alternation,
    Distinct,
    Graph,
    Lexeme,
    Literal,
    Node,
    Repeat,
    Rule,
    Separated,
    Sequence,
)
from ..._grammar.program import flatten
from ..faults import Fault, unenforceable
from ..forms import NOTHING, Conjunction, Form, Term
from ..lower.context import Context
from ..lower.lowering import lower
from ..read.keywords import STRING_SET, UNSPECIFIED, pointer_step
from ..read.subschemas import Subschema

_MAX_LOOKS = 200
_MAX_DEPTH = 150
_STEPS_PER_SEARCH = 200
_BYTES_PER_STEP = 64


def matches_nothing(node: Node) -> bool:
    """A quick search finds a text for most schemas. Where it does not, the C core decides, which takes a compile."""
    if _finds_a_text(node, {}, 0):
        return False
    mismatch = Scanner(flatten(node)).mismatch("")
    return mismatch is not None and not mismatch.expected


def check_enough_values(container: Node, path: str, context: Context) -> None:
    """Raises unless the core finds as many different values as an array or an object needs."""
    program = flatten(container)
    context.normalizer.effort.spend(_STEPS_PER_SEARCH + len(program.data) // _BYTES_PER_STEP)
    try:
        is_found = Scanner(program).shortest() is not None or matches_nothing(container)
    except LimitError:
        is_found = False
    if not is_found:
        raise unenforceable(path, "here: too few different values were found for the minimum size", "Lower the minimum")


def _finds_a_text(node: Node, shown: dict[Node, bool], depth: int) -> bool:
    """A depth-first search of the required parts. False is no proof that the node has no text."""
    if type(node) is Literal or type(node) is Lexeme:
        return True
    if node in shown or depth > _MAX_DEPTH:
        return shown.get(node, False)
    shown[node] = False
    needed: Iterable[Node] = ()
    options: Iterable[Node] | None = None
    if type(node) is Sequence:
        needed = node.parts
    elif type(node) is Rule or (type(node) is Repeat and node.min):
        needed = (node.body,)
    elif type(node) is Separated:
        needed = compress(node.members, node.required)
        options = (*node.members, node.rest or IMPOSSIBLE) if node.nonempty else None
    elif type(node) is Alternation:
        options = node.options
    elif type(node) is Distinct:
        needed = (*compress(node.parts, node.required), *(*node.parts, *node.rest[:1])[: node.min])
    elif type(node) is Graph:
        reached = {0}
        for source, label, target in node.edges:
            if source in reached and target not in reached and _finds_a_text(label, shown, depth + 1):
                reached.add(target)
        options = () if reached.isdisjoint(node.accepting) else None
    for part in needed:
        if not _finds_a_text(part, shown, depth + 1):
            return False
    shown[node] = options is None or any(_finds_a_text(option, shown, depth + 1) for option in options)
    return shown[node]


def why_impossible(term: Term, context: Context) -> Fault:
    """Follows required children down to the first subschema that is impossible by itself."""
    path, visited = term.path or "#", {term}
    while len(visited) < _MAX_LOOKS:
        form = context.normalizer.form(term)
        found = next((child for child in _needed(form, path) if matches_nothing(lower(child[0], context))), None)
        if found is None:
            break
        term, path = found[0], found[0].path or found[1]
        if term in visited:
            reason = "every value must hold another such value, without end. Make the reference optional or nullable."
            return Fault(path, f"is impossible: {reason}")
        visited.add(term)
    required = "" if len(visited) == 1 else " but required"
    return Fault(path, f"is impossible{required}: {_reason(term, context)}")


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
    if not isinstance(term, Subschema):
        return "no value satisfies it. Loosen it."
    keyword = context.normalizer.emptied_by.get(term)
    if keyword is not None:
        beside = " together with the keywords beside it" if len(term.keywords) > 1 else ""
        overlap = " A value must match exactly one branch; `anyOf` allows several." if keyword == "oneOf" else ""
        return f"no value satisfies `{keyword}`{beside}.{overlap} Loosen it."
    shown = ", ".join(_shown(keyword, value) for keyword, value in term.raw.items() if keyword in UNSPECIFIED.keywords)
    digits = ", or raise max_digits" if context.normalizer.form(term).numbers else ""
    return f"no value satisfies all of {shown}. Loosen one of them{digits}."


def _shown(keyword: str, value: object) -> str:
    if keyword is STRING_SET:
        return "the Python type's format and bounds"
    return f"`{keyword}`" if isinstance(value, dict | list) else f"`{keyword}` {value!r:.40}"
