"""The scope in which one core schema is converted (its path, configuration and outer constraints), and helpers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._errors import ConstraintError
from .._schema.read.keywords import pointer_step

Core = Mapping[str, Any]
Schema = dict[str, Any]
Convert = Callable[[Core, "Scope"], Schema]


class Options(NamedTuple):
    ignore: frozenset[str]
    max_digits: int


class Check(NamedTuple):
    """A constraint that Pydantic applies outside the type it is meant for, as around a union or after a validator."""

    name: str
    value: Any
    transformed: bool = False
    """A user's validator runs first, so the value may be of another type by then."""


class NoJsonForm(ConstraintError):
    """No JSON validates here. A union drops such a choice, and an object such a field if it is optional."""


@dataclass(frozen=True)
class Scope:
    path: str
    options: Options
    config: Mapping[str, Any]
    checks: tuple[Check, ...] = ()
    """Constraints from enclosing schemas that are still to be enforced."""
    is_key: bool = False
    """The value is read from the text of an object's key."""
    hashable: bool = False
    """The value is a key or is in a set."""
    distinct: bool = False
    """Each value may have only one spelling, since a set's or dict's minimum size is checked after duplicates go."""
    omissible: bool = False
    """The value can be left out: it is a choice of a union, or an optional field."""
    tag: tuple[str, ...] = ()
    """The names of a union's discriminator field, which must be written even if it has a default."""
    is_parsed: bool = False
    """Pydantic validates a Python value here, and not the JSON. It does so inside a defaultdict."""
    is_reread: bool = False
    """Pydantic validates the JSON here, and then its own result again. It does so inside a strict defaultdict."""

    def child(self, *steps: str | int, is_key: bool = False, hashable: bool = False, distinct: bool = False) -> Scope:
        path = self.path + "".join(f"/{pointer_step(step)}" for step in steps)
        return Scope(
            path,
            self.options,
            self.config,
            (),
            is_key,
            hashable,
            distinct,
            is_parsed=self.is_parsed,
            is_reread=self.is_reread,
        )

    def part(self, *steps: str | int) -> Scope:
        """A child that is hashed and compared as a part of this value."""
        return self.child(*steps, hashable=self.hashable, distinct=self.distinct)

    def checking(self, checks: Iterable[Check]) -> Scope:
        return replace(self, checks=(*self.checks, *checks))

    def pending(self, name: str) -> list[Any]:
        return [check.value for check in self.checks if check.name == name]

    def values(self, core: Core, name: str) -> list[Any]:
        """Every value of the constraint `name`, from the schema itself and from around it."""
        own = core.get(name)
        return self.pending(name) if own is None else [own, *self.pending(name)]

    def lengths(self, core: Core) -> tuple[int, int | None]:
        return max(self.values(core, "min_length"), default=0), min(self.values(core, "max_length"), default=None)

    def limits(self, core: Core) -> list[tuple[str, Any]]:
        return [(name, value) for name in ("ge", "gt", "le", "lt") for value in self.values(core, name)]

    def allow_checks(self, *names: str) -> None:
        """Raises if a check from around the schema is none of `names`."""
        for check in self.checks:
            if check.name not in names and not check.transformed:
                raise NoJsonForm(
                    f"{self.path}: {check.name}={check.value!r:.60} cannot be enforced on this type.\n"
                    "Put the constraint on a type that has it, or check it in a validator."
                )

    def refuse(self, keyword: str, problem: str, advice: str) -> None:
        """Raises, unless the caller chose to leave `keyword` unenforced."""
        if keyword not in self.options.ignore:
            raise ConstraintError(
                f'{self.path}: {problem}\n{advice}, or pass ignore={{"{keyword}"}} and let Pydantic check the result.'
            )

    def refuse_if_distinct(self, kind: str) -> None:
        """Refuses a type with several spellings of one value, where `distinct` allows only one."""
        if self.distinct:
            problem = (
                f"min_length cannot be enforced, since Pydantic drops duplicates and one {kind} has many spellings."
            )
            self.refuse("minProperties" if self.is_key else "uniqueItems", problem, "Lower min_length to 1")

    def no_json_form(self, problem: str) -> NoJsonForm:
        return NoJsonForm(f"{self.path}: {problem}\nUse a type that JSON can express, or give the field a default.")


def all_of(schemas: Iterable[Schema]) -> Schema:
    """Merges schemas into one object, with `allOf` only where a keyword repeats. Their keywords must not interact."""
    merged: Schema = {}
    for schema in schemas:
        if any(merged.get(keyword, value) != value for keyword, value in schema.items()):
            merged["allOf"] = [*merged.get("allOf", ()), schema]
        else:
            merged.update(schema)
    return merged


def any_of(schemas: Iterable[Schema]) -> Schema:
    options = list(schemas)
    return options[0] if len(options) == 1 else {"anyOf": options} if options else {"not": {}}


def counted(unit: str, low: int, high: int | None) -> Schema:
    """`unit` is Length, Items or Properties."""
    return ({f"min{unit}": low} if low else {}) | ({} if high is None else {f"max{unit}": high})
