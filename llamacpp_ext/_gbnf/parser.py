"""Reads GBNF into a plain grammar.

Whatever llama.cpp loads has the same meaning here, quirks included: the last definition of a rule wins, a reversed
range holds nothing, and `[]` is the empty text. A count above 2,000 is kept, where llama.cpp drops it. Underscores in
names and a bar at the start of a line are read too, since other engines' grammars have them. Open groups are kept on a
stack, so the parser does not recurse.
"""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass, field
from typing import NoReturn

from .._errors import ConstraintError, Error, LimitError
from .._grammar.builder import Builder
from .._grammar.nodes import EMPTY, IMPOSSIBLE, MAX_CODE_POINT, MAX_COUNT, Node, Rule, Token
from .._grammar.ranges import EVERYTHING, inverted, text_ranges

MOST_CHARACTERS = 16_000_000
MOST_SYMBOLS = 500_000
DEEPEST_NESTING = 2_000

_SPACE = re.compile(r"[ \t]*(?:#[^\r\n]*)?")
_BLANK = re.compile(r"[ \t\r\n]*(?:#[^\r\n]*[ \t\r\n]*)*")
_NAME = re.compile(r"[A-Za-z0-9_-]+")
_DIGITS = re.compile(r"[0-9]+")
_LINE_END = re.compile(r"\r\n|\r|\n")
_PLAIN_TEXT = re.compile(r'[^"\\]*')
_NUMBERED_ESCAPE = re.compile(r"\\(?:x[0-9A-Fa-f]{2}|u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8})")
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")
_LARK_LINE = re.compile(r"^[ \t]*(?:%import|%ignore|[?!]*\w+(?:\.\d+)?[ \t]*:(?!:))", re.MULTILINE)
_ESCAPES = {"t": "\t", "r": "\r", "n": "\n", "\\": "\\", '"': '"', "[": "[", "]": "]", "-": "-"}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_HINTS = {"'": " Literals take double quotes.", ";": " A rule ends with its line.", "/": " Comments begin with #."}


def parse(text: str, builder: Builder, source: str) -> Rule:
    """The root rule. `source` begins each error."""
    return _Parser(text, builder, source).grammar()


@dataclass
class _Group:
    start: int
    options: list[Node] = field(default_factory=list)
    parts: list[Node] = field(default_factory=list)


class _Parser:
    def __init__(self, text: str, builder: Builder, source: str) -> None:
        self.text = text.removeprefix("\ufeff")
        self.builder = builder
        self.source = source
        self.at = 0
        self.symbols = 0.0
        self.rules: dict[str, Rule] = {}
        self.undefined: dict[str, int] = {}

    def grammar(self) -> Rule:
        if len(self.text) > MOST_CHARACTERS:
            self._fail(f"the grammar is longer than {MOST_CHARACTERS:,} characters.", MOST_CHARACTERS, LimitError)
        if found := _NOT_TEXT.search(self.text):
            self._fail(f"U+{ord(found[0]):04X} cannot stand in a grammar's text.", found.start())
        while self._skip(_BLANK):
            start = self.at
            name = self._take(_NAME) or self._expected("the name of a rule", self._other_format())
            self._skip(_SPACE)
            if not self.text.startswith("::=", self.at):
                hint = " To continue a rule on another line, put it in parentheses."
                self._expected(f"::= after {name!r}", self._other_format() or hint)
            self.at += 3
            rule = self._rule(name, start)
            rule.body = self._body()
            self.undefined.pop(name, None)
        for name, at in self.undefined.items():
            close = difflib.get_close_matches(name[:100], [known for known in self.rules if known != name][:1000], 1)
            self._fail(f"the rule {name!r} is not defined.{f' Did you mean {close[0]!r}?' if close else ''}", at)
        if "root" not in self.rules:
            self._fail("there is no rule named root, where a grammar begins. Add root ::= ...", 0)
        return self.rules["root"]

    def _other_format(self) -> str:
        is_lark = not self.rules and _LARK_LINE.search(self.text)
        return " This looks like a Lark grammar: read it with lx.lark, or from a .lark file." if is_lark else ""

    def _rule(self, name: str, at: int) -> Rule:
        if name not in self.rules:
            self.rules[name] = Rule(name, IMPOSSIBLE, f"{self.source}, rule {name}")
            self.undefined[name] = at
        return self.rules[name]

    def _body(self) -> Node:
        groups = [_Group(self.at)]
        self._skip(_BLANK)
        while True:
            group = groups[-1]
            character = self._skip(_BLANK if len(groups) > 1 else _SPACE)
            start = self.at
            self._count_symbol()
            if character in ("", "\r", "\n"):
                if len(groups) > 1:
                    self._fail("this parenthesis is never closed.", group.start)
                if self._skip(_BLANK) != "|":
                    return self._close(group)
            elif character == "|":
                self.at += 1
                group.options.append(self.builder.sequence(*group.parts))
                group.parts = []
                self._skip(_BLANK)
            elif character == "(":
                if len(groups) > DEEPEST_NESTING:
                    self._fail(f"parentheses nest more than {DEEPEST_NESTING:,} deep.", start, LimitError)
                self.at += 1
                groups.append(_Group(start))
            elif character == ")":
                if len(groups) == 1:
                    self._fail("this parenthesis closes nothing.", start)
                self.at += 1
                groups.pop()
                groups[-1].parts.append(self._close(group))
            elif character in "*+?{":
                if not group.parts:
                    self._fail(f"there is nothing before {character} to repeat.", start)
                low, high = self._counts(_BLANK if len(groups) > 1 else _SPACE)
                try:
                    group.parts[-1] = self.builder.repeat(group.parts[-1], low, high)
                except LimitError:
                    self._fail(f"the minimum count is above the limit of {MAX_COUNT:,}.", start, LimitError)
            else:
                group.parts.append(self._atom(character))

    def _close(self, group: _Group) -> Node:
        last = self.builder.sequence(*group.parts)
        return self.builder.alternation(*group.options, last) if group.options else last

    def _atom(self, character: str) -> Node:
        start = self.at
        if character == '"':
            return self._literal()
        if character == "[":
            return self._char_set()
        if character in "<!":
            return self._token()
        if self._accept("."):
            return self.builder.char_set(EVERYTHING)
        if self.text.startswith("::=", start):
            self._fail('a new rule begins, but the one before it is not finished. Write an empty one as "".', start)
        hint = _HINTS.get(character, "")
        return self._rule(self._take(_NAME) or self._expected("a literal, a set, a rule or a group", hint), start)

    def _counts(self, space: re.Pattern[str]) -> tuple[int, int | None]:
        start = self.at
        self.at += 1
        if self.text[start] in _REPEATS:
            return _REPEATS[self.text[start]]
        self._skip(space)
        low = self._number()
        high: int | None = low
        self._skip(space)
        if self._accept(","):
            high = None if self._skip(space) == "}" else self._number()
            self._skip(space)
        if not self._accept("}"):
            self._expected("}")
        if high is not None and high < low:
            self._fail(f"the minimum count, {low}, is above the maximum, {high}.", start)
        return low, high

    def _number(self) -> int:
        """Beyond twenty digits, all that matters is that it is huge."""
        return int((self._take(_DIGITS) or self._expected("a number")).lstrip("0")[:20] or 0)

    def _literal(self) -> Node:
        start = self.at
        self.at += 1
        pieces = [self._take(_PLAIN_TEXT)]
        possible = True
        while not self._accept('"'):
            self._count_symbol(0.25)
            code = self._character(start, "literal")
            possible &= code <= MAX_CODE_POINT and not 0xD800 <= code <= 0xDFFF
            pieces += (chr(code) if possible else "", self._take(_PLAIN_TEXT))
        return self.builder.literal("".join(pieces)) if possible else IMPOSSIBLE

    def _char_set(self) -> Node:
        start = self.at
        self.at += 1
        negated = self._accept("^")
        ranges = set()
        while not self._accept("]"):
            low = high = self._character(start, "character set")
            if not self.text.startswith("-]", self.at) and self._accept("-"):
                high = self._character(start, "character set")
            ranges.add((low, high))
            self._count_symbol(0.25)
        return self.builder.char_set(inverted(text_ranges(ranges)) if negated else ranges) if ranges else EMPTY

    def _character(self, start: int, inside: str) -> int:
        written = self.text[self.at : self.at + 2]
        if written in ("", "\\"):
            self._fail(f"this {inside} is never closed.", start)
        if written[0] != "\\":
            self.at += 1
            return ord(written[0])
        if written[1] in _ESCAPES:
            self.at += 2
            return ord(_ESCAPES[written[1]])
        if escape := self._take(_NUMBERED_ESCAPE):
            return int(escape[2:], 16)
        if written[1] in "xuU":
            self._fail(f"{written} takes {2 << 'xuU'.index(written[1])} hexadecimal digits.", self.at)
        known = r"\t \r \n \\ \" \[ \] \- \xHH \uHHHH \UHHHHHHHH"
        self._fail(f"GBNF has no escape \\{repr(written[1])[1:-1]}. It has {known}.", self.at)

    def _token(self) -> Node:
        negated = self._accept("!")
        start = self.at
        if not self._accept("<"):
            self._expected("a token such as <think> or <[100]> after !")
        if not self._accept("["):
            self.at = self.text.find(">", start) + 1 or self._fail("this token is never closed with >.", start)
            return Token(self.text[start : self.at], negated)
        spans: list[tuple[int, int]] = []
        while not spans or self._accept(","):
            self._count_symbol()
            first = self._number()
            spans.append((first, self._number() if self._accept("-") else first))
            if spans[-1][1] < first:
                self._fail("this range of tokens ends before it begins.", start)
        if not self._accept("]>"):
            self._expected("]>")
        if negated and len(spans) > 1:
            spans, negated = _gaps(spans), False
        return self.builder.alternation(*(Token(span, negated) for span in spans))

    def _count_symbol(self, weight: float = 1) -> None:
        self.symbols += weight
        if self.symbols > MOST_SYMBOLS:
            self._fail(f"the grammar has more than {MOST_SYMBOLS:,} symbols.", self.at, LimitError)

    def _take(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        if found is None:
            return ""
        self.at = found.end()
        return found[0]

    def _skip(self, pattern: re.Pattern[str]) -> str:
        """The character that follows, or "" at the end. The pattern may match no text."""
        at = self.at = pattern.match(self.text, self.at).end()  # type: ignore[union-attr]
        return self.text[at : at + 1]

    def _accept(self, expected: str) -> bool:
        found = self.text.startswith(expected, self.at)
        self.at += len(expected) * found
        return found

    def _expected(self, what: str, hint: str = "") -> NoReturn:
        rest = _LINE_END.split(self.text[self.at : self.at + 20])[0]
        found = repr(rest) if rest else "the end of the line"
        self._fail(f"expected {what}, found {found}.{hint}", self.at)

    def _fail(self, message: str, at: int, kind: type[Error] = ConstraintError) -> NoReturn:
        before = self.text[:at].replace("\r\n", "\n").replace("\r", "\n")
        line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
        raise kind(f"{self.source}, line {line}, column {column}: {message}") from None


def _gaps(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The token ids in none of the `spans`."""
    gaps, free = [], 0
    for first, last in [*sorted(spans), (MAX_COUNT, MAX_COUNT)]:
        if free < first:
            gaps.append((free, first - 1))
        free = max(free, last + 1)
    return gaps
