"""OpenAI's `response_format` as a constraint."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._constraint import Constraint
from .._errors import ConstraintError
from .._spec import as_constraint


def response_constraint(response_format: Any) -> Constraint[Any] | None:
    """None for free text. A class stands for its schema, as it does in the `parse` of OpenAI's client."""
    if response_format is None:
        return None
    if not isinstance(response_format, Mapping | str):
        try:
            return as_constraint(response_format)
        except ConstraintError as error:
            raise ConstraintError(f"response_format: {error}") from None
    fields = {} if isinstance(response_format, str) else response_format
    kind = fields.get("type")
    if kind == "text":
        return None
    if kind == "json_object":
        schema = fields.get("schema")
        return as_constraint({"type": "object"} if schema is None else schema)
    if kind == "json_schema":
        wrapper = fields.get("json_schema", fields)
        if not isinstance(wrapper, Mapping) or wrapper.get("schema") is None:
            raise ConstraintError('response_format: expected {"type": "json_schema", "json_schema": {"schema": ...}}.')
        return as_constraint(wrapper["schema"])
    raise ConstraintError(
        f'response_format: expected a Pydantic class, or a dict whose "type" is "text", "json_object" or '
        f'"json_schema", got {response_format!r:.80}.'
    )
