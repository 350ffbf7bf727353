"""A function's parameters as a type that Pydantic takes."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from typing_extensions import NotRequired, TypedDict, get_type_hints

from .._errors import ConstraintError


def arguments_type(function: Callable[..., Any]) -> Any:
    """A TypedDict, which unlike a model takes any name as a key and fills in no default. A model stands for itself."""
    if isinstance(function, type) and issubclass(function, BaseModel):
        return function
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError) as error:
        raise ConstraintError(f"its signature cannot be read ({error}). Wrap it in a function of your own.") from None
    bound = getattr(function, "keywords", ())  # What a partial has fixed is not the model's to choose.
    fields = {
        name: _field(parameter, _namespace_of(function))
        for name, parameter in parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and name not in bound
    }
    make: Any = TypedDict
    arguments = make("arguments", fields)
    arguments.__pydantic_config__ = {"extra": "forbid"}
    return arguments


def _field(parameter: inspect.Parameter, namespace: dict[str, Any]) -> Any:
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    # Each is resolved alone, so that an unresolvable return type does no harm.
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    try:
        hint = get_type_hints(holder, namespace, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise ConstraintError(
            f"the annotation of {parameter.name!r} cannot be resolved ({error}). Define its type at module level."
        ) from None
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hint, parameter.default]
    return hint if parameter.default is parameter.empty else NotRequired[hint]


def _namespace_of(function: Callable[..., Any]) -> dict[str, Any]:
    original = inspect.unwrap(getattr(function, "func", function))
    module = sys.modules.get(getattr(original, "__module__", ""))
    return getattr(original, "__globals__", vars(module) if module else {})
