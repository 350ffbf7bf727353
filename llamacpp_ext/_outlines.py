"""Reads the output types of the outlines package, such as `Regex` and `Choice`, without importing it."""

from __future__ import annotations

import sys
from typing import Any

from ._choice import choice
from ._constraint import Constraint
from ._errors import ConstraintError
from ._lark import lark
from ._regex.regex import regex

_MODULE = "outlines.types.dsl"


def is_term(value: object, kind: str = "Term") -> bool:
    """`kind` names a class of outlines. An instance can exist only once its module is loaded."""
    return isinstance(value, getattr(sys.modules.get(_MODULE), kind, ()))


def text_constraint(term: Any) -> Constraint[Any]:
    """The plain texts that a term stands for."""
    if is_term(term, "Regex"):
        return regex(term.pattern)
    if is_term(term, "CFG"):
        return lark(term.definition)
    if is_term(term, "Choice") and all(type(item) is str for item in term.items):
        return choice(term.items)
    try:
        pattern = sys.modules[_MODULE].to_regex(term)
    except (TypeError, ValueError) as error:
        raise ConstraintError(f"outlines has no regex for its {type(term).__name__}: {error}") from None
    return regex(pattern)


def schema_text(term: Any) -> str:
    """The JSON Schema of a term that was given to `json_schema`."""
    if not is_term(term, "JsonSchema"):
        raise ConstraintError(
            f"json_schema: outlines' {type(term).__name__} describes plain text, not JSON. "
            "Pass it as the spec itself, or use regex, choice or lark."
        )
    if getattr(term, "whitespace_pattern", None) is not None:
        raise ConstraintError(
            "json_schema: outlines' whitespace_pattern cannot be enforced. "
            'Leave it out, and pass whitespace="flexible", "compact" or "spaced" to json_schema.'
        )
    return str(term.schema)
