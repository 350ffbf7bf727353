"""Parses a pattern to grammar nodes and assertions.

One loop reads tokens and keeps the open groups on a stack of its own. Only the language matters, so laziness is
dropped, backreferences are written out, and whatever depends on the order of backtracking is refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from .._errors import LimitError
from .._grammar.constructors import alternation, gather_literals, sequence
from .._grammar.nodes import EMPTY, IMPOSSIBLE, MAX_COUNT, Alternation, CharSet, Literal, Node, Repeat, Sequence
from .._work import spend
from .assertions import anchor, lookaround
from .backreferences import Capture, Reference, expand
from .characters import atom_node, character_node, class_end, read_escape
from .dialects import ASCII, DOT_ALL, IGNORE_CASE, MULTILINE, UNICODE, VERBOSE, Bound, Dialect, Fault, Mode

MAX_NESTING = 500
MAX_TOKENS = 500_000
MAX_LENGTH = 2_000_000
"""In characters. A plain alternation of literals is not parsed, and has no such limit."""

_MAX_PROPERTIES = 100
_MAX_CLASSES = 2_000

_TOKENS = r"""
    (?P<text>[^\\^$.|?*+()\[{{\ud800-\udfff{also_special}]+)
  | (?P<bracket>\[)
  | (?P<quantifier>(?:[?*+]|\{{(?:[0-9]*,|[0-9])[0-9]*\}})[?+]?)
  | (?P<anchor>[\^$]|\\[AZzbB])
  | (?P<reference>\\(?![0-7]{{3}})[1-9][0-9]?|\\k<[\w$]+>|\(\?P=\w+\))
  | (?P<unsupported>\(\?(?:P>|[>(|R&0-9]))
  | (?P<escape>\\)
  | (?P<dot>\.)
  | (?P<bar>\|)
  | (?P<close>\))
  | (?P<skip>\(\?\#(?:[^\\)]|\\.)*\){also_skipped})
  | (?P<flags>\(\?[a-zA-Z]*(?:-[a-zA-Z]+)?(?<!\?)[:)])
  | (?P<open>\((?:\?(?::|<?[=!]|P?<[\w$]+>)|(?!\?)))
  | (?P<unknown>\()
  | (?P<character>.)
"""
_TOKEN = re.compile(_TOKENS.format(also_special="", also_skipped=""), re.VERBOSE | re.DOTALL)
_VERBOSE_TOKEN = re.compile(
    _TOKENS.format(also_special=r"\t-\r\ \#", also_skipped=r"|[\t-\r\ ]+|\#(?:[^\\\n]|\\.)*"), re.VERBOSE | re.DOTALL
)
_PROPERTY = re.compile(r"\\[pP](\{[^}]{0,100}\}|[A-Za-z])")
_REFERENCE = re.compile(r"\\([1-9][0-9]?)|(?:\\k<|\(\?P=)([\w$]+)")
_FLAGS = {"a": ASCII, "i": IGNORE_CASE, "m": MULTILINE, "s": DOT_ALL, "u": UNICODE, "x": VERBOSE}
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_LOOKAROUNDS = ("(?=", "(?!", "(?<=", "(?<!")
_UNSUPPORTED = {"(?>": "an atomic group", "(?(": "a conditional group", "(?|": "a branch reset group"}


class Parsed(NamedTuple):
    tree: Node
    may_assert: bool
    """False if the tree holds no anchor and no lookaround."""
    has_empty_class: bool


def parse(pattern: str, mode: Mode) -> Parsed:
    """Raises Fault or LimitError."""
    if len(pattern) > MAX_LENGTH:
        raise LimitError(f"It is longer than {MAX_LENGTH:,} characters.")
    if len(pattern) > _MAX_PROPERTIES:
        properties = _PROPERTY.findall(pattern)
        if len(set(properties)) > _MAX_PROPERTIES or len(properties) > _MAX_CLASSES:
            raise LimitError(
                f"It names Unicode properties over {_MAX_CLASSES:,} times, or over {_MAX_PROPERTIES} kinds."
            )
    return _Parser(pattern, mode).parse()


@dataclass(slots=True)
class _Group:
    opening: str
    offset: int
    outer_mode: Mode
    number: int = 0
    """Above 0 if it captures."""
    options: list[Node] = field(default_factory=list)
    parts: list[Node] = field(default_factory=list)

    def body(self) -> Node:
        return alternation(*gather_literals([*self.options, sequence(*self.parts)]))


class _Parser:
    """A method `read_<kind>` takes each token of that kind, with `self.at` already past it."""

    def __init__(self, pattern: str, mode: Mode) -> None:
        self.pattern = pattern
        self.mode = mode
        self.at = 0
        self.group = _Group("", 0, mode)
        self.outer_groups: list[_Group] = []
        self.previous: str | None = None
        self.may_assert = False
        self.group_count = 0
        self.closed_groups: dict[str, int] = {}
        """The numbers of the groups that a backreference may name by now, by their names and their numbers."""
        self.wanted = {number or name for number, name in _REFERENCE.findall(pattern)}
        self.has_empty_class = False
        self.classes: dict[tuple[str, Mode], Node] = {}

    def parse(self) -> Parsed:
        pattern = self.pattern
        for count in range(MAX_TOKENS):
            token = (_VERBOSE_TOKEN if self.mode.flags & VERBOSE else _TOKEN).match(pattern, self.at)
            if token is None:
                spend(2 * count)
                break
            start, self.at = token.span()
            kind = token.lastgroup
            if kind != "skip":
                _READERS[kind](self, token[0], start)
                self.previous = kind
        else:
            raise LimitError(f"It has more than {MAX_TOKENS:,} parts.")
        if self.outer_groups:
            raise Fault("this ( is never closed", self.group.offset)
        if self.closed_groups:
            return Parsed(expand(self.group.body()), self.may_assert, has_empty_class=True)
        return Parsed(self.group.body(), self.may_assert, self.has_empty_class)

    def add_atom(self, node: Node) -> None:
        self.has_empty_class |= node is IMPOSSIBLE
        self.group.parts.append(node)

    def add_class(self, source: str) -> None:
        node = self.classes.get((source, self.mode))
        if node is None:
            node = self.classes[source, self.mode] = atom_node(source, self.mode)
            if len(self.classes) > _MAX_CLASSES:
                raise LimitError(f"It has more than {_MAX_CLASSES:,} different classes of characters.")
        self.add_atom(node)

    def read_text(self, text: str, start: int) -> None:
        if self.mode.flags & IGNORE_CASE:
            spend(2 * len(text))
            self.group.parts += (character_node(ord(character), self.mode) for character in text)
        else:
            self.group.parts.append(Literal(text))

    def read_character(self, text: str, start: int) -> None:
        self.add_atom(character_node(ord(text), self.mode))

    def read_dot(self, text: str, start: int) -> None:
        self.add_class(text)

    def read_escape(self, text: str, start: int) -> None:
        self.at, code, _ = read_escape(self.pattern, start, self.mode)
        if code is None:
            self.add_class(self.pattern[start : self.at])
        else:
            self.add_atom(character_node(code, self.mode))

    def read_bracket(self, text: str, start: int) -> None:
        self.at = class_end(self.pattern, start, self.mode.dialect)
        try:
            self.add_class(self.pattern[start : self.at])
        except Fault as fault:
            raise Fault(fault.reason, start + fault.offset) from None

    def read_anchor(self, text: str, start: int) -> None:
        self.may_assert = True
        self.group.parts.append(anchor(text, self.mode))

    def read_quantifier(self, text: str, start: int) -> None:
        parts = self.group.parts
        if self.previous == "quantifier":
            raise Fault("a quantifier follows another; put the first in a group", start)
        is_python = self.mode.dialect is Dialect.PYTHON
        if not parts or self.previous == "flags" or (self.previous == "anchor" and is_python):
            raise Fault(f"there is nothing for {text[:20]} to repeat", start)
        low, high = _COUNTS.get(text[0]) or _counts(text, start)
        body = parts.pop()
        if self.previous == "text" and type(body) is Literal and len(body.text) > 1:
            parts.append(Literal(body.text[:-1]))
            body = Literal(body.text[-1])
        is_possessive = len(text) > 1 and text[-1] == "+"
        parts.append(self.possessive(body, low, high, start) if is_possessive else Repeat(body, low, high))

    def possessive(self, body: Node, low: int, high: int | None, start: int) -> Node:
        if not (type(body) is CharSet or (type(body) is Literal and len(body.text) == 1)):
            raise Fault("a possessive quantifier is supported only on a single character or class", start)
        if self.mode.bound is Bound.UPPER or low == high:
            return Repeat(body, low, high)
        self.may_assert = True
        stopped = Sequence((Repeat(body, low, high), lookaround(body, negated=True)))
        return stopped if high is None else Alternation((stopped, Repeat(body, high, high)))

    def read_bar(self, text: str, start: int) -> None:
        self.group.options.append(sequence(*self.group.parts))
        self.group.parts = []

    def read_open(self, text: str, start: int) -> None:
        if len(self.outer_groups) == MAX_NESTING:
            raise LimitError(f"Its groups are nested more than {MAX_NESTING} deep.")
        self.outer_groups.append(self.group)
        captures = text == "(" or text[-1] == ">"
        self.group_count += captures
        self.group = _Group(text, start, self.mode, self.group_count if captures else 0)
        if text[-1] == "!":
            self.mode = self.mode.negated

    def read_close(self, text: str, start: int) -> None:
        if not self.outer_groups:
            raise Fault("this ) closes nothing", start)
        closed, self.group = self.group, self.outer_groups.pop()
        self.mode = closed.outer_mode
        body = closed.body()
        if closed.opening in _LOOKAROUNDS:
            self.may_assert = True
            body = lookaround(body, behind="<" in closed.opening, negated="!" in closed.opening)
        elif closed.number and self.wanted:
            names = self.wanted & {str(closed.number), closed.opening.partition("<")[2][:-1]}
            self.closed_groups.update(dict.fromkeys(names, closed.number))
            body = Capture("", body, group=closed.number) if names else body
        self.group.parts.append(body)

    def read_flags(self, text: str, start: int) -> None:
        added, _, removed = text[2:-1].partition("-")
        if unknown := set(added + removed).difference(_FLAGS):
            raise Fault(f"the flag {min(unknown)} is not one of {''.join(_FLAGS)}", start)
        if text[-1] == ":":
            self.read_open(text, start)
        elif self.mode.dialect is Dialect.PYTHON and (self.outer_groups or self.group.options or self.group.parts):
            raise Fault(f"{text} must come first; for a part of the pattern write {text[:-1]}:...)", start)
        flags = self.mode.flags & ~ASCII if "u" in added else self.mode.flags
        flags = (flags | sum(map(_FLAGS.__getitem__, set(added)))) & ~sum(map(_FLAGS.__getitem__, set(removed)))
        self.mode = self.mode._replace(flags=flags)

    def read_reference(self, text: str, start: int) -> None:
        name = "".join(_REFERENCE.findall(text)[0])
        if name not in self.closed_groups:
            raise Fault(f"{text[:40]} refers to no group that ends before it", start)
        self.group.parts.append(Reference("", EMPTY, group=self.closed_groups[name], mode=self.mode, offset=start))

    def read_unsupported(self, text: str, start: int) -> None:
        name = _UNSUPPORTED.get(text, "a recursive group")
        raise Fault(f"{name} cannot be enforced; rewrite the pattern without it", start)

    def read_unknown(self, text: str, start: int) -> None:
        raise Fault(f"{self.pattern[start : start + 4]} starts no known kind of group", start)


_READERS: dict[str | None, Callable[[_Parser, str, int], None]] = {
    kind: getattr(_Parser, f"read_{kind}") for kind in _TOKEN.groupindex if kind != "skip"
}


def _counts(quantifier: str, start: int) -> tuple[int, int | None]:
    least, comma, greatest = quantifier[1 : quantifier.index("}")].partition(",")
    # Twenty digits are already above every limit, and int() refuses thousands.
    low, high = (int(digits.lstrip("0")[:20] or 0) for digits in (least, greatest if comma else least))
    if low > MAX_COUNT:
        raise LimitError(f"The count at position {start} is above the limit of {MAX_COUNT:,}.")
    if comma and not greatest:
        return low, None
    if high < low:
        raise Fault(f"the counts in {quantifier[:40]} are in the wrong order", start)
    return low, min(high, MAX_COUNT)
