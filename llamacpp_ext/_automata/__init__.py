"""The algebra of regular languages. Every automaton that it returns is canonical: equal languages are equal bytes."""

from .algebra import (
    ANY_TEXT,
    MAX_STATES,
    NO_TEXT,
    accepts,
    complement,
    determinize,
    difference,
    intersect,
    is_empty,
    minimize,
    union,
)

__all__ = [
    "ANY_TEXT",
    "MAX_STATES",
    "NO_TEXT",
    "accepts",
    "complement",
    "determinize",
    "difference",
    "intersect",
    "is_empty",
    "minimize",
    "union",
]
