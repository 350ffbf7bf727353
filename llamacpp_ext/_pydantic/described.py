"""A type's schema together with its validator, built once for each type."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, get_args

from pydantic import PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import SchemaError

from .._errors import ConstraintError, LimitError, ParseError
from .converter import Converter
from .declared import LenientGenerator
from .scope import Options, Schema


@dataclass(frozen=True)
class Described:
    schema: Schema
    """Draft 2020-12, and the private keyword STRING_SET. It is shared between callers, who leave it unchanged."""
    depends_on_clock: bool
    """The schema holds the present time, as the bound of a past or future date, so it must not be kept for later."""
    _adapter: TypeAdapter[Any]

    @cached_property
    def annotated_schema(self) -> Schema:
        """Pydantic's own JSON Schema. It is less exact, but has the descriptions and the names of formats."""
        return self._adapter.json_schema(schema_generator=LenientGenerator)

    def validate_json(self, text: str) -> Any:
        try:
            return self._adapter.validate_json(text)
        except ValidationError as error:
            raise ParseError(str(error), text) from error
        except Exception as error:
            raise ParseError(f"A validator raised {type(error).__name__}: {error}", text) from error


def describe(annotation: Any, *, ignore: Iterable[str] = (), max_digits: int = 20) -> Described:
    """`annotation` is a model, any other type that Pydantic takes, or a TypeAdapter."""
    options = Options(frozenset(ignore), max_digits)
    try:
        if not _is_hashable(annotation):
            return _describe(annotation, options)
        # Unions and literals in another order compare equal, though Pydantic tries their parts in order.
        described = _describe_cached(annotation, options, repr(annotation))
        return _describe(described._adapter, options) if described.depends_on_clock else described
    except RecursionError:
        raise LimitError("#: the type is nested too deeply.") from None


def _is_hashable(annotation: Any) -> bool:
    try:
        hash(annotation)
    except TypeError:
        return False
    return True


@lru_cache(maxsize=128)
def _describe_cached(annotation: Any, options: Options, _spelling: str) -> Described:
    return _describe(annotation, options)


def _describe(annotation: Any, options: Options) -> Described:
    adapter = _adapter(annotation)
    converter = Converter(options)
    schema = converter.document(adapter.core_schema)
    return Described(schema, converter.depends_on_clock, adapter)


def _adapter(annotation: Any) -> TypeAdapter[Any]:
    _refuse_version_1(annotation)
    try:
        adapter = annotation if isinstance(annotation, TypeAdapter) else TypeAdapter(annotation)
        adapter.rebuild()
    except (PydanticUserError, PydanticUndefinedAnnotation, SchemaError, ImportError, TypeError, ValueError) as error:
        reason = str(error).partition("\n\n")[0]
        raise ConstraintError(f"#: Pydantic cannot use {annotation!r:.80} as a type: {reason}") from error
    return adapter


def _refuse_version_1(annotation: Any) -> None:
    """Looks through the type's arguments and fields. Pydantic 2 takes such a model for a validator, or fails on it."""
    version_1 = sys.modules.get("pydantic.v1")
    if version_1 is None:
        return
    pending, seen = [annotation], {id(annotation)}
    for part in pending:
        is_class = isinstance(part, type) and not get_args(part)
        if is_class and issubclass(part, version_1.BaseModel):
            raise ConstraintError(
                f"#: {part.__name__} is a pydantic.v1 model, which Pydantic 2 cannot validate. Derive it from "
                f"pydantic.BaseModel, or pass {part.__name__}.schema() and give the value to {part.__name__}.parse_obj."
            )
        fields = getattr(part, "__pydantic_fields__", {}).values() if is_class else ()
        annotations = getattr(part, "__annotations__", {}).values() if is_class else ()
        for inner in (*get_args(part), *annotations, *(each.annotation for each in fields)):
            if id(inner) not in seen:
                seen.add(id(inner))
                pending.append(inner)
