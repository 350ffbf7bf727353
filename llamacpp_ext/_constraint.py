"""The base of all constraints."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ._engine.scanner import Scanner
from ._engine.tables import TokenTables, compile_tables
from ._engine.vocabulary import Vocabulary
from ._errors import ConstraintError, ParseError
from ._grammar.nodes import Node
from ._grammar.program import Program, flatten
from ._locks import unlocked_property
from ._places import Place, text_places

T_co = TypeVar("T_co", covariant=True)
F = TypeVar("F", bound=Callable[..., Any])

_RESTORERS: dict[str, Callable[..., Constraint[Any]]] = {}


@dataclass(frozen=True)
class FieldText:
    """Stands for `Annotated[str, constraint]` in Pydantic's core schema, as a validator that changes nothing."""

    constraint: Constraint[Any]

    def __call__(self, value: Any) -> Any:
        return value


class _AnnotationHook:
    """Pydantic's hook for an instance in `Annotated`. The class lacks it, and so stays usable as an arbitrary type."""

    def __get__(self, constraint: Constraint[Any] | None, owner: type) -> Callable[[Any, Any], Any]:
        if constraint is None:
            raise AttributeError("__get_pydantic_core_schema__")
        from pydantic_core.core_schema import no_info_after_validator_function

        return lambda source, handler: no_info_after_validator_function(FieldText(constraint), handler(source))


class Constraint(Generic[T_co]):
    """A set of texts, and the value that each stands for. Immutable, picklable and independent of any model."""

    # A front end subclasses this. It overrides `_value`, and `__reduce__` with a call of `pickled_as`.

    __get_pydantic_core_schema__ = _AnnotationHook()

    def __init__(self, root: Node) -> None:
        self._root = root

    def matches(self, text: str) -> bool:
        """Could this constraint have generated `text`?"""
        self._check_has_sources()
        return self._strict_scanner.mismatch(text) is None

    def parse(self, text: str) -> T_co:
        """The value that `text` stands for. Raises ParseError if it does not match or a validator refuses it.

        A key of a map or an item of a Python set may be repeated here, though it is never generated twice.
        """
        self._check_has_sources()
        mismatch = self._scanner.mismatch(text)
        if mismatch is not None:
            raise ParseError(str(mismatch), text)
        return self._value(text)

    def describe(self) -> str:
        """The constraint in words for a model, with the descriptions of its fields."""
        return f"Text that this grammar derives from root:\n{self.to_gbnf(approximate=True).strip()}"

    def to_gbnf(self, max_tokens: int | None = None, *, approximate: bool = False) -> str:
        """The same language as a llama.cpp grammar. `approximate` allows a superset where that is too large.

        With `max_tokens`, a comment also carries the exact constraint and that budget, for the llama-server plugin.
        """
        from ._grammar.export import embedded, gbnf  # Imported on first use, to keep `import llamacpp_ext` quick.

        self._check_has_sources()
        rules = gbnf.export(self._root, approximate=approximate)
        return rules if max_tokens is None else embedded.embed(self._program.data, rules, max_tokens)

    def compile(self, vocabulary: Vocabulary) -> TokenTables:
        """Token tables for `vocabulary`. Raises ConstraintError if it can spell no text that matches."""
        self._check_has_sources()
        return compile_tables(self._program, vocabulary)

    def _check_has_sources(self) -> None:
        if None in self._program.quoted:
            raise ConstraintError(
                "This constraint has an lx.Quote, and no source text to quote from. Pass the text to lx.extract, "
                "or write the field as Annotated[str, lx.quote(source)]."
            )

    def _value(self, text: str) -> T_co:
        """The value of a text that is known to match."""
        raise NotImplementedError

    def _text_for(self, value: Any) -> str:
        """A text that stands for `value`, if any does. The caller checks that it matches."""
        return str(value)

    def _field_names(self) -> list[str]:
        """The keys that an output is declared to have, if it is an object."""
        return []

    def _labels(self) -> dict[str, str]:
        """For a constraint that is a list of options: each as a model would say it, and its text."""
        return {}

    def _notes(self) -> list[str]:
        """What the author of a list of options says about them, as lines."""
        return []

    def _partial_reader(self) -> Callable[[str], Any]:
        """A new function for one stream, from the whole text so far to the value that the stream shows.

        It never raises. It takes any text, and is quickest on one that extends the previous one.
        """
        return lambda text: text

    def _places(self, text: str) -> list[Place]:
        """Where each value stands in a text that matches, or in a prefix of one. The pointers lead into the value."""
        return text_places(text)

    @property
    def _holds_json(self) -> bool:
        """Whether `_places` may find a JSON value."""
        return False

    @unlocked_property
    def _program(self) -> Program:
        return flatten(self._root)

    @unlocked_property
    def _strict_scanner(self) -> Scanner:
        return Scanner(self._program)

    @unlocked_property
    def _scanner(self) -> Scanner:
        """For reading texts, which may come from a host that cannot forbid repeats."""
        return Scanner(flatten(self._root, lenient=True)) if self._program.has_preferences else self._strict_scanner

    def _can_read(self, text: str) -> bool:
        return self._scanner.mismatch(text) is None

    @classmethod
    def _restore(cls, kind: str, *arguments: Any) -> Constraint[Any]:
        """Every pickled constraint is a call of this method, so its name and its arguments are a stored format."""
        if kind not in _RESTORERS:
            raise ConstraintError(f"This pickle holds an unknown kind of constraint, {kind!r}. Upgrade llamacpp-ext.")
        return _RESTORERS[kind](*arguments)


def pickled_as(kind: str, *arguments: Any) -> tuple[Any, ...]:
    """A result for `__reduce__` that names no private module. `arguments` are plain data, constraints or the user's."""
    return Constraint._restore, (kind, *arguments)


def restores(kind: str) -> Callable[[F], F]:
    """Marks the class or function that makes a constraint from the arguments of `pickled_as(kind, ...)`."""

    def register(restorer: F) -> F:
        _RESTORERS[kind] = restorer
        return restorer

    return register
