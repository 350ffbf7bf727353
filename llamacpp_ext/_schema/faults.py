"""How compiling a schema fails, and the limits that make a blow-up fail quickly."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import TypeVar

from .._errors import ConstraintError, Error, LimitError
from .._work import Meter

T = TypeVar("T")

MAX_BYTES = 32 << 20
"""The size of a schema in memory, which is close to that of its compact JSON."""
MAX_TERMS = 100_000
"""Subschemas and their intersections, not counting those that only name a type."""
MAX_NESTING = 100
"""How deeply references and combinators may nest without passing through `properties` or `items`."""
MAX_CASES = 5_000
"""The most cases of one JSON type that an intersection of two unions may have."""
MAX_MINIMUM = 1_000_000
"""The largest minLength, minItems, minContains and minProperties."""
MAX_STEPS = 1_500_000
"""Steps of work beyond reading the schema once. A step takes a few microseconds."""
_TOO_MUCH_WORK = (
    f"the schema takes more than {MAX_STEPS:,} steps to compile. "
    "Simplify its combinators, patterns and multiples, or name some of them in `ignore`."
)


class EndlessReferenceError(ConstraintError, LimitError):
    """A cycle of references, as in {"$ref": "#"}. The schema is malformed, and also exceeds the limit on nesting."""


class Fault(Exception):
    """An error at a schema path. It becomes a public error once the file and line are known."""

    def __init__(self, path: str, reason: str, kind: type[Error] = ConstraintError) -> None:
        self.path, self.reason, self.kind = path, reason, kind


def shown(value: object) -> str:
    """The start of a value's repr. The whole may be exponentially long, since YAML and Python share parts."""
    try:
        return (reprlib.repr(value) if isinstance(value, dict | list | tuple) else repr(value))[:80]
    except ValueError:
        return "a number with thousands of digits"


def malformed(path: str, expected: str, found: object) -> Fault:
    return Fault(path, f"expected {expected}, found {shown(found)}.")


def unenforceable(path: str, reason: str, remedy: str) -> Fault:
    """`path` ends with the keyword."""
    return Fault(path, f"cannot be enforced {reason}.\n{advice(path.rpartition('/')[2], remedy)}")


def advice(keyword: str, remedy: str) -> str:
    return f'{remedy}, or pass ignore={{"{keyword}"}} and validate the result yourself.'


def too_complex(what: str) -> LimitError:
    return LimitError(f"{what}. Simplify the combinators and patterns here, or name some of them in `ignore`.")


def limited_cases(cases: Iterable[T]) -> tuple[T, ...]:
    """`cases` without repeats. Raises as soon as there are too many."""
    distinct: dict[T, None] = {}
    for case in cases:
        distinct[case] = None
        if len(distinct) > MAX_CASES:
            raise too_complex(f"the schema has more than {MAX_CASES:,} alternatives for one value")
    return tuple(distinct)


class Effort(Meter):
    """Counts the work that can grow faster than the schema, and raises past MAX_STEPS."""

    def __init__(self) -> None:
        super().__init__(MAX_STEPS, _TOO_MUCH_WORK)
