"""Prints a plain grammar as GBNF that people can read and that llama.cpp and xgrammar load.

Besides the grammar's own rules, an expression gets a rule if it is long and used twice, if it is a long group inside
another, or if llama.cpp would refuse it: a count times the symbols in its group must stay below 2,000, and a rule is
one symbol. Character sets are written as positive ranges, since a negated set lets encoded surrogates through. Escapes
are only those that both engines read alike.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ..nodes import Alternation, CharSet, Literal, Node, Repeat, Rule, Sequence, Token, children
from ..passes.counts import LARGEST_COUNT
from ..walk import postorder, reachable

_LINE = 120
_LONGEST_SHARED = 30
_LONGEST_GROUP = 90
_LONGEST_NAME = 60
_NAME_WIDTH = 10
_RESERVED = ("root", "true", "false", "TagDispatch", "TokenTagDispatch", "Token", "ExcludeToken", "Regex", "Substring")
_SUFFIXES = {(0, 1): "?", (0, None): "*", (1, None): "+"}
_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": r"\\"}
_IN_LITERAL = {**_ESCAPES, '"': r"\""}
_IN_SET = {**_ESCAPES, "[": r"\[", "]": r"\]", "-": r"\u002D", "^": r"\u005E"}


def print_grammar(root: Node, comments: Iterable[str] = ()) -> str:
    header = ["# " + "".join(_character(character, {}) for character in comment) for comment in comments]
    return "\n".join([*header, *_Printer(root).lines(), ""])


class _Printer:
    def __init__(self, root: Node) -> None:
        nodes = list(reachable((root,), children))
        self.uses = Counter(part for node in nodes for part in children(node))
        self.leaves = {node: _leaf(node) for node in nodes if not children(node)}
        self.hoisted: set[Node] = set()
        self.sizes: dict[Node, tuple[int, int]] = {}
        for top in nodes:
            for node in postorder(top, _inline_children, self.sizes):
                self.sizes[node] = self._measure(node)
        self.names: dict[Node, str] = {}
        self.taken = set(_RESERVED)
        self.numbers: Counter[str] = Counter()
        # xgrammar lets no rule call the root.
        body = self._body(root) if type(root) is Rule and root.name in ("", "root") and not self.uses[root] else root
        self.queue: list[tuple[str, str, Node]] = [("root", "root", body)]

    def lines(self) -> list[str]:
        """The named rules in the order they are met, each followed by its family of helpers: `item`, `item-2`, ..."""
        families: dict[str, list[str]] = {}
        for name, family, body in self.queue:
            families.setdefault(family, []).append(self._definition(name, family, body))
        return [line for lines in families.values() for line in lines]

    def _definition(self, name: str, family: str, body: Node) -> str:
        pieces = self._pieces(body, family)
        joiner = " | " if type(body) is Alternation else " "
        line = f"{name} ::= {joiner.join(pieces)}"
        if len(line) <= _LINE or len(pieces) == 1:
            return line
        if type(body) is Alternation:  # A line may end with a bar, but may not begin with one.
            return f"{name} ::=\n" + " |\n".join(_fill(pieces, joiner))
        return "\n".join([f"{name} ::= (", *_fill(pieces, joiner), ")"])

    def _measure(self, node: Node) -> tuple[int, int]:
        """About how wide `node` prints, and at most how many symbols llama.cpp makes of it.

        Also adds to `hoisted` the children that need a rule of their own.
        """
        if type(node) is Rule:
            return _NAME_WIDTH, 1
        if node in self.leaves:
            return len(self.leaves[node]), 0
        width, symbols = 0, 1
        count = (node.max or node.min or 1) if type(node) is Repeat else 0
        for part in children(node):
            part_width, part_symbols = self.sizes[part]
            is_group = type(part) in (Sequence, Alternation) and type(part) is not type(node)
            if (
                (self.uses[part] > 1 and part_width > _LONGEST_SHARED)
                or (is_group and part_width > _LONGEST_GROUP and (part_symbols > 1 or type(node) is not Alternation))
                or part_symbols * count > LARGEST_COUNT
            ):
                self.hoisted.add(part)
            if part in self.hoisted:
                part_width, part_symbols = _NAME_WIDTH, 1
            width += part_width + 2
            symbols += part_symbols
        return width, symbols + count

    def _pieces(self, node: Node, family: str) -> list[str]:
        """The text of `node` itself, even if it has a rule, split where a line may break."""
        if type(node) is Rule:
            return [self._name(node, family)]
        if node in self.leaves:
            return [self.leaves[node]]
        if type(node) is Repeat:
            counts = f"{node.min}" if node.min == node.max else f"{node.min},{node.max or ''}"
            suffix = _SUFFIXES.get((node.min, node.max), f"{{{counts}}}")
            return [self._text(node.body, family, (Alternation, Sequence, Repeat)) + suffix]
        pieces = []
        for part in children(node):
            if type(part) is type(node) and part not in self.hoisted:
                pieces += self._pieces(part, family)
            else:
                pieces.append(self._text(part, family, (Alternation,)))
        return pieces

    def _text(self, node: Node, family: str, grouped: tuple[type, ...]) -> str:
        if node in self.hoisted:
            return self._name(node, family)
        text = (" | " if type(node) is Alternation else " ").join(self._pieces(node, family))
        return f"({text})" if type(node) in grouped else text

    def _name(self, node: Node, family: str) -> str:
        """A nameless rule takes the name of the rule in which it is first met, with a number."""
        if node not in self.names:
            own = _legal_name(node.name) if type(node) is Rule else ""
            name = base = own or family
            while name in self.taken:
                self.numbers[base] += 1
                name = f"{base}-{self.numbers[base] + 1}"
            self.taken.add(name)
            self.names[node] = name
            self.queue.append((name, base, self._body(node) if type(node) is Rule else node))
        return self.names[node]

    def _body(self, rule: Rule) -> Node:
        body = rule.body
        return body.body if type(body) is Rule and not body.name and self.uses[body] == 1 else body


def _inline_children(node: Node) -> tuple[Node, ...]:
    return () if type(node) is Rule else children(node)


def _fill(pieces: list[str], joiner: str) -> list[str]:
    lines = ["  " + pieces[0]]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(joiner) + len(piece) + 2 <= _LINE:
            lines[-1] += joiner + piece
        else:
            lines.append("  " + piece)
    return lines


def _legal_name(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    legal = re.sub(r"[^A-Za-z0-9]+", "-", plain)[:_LONGEST_NAME].strip("-")
    return f"rule-{legal}" if legal[:1].isdigit() else legal


def _leaf(node: Node) -> str:
    match node:
        case Literal(text) if text.isascii() and text.isprintable():
            return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
        case Literal(text):
            return '"' + "".join(_character(character, _IN_LITERAL) for character in text) + '"'
        case CharSet(ranges):
            spans = [_span(low, high) for low, high in ranges if not low == high == ord("-")]
            return "[" + "".join(spans) + "-" * (len(ranges) - len(spans)) + "]"
        case Token(which, negated):
            return "!" * negated + (which if isinstance(which, str) else f"<[{which[0]}]>")
    return '""'


def _span(low: int, high: int) -> str:
    first, last = (_character(chr(code), _IN_SET, plain=code < 0x80) for code in (low, high))
    return first if low == high else first + last if low + 1 == high else f"{first}-{last}"


def _character(character: str, escapes: dict[str, str], *, plain: bool = True) -> str:
    """xgrammar reads any number of digits after \\x, so that form is never used."""
    if character in escapes:
        return escapes[character]
    if character.isprintable() if plain else character.isalpha():
        return character
    return f"\\u{ord(character):04X}" if character <= "\uffff" else f"\\U{ord(character):08X}"
