"""The normal form of a schema.

A `Form` is a union of cases, kept apart by JSON type; with no cases it is impossible. An array or object case names
its children by `Term`s, whose own forms are worked out only on demand, and that is what lets a schema refer to itself.
A child is always a conjunction of subschemas and negated subschemas, so a schema has finitely many terms.

A form may hold less than its schema allows (a format's safe subset, say) but never more. So no form is complemented:
a negated subschema gets its own form, made from its keywords. Nothing here changes once it is built.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from .sets.numbers import NumberSet
from .sets.strings import StringSet

# Kinds of value, as bits.
NULL, TRUE, FALSE, INTEGER, FRACTION, STRING, ARRAY, OBJECT = (1 << bit for bit in range(8))
CONSTANTS = NULL | TRUE | FALSE
NUMBER = INTEGER | FRACTION
CONTAINERS = ARRAY | OBJECT
ALL_KINDS = CONSTANTS | NUMBER | STRING | CONTAINERS

UNBOUNDED = 1 << 62


class Term:
    """A set of JSON values. `name` and `path` say where it comes from, and `form` is None until it is needed."""

    __slots__ = ("form", "name", "path")

    def __init__(self, form: Form | None = None, name: str = "value", path: str = "") -> None:
        self.form, self.name, self.path = form, name, path


class Conjunction(Term):
    """The values in all of `parts`. `base` holds the first of them, and its form is reused if it has one."""

    __slots__ = ("base", "parts")

    def __init__(self, parts: tuple[Term, ...], base: Term) -> None:
        origin = base if base.path else parts[-1]
        super().__init__(None, origin.name, origin.path)
        self.parts, self.base = parts, base


class Disjunction(Term):
    __slots__ = ("parts",)

    def __init__(self, parts: tuple[Term, ...]) -> None:
        super().__init__(None, parts[0].name, parts[0].path)
        self.parts = parts


ANY = Term()
NOTHING = Term()


class KeyRules(NamedTuple):
    """What one schema object says of the keys that it does not name in `properties`."""

    names: frozenset[str]
    patterns: tuple[tuple[StringSet, Term], ...]
    additional: Term | None


class Witness(NamedTuple):
    """Some member has a key in `keys` and a value in `value`."""

    keys: Term
    value: Term


@dataclass(eq=False, slots=True)
class ObjectCase:
    values: dict[str, Term] = field(default_factory=dict)
    """For each key that is named anywhere, its value if it is present, with `rules` already applied."""
    required: frozenset[str] = frozenset()

    # These five do not change the set. They guide the JSON defaults, which are applied last.
    declared: tuple[str, ...] = ()
    listed: tuple[str, ...] = ()
    """The keys of `required` keywords, in order."""
    has_properties: bool = False
    has_additional: bool = False
    tested: frozenset[str] = frozenset()
    """Declared keys that so far only an `if` names, and which take their place from any other declaration."""
    dependent: frozenset[str] = frozenset()
    """Keys that a dependency asks for."""

    rules: tuple[KeyRules, ...] = ()
    keys: Term = ANY
    min: int = 0
    max: int = UNBOUNDED
    witnesses: tuple[Witness, ...] = ()
    clauses: tuple[tuple[ObjectCase, ...], ...] = ()
    """Unions of cases that speak only of named keys. One case of each holds. Multiplying them out is exponential."""
    evaluated: tuple[KeyRules, ...] = ()
    """Set only on the way to an `unevaluatedProperties`."""
    min_path: str = ""
    """The keyword that sets `min`."""

    @property
    def only_names_keys(self) -> bool:
        counted = self.min or self.max < UNBOUNDED
        return self.keys is ANY and not (counted or self.rules or self.witnesses or self.clauses or self.evaluated)


class Count(NamedTuple):
    """From `min` to `max` of the items from index `start` on are in `inside`. `outside` is its complement."""

    start: int
    inside: Term
    outside: Term
    min: int
    max: int


@dataclass(eq=False, slots=True)
class ArrayCase:
    prefix: tuple[Term, ...] = ()
    rest: Term = ANY
    min: int = 0
    max: int = UNBOUNDED
    counts: tuple[Count, ...] = ()
    unique: str | None = None
    """The path of the `uniqueItems` that wants all items to differ."""
    repeated: str | None = None
    """The path of a negated one, which wants two items to be equal."""
    evaluated: int = 0
    """With `contained`, set only on the way to an `unevaluatedItems`: how many items from the start are evaluated."""
    contained: tuple[Term, ...] = ()

    def item(self, index: int) -> Term:
        return self.prefix[index] if index < len(self.prefix) else self.rest


@dataclass(eq=False, slots=True)
class Form:
    constants: int = 0
    numbers: tuple[NumberSet, ...] = ()
    texts: tuple[str, ...] = ()
    """Strings that are listed one by one."""
    strings: tuple[StringSet, ...] = ()
    arrays: tuple[ArrayCase, ...] = ()
    objects: tuple[ObjectCase, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.constants or self.objects or self.texts or self.strings or self.numbers or self.arrays)

    def only(self, kinds: int) -> Form:
        """The cases of these kinds. Numbers are kept or dropped as one."""
        return Form(
            self.constants & kinds,
            self.numbers if kinds & NUMBER else (),
            self.texts if kinds & STRING else (),
            self.strings if kinds & STRING else (),
            self.arrays if kinds & ARRAY else (),
            self.objects if kinds & OBJECT else (),
        )

    def has_text(self, text: str) -> bool:
        return text in self.texts or any(text in strings for strings in self.strings)


ANY_ARRAY = ArrayCase()
ANY_OBJECT = ObjectCase()


@cache
def of_kinds(kinds: int) -> Form:
    numbers: tuple[NumberSet, ...] = ()
    if kinds & NUMBER == NUMBER:
        numbers = (NumberSet.ANY,)
    elif kinds & NUMBER:
        numbers = (NumberSet.INTEGER,) if kinds & INTEGER else tuple(NumberSet.INTEGER.complement())
    return Form(
        kinds & CONSTANTS,
        numbers,
        (),
        (StringSet.ANY,) if kinds & STRING else (),
        (ANY_ARRAY,) if kinds & ARRAY else (),
        (ANY_OBJECT,) if kinds & OBJECT else (),
    )


EVERYTHING = ANY.form = of_kinds(ALL_KINDS)
EMPTY = NOTHING.form = of_kinds(0)
