"""The constraint of a Pydantic type."""

from __future__ import annotations

from typing import Any

from .._constraint import pickled_as
from .._schema.constraint import SchemaConstraint
from .._schema.options import Options
from .._schema.read.references import Document
from .._schema.report.outline import Outline
from .described import describe


class TypeConstraint(SchemaConstraint):
    def __init__(self, source: object, options: Options) -> None:
        self._source = source
        self._described = describe(source, ignore=options.ignore, max_digits=options.max_digits)
        super().__init__(Document(self._described.schema), {}, options, may_change=False)

    @property
    def _is_reusable(self) -> bool:
        return not self._described.depends_on_clock

    @property
    def _annotated_outline(self) -> Outline:
        return Outline.of(Document(self._described.annotated_schema), {})

    def _value(self, text: str) -> Any:
        return self._described.validate_json(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("type", self._source, self._options._asdict())
