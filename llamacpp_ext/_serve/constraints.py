"""Compiles the constraint and the tools that a request asks for. Each front end is given text, never a path."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from .._chat.options import ChatOptions
from .._chat.response_format import response_constraint
from .._choice import choice
from .._constraint import Constraint
from .._gbnf import gbnf
from .._lark import lark
from .._regex.regex import regex
from .._schema.read.keywords import subschemas
from .._spec import json_schema
from .._work import checkpoint
from .compiling import compiling
from .errors import ApiError
from .fields import Request, StructuredOutputs

_GBNF_RULE = re.compile(r"^[ \t]*root\s*::=", re.MULTILINE)
_COMPILERS: dict[str, Callable[[Any], Constraint[Any] | None]] = {
    "response_format": response_constraint,
    "grammar": gbnf,
    "json_schema": json_schema,
    "structured_outputs.json": lambda source: json_schema(source[0], whitespace=source[1]),
    "structured_outputs.regex": regex,
    "structured_outputs.choice": choice,
    "structured_outputs.grammar": lambda text: gbnf(text) if _GBNF_RULE.search(text) else lark(text),
    "tools": lambda definitions: ChatOptions.of(tools=definitions).tools,
}


def constraint_of(request: Request) -> Constraint[Any] | None:
    sources = {
        "response_format": _with_description_inside(_unless_text(request.response_format)),
        "grammar": request.grammar,
        "json_schema": request.json_schema,
        **_structured(request.structured_outputs),
    }
    given = {param: source for param, source in sources.items() if source is not None}
    if len(given) > 1:
        raise ApiError(f"A request takes one constraint, and this has {' and '.join(given)}.", max(given))
    return compiled(*given.popitem()) if given else None


def compiled(param: str, source: Any) -> Constraint[Any] | None:
    text = json.dumps(source, ensure_ascii=False)
    with compiling(len(text.encode()), param):
        return _cached(param, text)


def has_descriptions(response_format: dict[str, Any] | None) -> bool:
    """OpenAI shows a schema's descriptions to the model, and masks cannot."""
    wrapper = (_with_description_inside(response_format) or {}).get("json_schema", response_format)
    pending = [wrapper.get("schema")] if isinstance(wrapper, dict) else []
    for schema in pending:
        if isinstance(schema, dict):
            if schema.get("description"):
                return True
            pending += (child for child, _ in subschemas(schema, ""))
    return False


@lru_cache(maxsize=32)
def _cached(param: str, text: str) -> Constraint[Any] | None:
    checkpoint()
    constraint = _COMPILERS[param](json.loads(text))
    if constraint is not None:
        _ = constraint._program
    return constraint


def _structured(outputs: StructuredOutputs | None) -> dict[str, Any]:
    if outputs is None:
        return {}
    if outputs.json_object and outputs.json_schema is not None:
        raise ApiError("structured_outputs takes json or json_object, not both.", "structured_outputs")
    schema = {"type": "object"} if outputs.json_object else outputs.json_schema
    whitespace = "spaced" if outputs.disable_any_whitespace else "flexible"
    return {
        "structured_outputs.json": None if schema is None else [schema, whitespace],
        **{f"structured_outputs.{name}": getattr(outputs, name) for name in ("regex", "choice", "grammar")},
    }


def _unless_text(response_format: dict[str, Any] | None) -> dict[str, Any] | None:
    """A schema under the wrong type would go unenforced."""
    match response_format:
        case {"type": "text", "schema": dict()} | {"type": "text" | "json_object", "json_schema": dict()}:
            raise ApiError('response_format has a schema, so its type must be "json_schema".', "response_format")
        case {"type": "text"}:
            return None
    return response_format


def _with_description_inside(response_format: dict[str, Any] | None) -> dict[str, Any] | None:
    """OpenAI's wrapper has a description of its own, beside the schema."""
    match response_format:
        case {"json_schema": {"description": str(outer), "schema": dict(schema)} as wrapper} if outer:
            inner = schema.get("description")
            both = f"{outer}\n{inner}" if inner and inner != outer else outer
            described = {**wrapper, "schema": {**schema, "description": both}}
            return {**(response_format or {}), "json_schema": described}
    return response_format
