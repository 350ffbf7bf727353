"""A terminal's pattern as an NFA whose choices are ordered, as those of a backtracking matcher are.

`lx.regex` needs only a pattern's language. A lexer needs to know which match `re` prefers: a lazy string ends at its
first quote. So the pattern is read with the parser of `re` itself, which keeps the order and the laziness.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import Any, NamedTuple

from lark import utils

from .._grammar.builder import ranges_of
from .._grammar.ranges import EVERYTHING, Ranges
from .._regex.characters import atom_node, character_node
from .._regex.dialects import ASCII, MULTILINE, UNICODE, Bound, Dialect, Mode
from .limits import Work

_SRE: Any = vars(utils)["sre_parse"]  # It has another name in each version of Python.
_CATEGORIES = {"DIGIT": r"\d", "NOT_DIGIT": r"\D", "SPACE": r"\s", "NOT_SPACE": r"\S", "WORD": r"\w", "NOT_WORD": r"\W"}
_ANCHORS = {
    "AT_BEGINNING": r"(?<![\s\S])",
    "AT_BEGINNING_STRING": r"(?<![\s\S])",
    "AT_END": r"(?=\n?\Z)",
    "AT_END_STRING": r"(?![\s\S])",
    "AT_BOUNDARY": r"(?<=\w)(?!\w)|(?<!\w)(?=\w)",
    "AT_NON_BOUNDARY": r"(?<=\w)(?=\w)|(?<!\w)(?!\w)",
}
_MULTILINE_ANCHORS = {"AT_BEGINNING": r"(?<![^\n])", "AT_END": r"(?![^\n])"}
_UNSUPPORTED = {
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive quantifier",
}


class Unsupported(Exception):
    """Why a pattern cannot be a terminal."""


class Kind(Enum):
    MATCH = auto()
    READ = auto()
    FORK = auto()
    """Goes to each of its targets, and prefers the earlier."""
    AHEAD = auto()
    """Goes to its first target if the NFA that begins at its second matches here."""
    BEHIND = auto()
    ENTER = auto()
    """Begins an iteration that may be empty."""
    LEAVE = auto()
    """Ends one. Its targets are the next iteration, what follows the loop, and its ENTER."""


class Instruction(NamedTuple):
    kind: Kind
    targets: tuple[int, ...] = ()
    ranges: Ranges = ()
    negated: bool = False


MATCH = 0


class Nfa:
    def __init__(self, pattern: str, work: Work) -> None:
        try:
            parsed = _SRE.parse(pattern)
        except (re.error, OverflowError, ValueError) as error:
            raise Unsupported(f"Python's re cannot read it: {error}") from None
        if parsed.getwidth()[0] == 0:
            raise Unsupported("it can match the empty text, which lark refuses. Write + for *, and ? where it is used")
        self.work = work
        self.program = [Instruction(Kind.MATCH)]
        self.start = self._sequence(parsed, parsed.state.flags, MATCH)

    def _add(self, kind: Kind, *targets: int, ranges: Ranges = (), negated: bool = False) -> int:
        self.work.spend(2)
        self.program.append(Instruction(kind, targets, ranges, negated))
        return len(self.program) - 1

    def _sequence(self, items: Any, flags: int, then: int) -> int:
        for operator, argument in reversed(list(items)):
            then = self._item(str(operator), argument, flags, then)
        return then

    def _item(self, operator: str, argument: Any, flags: int, then: int) -> int:
        match operator:
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                return self._add(Kind.READ, then, ranges=_characters(operator, argument, flags))
            case "BRANCH":
                return self._add(Kind.FORK, *(self._sequence(option, flags, then) for option in argument[1]))
            case "SUBPATTERN":
                _, added, removed, body = argument
                return self._sequence(body, (flags & ~ASCII if added & UNICODE else flags) & ~removed | added, then)
            case "MAX_REPEAT" | "MIN_REPEAT":
                return self._repeat(argument, operator == "MIN_REPEAT", flags, then)
            case "AT":
                anchors = _ANCHORS | _MULTILINE_ANCHORS if flags & MULTILINE else _ANCHORS
                return self._sequence(_SRE.parse(anchors[str(argument)]), flags, then)
            case "ASSERT" | "ASSERT_NOT":
                return self._lookaround(argument, operator == "ASSERT_NOT", flags, then)
            case "FAILURE":
                return self._add(Kind.FORK)
        raise Unsupported(f"{_UNSUPPORTED.get(operator, operator)} cannot be enforced")

    def _repeat(self, argument: Any, is_lazy: bool, flags: int, then: int) -> int:
        low, high, body = argument

        def optional_iteration(fork: int, again: int) -> int:
            if body.getwidth()[0]:
                first = self._sequence(body, flags, again)
            else:
                first = self._add(Kind.ENTER)
                leave = self._add(Kind.LEAVE, again, then, first)
                self.program[first] = Instruction(Kind.ENTER, (self._sequence(body, flags, leave),))
            self.program[fork] = Instruction(Kind.FORK, (then, first) if is_lazy else (first, then))
            return fork

        rest = then
        if high == _SRE.MAXREPEAT:
            loop = self._add(Kind.FORK)
            rest = optional_iteration(loop, loop)
        else:
            for _ in range(high - low):
                rest = optional_iteration(self._add(Kind.FORK), rest)
        self.work.spend(low)
        for _ in range(low):
            rest = self._sequence(body, flags, rest)
        return rest

    def _lookaround(self, argument: Any, negated: bool, flags: int, then: int) -> int:
        direction, body = argument
        first = self._sequence(body, flags, MATCH)
        if direction > 0:
            return self._add(Kind.AHEAD, then, first, negated=negated)
        kind, targets, ranges, _ = self.program[first]
        if kind is not Kind.READ or targets != (MATCH,):
            raise Unsupported("a lookbehind is supported only for one character or class")
        return self._add(Kind.BEHIND, then, ranges=ranges, negated=negated)


def _characters(operator: str, argument: Any, flags: int) -> Ranges:
    mode = Mode(Dialect.PYTHON, Bound.EXACT, flags)
    if operator == "LITERAL":
        return ranges_of(character_node(argument, mode))
    if operator == "ANY":
        return EVERYTHING if flags & re.DOTALL else ranges_of(atom_node(".", mode))
    members = [("NEGATE", None), ("LITERAL", argument)] if operator == "NOT_LITERAL" else argument
    return ranges_of(atom_node(f"[{''.join(_class_member(str(kind), value) for kind, value in members)}]", mode))


def _class_member(kind: str, value: Any) -> str:
    if kind == "NEGATE":
        return "^"
    if kind == "CATEGORY":
        return _CATEGORIES[str(value).removeprefix("CATEGORY_")]
    return "-".join(f"\\U{code:08x}" for code in (value if kind == "RANGE" else (value,)))
