"""The constraint of a JSON Schema."""

from __future__ import annotations

import json
import marshal
import pickle
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError, LimitError
from .._grammar.nodes import IMPOSSIBLE, Node
from .._partial_json import partial_value
from .._places import Place, json_places
from .faults import MAX_BYTES, Fault
from .forms import Term
from .lower.context import Context
from .lower.lowering import lower
from .lower.syntax import syntax_for
from .normal.normalizer import Normalizer
from .options import Options
from .read.loading import lack_of_keywords, located
from .read.references import Document, Registry
from .read.subschemas import Reader
from .report.description import describe_schema, notes_on_options
from .report.diagnose import diagnose
from .report.explain import explain
from .report.impossible import check_enough_values, matches_nothing, why_impossible
from .report.mistakes import likely_mistakes
from .report.outline import Outline

_TOO_DEEP = "#: the schema is nested too deeply. Move parts of it to $defs and refer to them."


def compile_document(document: Document, options: Options) -> SchemaConstraint:
    """Compiles a user's schema, and warns of what is probably a mistake in it."""
    reason = None if document.start else lack_of_keywords(document.raw)
    if reason is not None:
        if document.text is not None:
            raise located(Fault("#", reason), document, {})
        warnings.warn(f"The schema {reason}", stacklevel=3)
    constraint = SchemaConstraint(document, {}, options)
    for warning in constraint._warnings:
        warnings.warn(warning, stacklevel=3)
    return constraint


class SchemaConstraint(Constraint[Any]):
    def __init__(
        self, document: Document, neighbours: dict[str, Document], options: Options, *, may_change: bool = True
    ) -> None:
        """A document that the caller may change later is copied, for pickling and for reports."""
        self._document: Callable[[], Document] = _Snapshot.of(document).document if may_change else lambda: document
        self._neighbours = neighbours
        self._options = options
        try:
            reader, context = self._read(document)
            with context.normalizer.effort:
                value, context = _lowered(reader.root(), context)
        except Fault as fault:
            raise located(fault, document, neighbours) from None
        except RecursionError:
            raise LimitError(_TOO_DEEP) from None
        super().__init__(context.syntax.document(value))
        self._narrowed = context.narrowed
        self._warnings = likely_mistakes(reader) if reader.foreign or reader.without_null else ()

    def _read(self, document: Document) -> tuple[Reader, Context]:
        options = self._options
        reader = Reader(Registry(document, self._neighbours), options.ignore)
        syntax = syntax_for(options.whitespace, options.max_digits)
        return reader, Context(Normalizer(), syntax, options.extra_keys, options.key_order == "any")

    @property
    def _is_reusable(self) -> bool:
        """Whether the same spec always compiles to this constraint. It does not if it refers to other files."""
        return not self._neighbours

    def describe(self) -> str:
        return describe_schema(self._annotated_outline)

    def _notes(self) -> list[str]:
        return notes_on_options(self._annotated_outline)

    @property
    def _annotated_outline(self) -> Outline:
        return self._outline

    @cached_property
    def _outline(self) -> Outline:
        return Outline.of(self._document(), self._neighbours)

    def _text_for(self, value: Any) -> str:
        separators = (",", ":") if self._options.whitespace == "compact" else (", ", ": ")
        return json.dumps(self._outline.arranged(to_jsonable_python(value)), ensure_ascii=False, separators=separators)

    def _field_names(self) -> list[str]:
        return self._outline.field_names()

    def _labels(self) -> dict[str, str]:
        values = self._outline.finite_values() or []
        texts = {text: value for value in values if not self._scanner.mismatch(text := self._text_for(value))}
        bare = {value if isinstance(value, str) else text: text for text, value in texts.items()}
        return bare if len(bare) == len(texts) else {text: text for text in texts}

    def _value(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (RecursionError, ValueError) as error:
            raise LimitError(f"The text matches, but is beyond Python's JSON parser: {error}.") from None

    def _partial_reader(self) -> Callable[[str], Any]:
        return partial_value

    @property
    def _holds_json(self) -> bool:
        return True

    def _places(self, text: str) -> list[Place]:
        return json_places(text)

    def _explain(self) -> list[tuple[str, list[str]]]:
        """Titled lists of what is enforced, what the defaults narrow and what is ignored."""
        return explain(self._document(), self._neighbours, self._options, self._narrowed)

    def _diagnose(self, text: str) -> str | None:
        """A message if `text` is a valid document that fails only on the JSON defaults."""
        if self.matches(text):
            return None

        def accepts(extra_keys: bool, candidate: str) -> bool:
            options = self._options._replace(whitespace="flexible", extra_keys=extra_keys)
            return SchemaConstraint(self._document(), self._neighbours, options, may_change=False).matches(candidate)

        reader, context = self._read(self._document())
        with context.normalizer.effort:
            return diagnose(text, reader.root(), context, accepts, self._options.whitespace)

    def __reduce__(self) -> tuple[Any, ...]:
        neighbours = {label: _plain(document) for label, document in self._neighbours.items()}
        return pickled_as("schema", _plain(self._document()), neighbours, self._options._asdict())


def _lowered(root: Term, context: Context) -> tuple[Node, Context]:
    value = lower(root, context)
    while value is IMPOSSIBLE or (context.may_have_dead_rules and matches_nothing(value)):
        if context.extra_keys or not context.narrowed:
            raise why_impossible(root, context)
        # Closing objects can leave recursion as the only way to satisfy them. Try again with extra keys.
        context = Context(context.normalizer, context.syntax, True, context.any_order)
        value = lower(root, context)
    for container, path in context.counted:
        check_enough_values(container, path, context)
    return value, context


def _plain(document: Document) -> tuple[Any, ...]:
    return document.raw, document.file and str(document.file), document.text, document.pointer, document.start


@restores("schema")
def _from_plain(main: tuple[Any, ...], neighbours: dict[str, Any], options: dict[str, Any]) -> SchemaConstraint:
    def document(raw: Any, file: str | None, text: str | None, pointer: str, start: str = "") -> Document:
        return Document(raw, Path(file) if file else None, text, pointer, start)

    documents = {label: document(*fields) for label, fields in neighbours.items()}
    return SchemaConstraint(document(*main), documents, Options(**options))


class _Snapshot(NamedTuple):
    """A document as it was when it was compiled. Serialising is far quicker than a deep copy."""

    data: bytes
    is_marshalled: bool
    origin: Document

    @classmethod
    def of(cls, document: Document) -> _Snapshot:
        try:
            data, is_marshalled = marshal.dumps(document.raw), True
        except ValueError:
            try:
                data, is_marshalled = pickle.dumps(document.raw), False
            except RecursionError:
                raise LimitError(_TOO_DEEP) from None
            except (pickle.PicklingError, TypeError, AttributeError) as error:
                raise ConstraintError(f"#: the schema holds something that is not JSON: {error}.") from None
        if len(data) > MAX_BYTES:
            raise LimitError(f"#: the schema is larger than {MAX_BYTES >> 20} MB. Split it.")
        return cls(data, is_marshalled, document._replace(raw=None))

    def document(self) -> Document:
        return self.origin._replace(raw=marshal.loads(self.data) if self.is_marshalled else pickle.loads(self.data))


# Pickles written by version 0.1.0 look here for these two functions, and for `_Snapshot` and `Options`.
def _restore(snapshot: _Snapshot, neighbours: dict[str, Document], options: Options) -> SchemaConstraint:
    return SchemaConstraint(snapshot.document(), neighbours, options)


def _TypeConstraint(source: object, options: Options) -> Constraint[Any]:
    return Constraint._restore("type", source, options._asdict())
