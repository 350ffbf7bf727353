"""The algebra of regular languages. Its automata are canonical, so equal languages have equal bytes."""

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
