"""`json_schema`: from a schema or a type to a constraint."""

from __future__ import annotations

import difflib
import json
import marshal
import pickle
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from .._constraint import Constraint
from .._errors import ConstraintError, LimitError
from .._grammar.nodes import IMPOSSIBLE
from .._partial_json import partial_value
from .context import Context
from .faults import MAX_BYTES, Fault
from .impossible import matches_nothing, why_impossible
from .keywords import ANNOTATIONS, ENFORCED, STRUCTURAL
from .loading import lack_of_keywords, load, located
from .lowering import lower
from .normalizer import Normalizer
from .references import Document, Library
from .sources import Reader
from .syntax import STYLES, syntax_for

if TYPE_CHECKING:
    from .._pydantic import Described

T = TypeVar("T")
MAX_DIGITS = 1000
_TOO_DEEP = "#: the schema is nested too deeply. Move parts of it to $defs and refer to them."


class Options(NamedTuple):
    whitespace: str
    extra_keys: bool
    max_digits: int
    ignore: frozenset[str]


@overload
def json_schema(
    source: type[T],
    *,
    whitespace: str = ...,
    extra_keys: bool = ...,
    max_digits: int = ...,
    ignore: Iterable[str] = ...,
) -> Constraint[T]: ...
@overload
def json_schema(
    source: object,
    *,
    whitespace: str = ...,
    extra_keys: bool = ...,
    max_digits: int = ...,
    ignore: Iterable[str] = ...,
) -> Constraint[Any]: ...
def json_schema(
    source: object,
    *,
    whitespace: str = "flexible",
    extra_keys: bool = False,
    max_digits: int = 20,
    ignore: Iterable[str] = (),
) -> Constraint[Any]:
    """JSON that satisfies `source`: a type that Pydantic takes, or a JSON Schema as a dict, a bool, text or a Path.

    `whitespace` is "flexible", "compact" or "spaced". Without `extra_keys`, an object with `properties` and no
    `additionalProperties` has only those keys. `max_digits` caps each run of digits in a number. `ignore` names
    keywords to leave unenforced. Whatever else cannot be enforced raises ConstraintError, with its path.
    """
    if whitespace not in STYLES:
        raise ConstraintError(f"whitespace must be one of {', '.join(map(repr, STYLES))}, not {whitespace!r:.80}.")
    if type(max_digits) is not int or max_digits < 1:
        raise ConstraintError(f"max_digits must be a whole number above zero, not {max_digits!r:.80}.")
    if max_digits > MAX_DIGITS:
        raise LimitError(f"max_digits is above the limit of {MAX_DIGITS:,}.")
    options = Options(whitespace, bool(extra_keys), max_digits, _checked_keywords(ignore) if ignore else frozenset())
    if isinstance(source, list | tuple | set | frozenset):
        raise ConstraintError("json_schema: expected a schema or a type. For a list of options, use choice.")
    document = load(source)
    if document is None:
        return _TypeConstraint(source, options)
    reason = lack_of_keywords(document.raw)
    if reason is not None:
        if document.text is not None:
            raise located(Fault("#", reason), document, {})
        warnings.warn(f"The schema {reason}", stacklevel=2)
    constraint = SchemaConstraint(document, {}, options)
    if constraint._foreign:
        (path, dialect), others = next(iter(constraint._foreign.items())), len(constraint._foreign) - 1
        warnings.warn(
            f"{path}: is not a keyword of {dialect.name}, so it is not enforced"
            f"{f', like {others} more in this schema' if others else ''}. "
            "Change the keyword or `$schema`, or name the keyword in `ignore`.",
            stacklevel=2,
        )
    return constraint


def _checked_keywords(ignore: Iterable[str]) -> frozenset[str]:
    keywords = [ignore] if isinstance(ignore, str) or not isinstance(ignore, Iterable) else list(ignore)
    for keyword in keywords:
        if not isinstance(keyword, str):
            raise ConstraintError(f"ignore: expected the names of keywords, got {keyword!r:.80}.")
        if keyword not in ENFORCED | ANNOTATIONS | STRUCTURAL:
            for guess in difflib.get_close_matches(keyword, ENFORCED, 1, 0.8):
                raise ConstraintError(f"ignore: {keyword!r} is not a keyword. Did you mean {guess!r}?")
    return frozenset(keywords)


class SchemaConstraint(Constraint[Any]):
    def __init__(self, document: Document, neighbours: dict[str, Document], options: Options) -> None:
        self._snapshot = _Snapshot.of(document)
        if len(self._snapshot.data) > MAX_BYTES:
            raise LimitError(f"#: the schema is larger than {MAX_BYTES >> 20} MB. Split it.")
        self._neighbours = neighbours
        self._options = options
        try:
            reader, context = self._read(document)
            root = reader.root()
            value = lower(root, context)
            while value is IMPOSSIBLE or (context.may_have_dead_rules and matches_nothing(value)):
                if context.extra_keys or not context.narrowed:
                    raise why_impossible(root, context)
                # Each closed object is possible by itself, but they can need one another without end.
                context = Context(context.normalizer, context.syntax, True)
                value = lower(root, context)
        except Fault as fault:
            raise located(fault, document, neighbours) from None
        except RecursionError:
            raise LimitError(_TOO_DEEP) from None
        super().__init__(context.syntax.document(value))
        self._narrowed = context.narrowed
        self._foreign = reader.foreign

    def _read(self, document: Document) -> tuple[Reader, Context]:
        options = self._options
        reader = Reader(Library(document, self._neighbours), options.ignore)
        return reader, Context(Normalizer(), syntax_for(options.whitespace, options.max_digits), options.extra_keys)

    def _value(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (RecursionError, ValueError) as error:
            raise LimitError(f"The text matches, but is beyond Python's JSON parser: {error}.") from None

    def _partial_value(self, text: str) -> Any:
        return partial_value(text)

    def _explain(self) -> list[tuple[str, list[str]]]:
        """Titled lists of what is enforced, what the defaults narrow and what is ignored."""
        from .explain import explain

        return explain(self._snapshot.document(), self._neighbours, self._options, self._narrowed)

    def _diagnose(self, text: str) -> str | None:
        """Says so if `text` is a valid document that fails only on the JSON defaults."""
        from .diagnose import diagnose

        if self.matches(text):
            return None
        document = self._snapshot.document()

        def accepts(extra_keys: bool, candidate: str) -> bool:
            options = self._options._replace(whitespace="flexible", extra_keys=extra_keys)
            return SchemaConstraint(document, self._neighbours, options).matches(candidate)

        reader, context = self._read(document)
        return diagnose(text, reader.root(), context, accepts, self._options.whitespace)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._snapshot, self._neighbours, self._options)


class _TypeConstraint(SchemaConstraint):
    def __init__(self, source: object, options: Options) -> None:
        from .._pydantic import describe  # Importing pydantic takes longer than all the rest.

        if isinstance(source, Constraint):
            raise ConstraintError("json_schema: this is a Constraint already. Use it as it is.")
        self._source = source
        self._described: Described = describe(source, ignore=options.ignore, max_digits=options.max_digits)
        super().__init__(Document(self._described.schema), {}, options)

    def _value(self, text: str) -> Any:
        return self._described.validate_json(text)

    def __reduce__(self) -> tuple[Any, ...]:
        return _TypeConstraint, (self._source, self._options)


def depends_on_clock(constraint: Constraint[Any]) -> bool:
    return isinstance(constraint, _TypeConstraint) and constraint._described.depends_on_clock


class _Snapshot(NamedTuple):
    """A document as it was when it was compiled. Serialising is far quicker than a deep copy."""

    data: bytes
    is_marshalled: bool
    origin: Document

    @classmethod
    def of(cls, document: Document) -> _Snapshot:
        origin = Document(None, *document[1:])
        try:
            return cls(marshal.dumps(document.raw), True, origin)
        except ValueError:
            pass
        try:
            return cls(pickle.dumps(document.raw), False, origin)
        except RecursionError:
            raise LimitError(_TOO_DEEP) from None
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise ConstraintError(f"#: the schema holds something that is not JSON: {error}.") from None

    def document(self) -> Document:
        return self.origin._replace(raw=marshal.loads(self.data) if self.is_marshalled else pickle.loads(self.data))


def _restore(snapshot: _Snapshot, neighbours: dict[str, Document], options: Options) -> SchemaConstraint:
    return SchemaConstraint(snapshot.document(), neighbours, options)
