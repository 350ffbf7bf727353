"""The normal form of a schema: a disjunction of cases for each JSON type. A form with no cases is unsatisfiable.

An array or object case refers to its children by `Term`s, whose own forms are computed on demand, so a schema may be
recursive. A child is always a conjunction of subschemas and negated subschemas, so a schema has finitely many terms.

A form may allow fewer values than its schema (only the dates that all validators accept, say) but never more. Its
complement would thus allow too many, so a negated subschema gets a form of its own, computed from its keywords.
Nothing here changes once it is built.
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
    """A set of JSON values: a subschema, its negation, or a conjunction or disjunction of terms.

    `name` and `path` say where it comes from. `form` is None until it is needed.
    """

    __slots__ = ("form", "name", "path")

    def __init__(self, form: Form | None = None, name: str = "value", path: str = "") -> None:
        self.form, self.name, self.path = form, name, path


class Conjunction(Term):
    """The values in all of `parts`. `base` is the conjunction of the leading parts, whose form may be known already."""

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
    """Demands at least one member with a key in `keys` and a value in `value`.

    It comes from negating a rule about all members, such as `additionalProperties`.
    """

    keys: Term
    value: Term


@dataclass(eq=False, slots=True)
class ObjectCase:
    """A conjunction of constraints on an object."""

    values: dict[str, Term] = field(default_factory=dict)
    """The values allowed for each key that some keyword names, with `rules` applied. NOTHING forbids the key."""
    required: frozenset[str] = frozenset()

    # The fields down to `dependent` do not change the set. They decide the key order and the default of no extra keys.
    declared: tuple[str, ...] = ()
    """The keys of `properties` keywords, in order."""
    listed: tuple[str, ...] = ()
    """The keys of `required` keywords, in order."""
    has_properties: bool = False
    has_additional: bool = False
    tested: frozenset[str] = frozenset()
    """Keys that only an `if` has declared. A later declaration elsewhere decides their place in the order."""
    dependent: frozenset[str] = frozenset()
    """Keys that a dependency asks for."""

    rules: tuple[KeyRules, ...] = ()
    keys: Term = ANY
    """What `propertyNames` allows."""
    min: int = 0
    max: int = UNBOUNDED
    witnesses: tuple[Witness, ...] = ()
    clauses: tuple[tuple[ObjectCase, ...], ...] = ()
    """Disjunctions that must all hold, kept apart since multiplying them out is exponential. See `only_names_keys`."""
    evaluated: tuple[KeyRules, ...] = ()
    """Which keys count as evaluated. Set only while an `unevaluatedProperties` is normalised."""
    min_path: str = ""
    """The path of the keyword that sets `min`, for errors."""

    @property
    def only_names_keys(self) -> bool:
        """Whether it constrains nothing but the keys in `values`, as an option of a clause must."""
        counted = self.min or self.max < UNBOUNDED
        return self.keys is ANY and not (counted or self.rules or self.witnesses or self.clauses or self.evaluated)


class Count(NamedTuple):
    """`contains`: from index `start` on, `min` to `max` items are in `inside`, whose complement is `outside`."""

    start: int
    inside: Term
    outside: Term
    min: int
    max: int


@dataclass(eq=False, slots=True)
class ArrayCase:
    """A conjunction of constraints on an array."""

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
    """How many leading items count as evaluated. Set only while an `unevaluatedItems` is normalised."""
    contained: tuple[Term, ...] = ()
    """The `contains` subschemas, whose matches also count as evaluated. Set together with `evaluated`."""
    is_set: bool = False
    """A repeated item is valid, but is lost when the array becomes a Python set."""

    def item(self, index: int) -> Term:
        return self.prefix[index] if index < len(self.prefix) else self.rest


@dataclass(eq=False, slots=True)
class Form:
    constants: int = 0
    """Which of null, true and false are allowed, as bits."""
    numbers: tuple[NumberSet, ...] = ()
    texts: tuple[str, ...] = ()
    """Strings that are listed one by one."""
    strings: tuple[StringSet, ...] = ()
    arrays: tuple[ArrayCase, ...] = ()
    objects: tuple[ObjectCase, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.constants or self.objects or self.texts or self.strings or self.numbers or self.arrays)

    def only(self, kinds: int) -> Form:
        """The cases of these kinds. Either INTEGER or FRACTION keeps all numbers."""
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
