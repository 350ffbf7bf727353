"""How a pattern is to be read.

ECMAScript, Python and Rust disagree on a few constructs. Where they differ in syntax, such as a bracket inside a class,
the pattern is parsed once for each `Dialect`. Where they differ only in the characters of a class, such as `\\d`, it is
parsed once, and a `Bound` selects the intersection or the union of the three meanings.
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
        """The bound to use inside a negation: the complement of an upper bound is a lower bound."""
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
