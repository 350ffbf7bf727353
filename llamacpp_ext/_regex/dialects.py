"""How a pattern is to be read.

ECMAScript, Python and Rust give a few spellings different meanings. Where they differ in syntax, such as a bracket
inside a class, the pattern is parsed once for each `Dialect`. Where they differ in which characters a class holds,
one parse takes a `Bound` on all three.
"""

from __future__ import annotations

import re
from enum import IntEnum
from typing import NamedTuple

# Plain integers, because the operators of re.RegexFlag are slow.
ASCII, IGNORE_CASE, MULTILINE, DOT_ALL, VERBOSE, UNICODE = map(int, (re.A, re.I, re.M, re.S, re.X, re.U))


class Dialect(IntEnum):
    PYTHON = 0
    ECMASCRIPT = 1
    RUST = 2


class Bound(IntEnum):
    LOWER = -1
    """What every dialect matches."""
    EXACT = 0
    """What Python matches."""
    UPPER = 1
    """What any dialect matches."""

    @property
    def opposite(self) -> Bound:
        """The bound that gives this one under a negation."""
        return Bound(-self)


class Mode(NamedTuple):
    dialect: Dialect
    bound: Bound
    flags: int = 0

    @property
    def negated(self) -> Mode:
        return Mode(self.dialect, self.bound.opposite, self.flags)


class Fault(Exception):
    """A pattern is malformed or unsupported at an offset. It becomes a ConstraintError that quotes the pattern."""

    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason, offset)
        self.reason = reason
        self.offset = offset
