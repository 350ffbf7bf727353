"""Lowers strings, numbers and constants.

Most leaves of real schemas are a list of strings, or a scalar type with a few bounds. `lower_leaf` takes those without
a normal form of their own, and shares the nodes of bounded types between schemas.
"""

from __future__ import annotations

from json.encoder import encode_basestring
from typing import Any

from ..._errors import Error
from ..._grammar.automaton import Automaton
from ..._grammar.constructors import alternation, literals
from ..._grammar.nodes import Lexeme, Node
from ..._regex.language import is_text
from ..._work import cached, spend
from ..faults import Fault
from ..forms import CONSTANTS, CONTAINERS, Form
from ..normal import assertions
from ..normal.terms import Terms
from ..read.keywords import NUMBER_KEYWORDS, STRING_KEYWORDS, STRING_SET, TYPES
from ..read.subschemas import Subschema
from ..sets.strings import StringSet
from .syntax import CONSTANT_TEXTS

_STEPS_PER_STATE = 2
_LISTING = frozenset({"type", "enum"})
_BOUNDING = (NUMBER_KEYWORDS | STRING_KEYWORDS | {"type"}) - {STRING_SET}
_CONJUNCTION = frozenset({"pattern", "format"})
"""Its cost depends on what the compilation did before, so it cannot be shared."""
_PLAIN_TYPES = frozenset({str, int, float, bool})
_NO_SCOPE: Any = None
"""A scope reads subschemas, and a leaf has none."""


def lower_scalars(form: Form, max_digits: int, path: str) -> list[Node]:
    texts: tuple[str, ...] = ()
    if form.texts:
        writable = form.texts if is_text("".join(form.texts)) else filter(is_text, form.texts)
        texts = tuple(map(encode_basestring, writable))
    if form.constants & CONSTANTS:
        texts += tuple(text for constant, text in CONSTANT_TEXTS.items() if form.constants & constant)
    options = [literals(texts)] if texts else []
    if len(form.strings) + len(form.numbers) > 1:
        spend(64)
    try:
        for strings in form.strings:
            options.append(lower_string(strings))
        for numbers in form.numbers:
            options.append(numbers.lower(max_digits=max_digits))
    except Error as error:
        raise Fault(path, str(error), type(error)) from None
    return options


def lower_string(strings: StringSet, *, key: bool = False) -> Node:
    node = strings.lower(key=key)
    if strings.conditions and type(node) is Lexeme:
        _pay_for_states(node.automaton)
    return node


@cached
def _pay_for_states(automaton: Automaton) -> None:
    """A schema may have thousands of automata, and the core builds tables for each."""
    spend(_STEPS_PER_STATE * automaton.state_count)


def lower_leaf(schema: Subschema, max_digits: int) -> Node | None:
    """None if it is no such leaf, or has a fault. The normal form then reports that, with its path."""
    raw, keywords = schema.raw, schema.keywords
    try:
        if keywords <= _BOUNDING and "type" in keywords and not keywords >= _CONJUNCTION:
            bounds = [(keyword, raw[keyword], type(raw[keyword])) for keyword in sorted(keywords) if keyword != "type"]
            kinds = schema.kinds()
            if not kinds & CONTAINERS and _PLAIN_TYPES.issuperset([kind for _, _, kind in bounds]):
                return _bounded(kinds, tuple(bounds), max_digits)
        elif keywords <= _LISTING and "enum" in keywords and raw.get("type", "string") == "string":
            texts = raw["enum"]
            if type(texts) is list and is_text("".join(texts)):
                return literals(tuple(map(encode_basestring, dict.fromkeys(texts))))
    except (Fault, Error, TypeError):
        pass
    return None


@cached
def _bounded(kinds: int, bounds: tuple[tuple[str, Any, type], ...], max_digits: int) -> Node:
    """Each value comes with its type, since 1, 1.0 and True are equal as keys but not as bounds."""
    raw = {keyword: value for keyword, value, _ in bounds}
    raw["type"] = [name for name, kind in TYPES.items() if kinds & kind == kind]
    form = assertions.satisfying(Subschema(raw, frozenset(raw), _NO_SCOPE, "", ""), Terms())
    return alternation(*lower_scalars(form, max_digits, ""))
