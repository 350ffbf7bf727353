"""JSON values in another notation, such as Python's: the grammar is the JSON grammar with other leaves, and reading
gives the JSON text back. So every keyword of a schema holds in every notation.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from ..._automata import determinize, difference, intersect, minimize
from ..._automata.algebra import with_lengths
from ..._compose.members import is_member
from ..._compose.tags import delimiter, text_before
from ..._errors import LimitError
from ..._grammar import nodes
from ..._grammar.automaton import Automaton
from ..._grammar.builder import Builder, rewrite
from ..._grammar.constructors import alternation, literals, sequence
from ..._grammar.ranges import inverted, of_characters, without
from ..formats import Notation

JSON_CONSTANTS = ("true", "false", "null")

_NOT_IN_KEYS = "<>\"'=:,/\\(){}[]" + "".join(map(chr, range(0x21)))
_BARE_KEYS = determinize(nodes.Repeat(nodes.CharSet(inverted(of_characters(_NOT_IN_KEYS))), 1, None))
BARE_KEY = f"[^{re.escape(_NOT_IN_KEYS)}]+"
"""A key that no schema names, and that no delimiter can be mistaken for."""

_ESCAPES = {"\\": "\\", "'": "'", "\n": "n", "\r": "r", "\t": "t"}
_UNESCAPED = {letter: character for character, letter in _ESCAPES.items()}
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"


def written(value: nodes.Node, notation: Notation, special: Iterable[str] | None) -> nodes.Node:
    """The grammar `value`, in `notation`."""
    if notation == Notation():
        return value
    builder = Builder()
    constants = dict(zip(JSON_CONSTANTS, notation.constants, strict=True))

    def convert(node: nodes.Node, parts: list[nodes.Node]) -> nodes.Node:
        if is_member(node) and notation.has_bare_keys:
            return sequence(_nested_key(nodes.children(node)[0], notation, special), *parts[1:])
        if type(node) is nodes.Fresh and (notation.has_bare_keys or notation.quotes[0] != '"'):
            return nodes.EMPTY  # The core compares only JSON. Repeats are dropped when the call is read.
        if is_string(node):
            return _quoted(node, notation, special)
        if type(node) is nodes.Literal:
            return builder.literal(constants.get(node.text, node.text))
        if type(node) is nodes.Literals:
            return alternation(*(convert(nodes.Literal(text), []) for text in node.options))
        return builder.rebuild(node, parts)

    return rewrite(value, convert)


def is_string(leaf: nodes.Node) -> bool:
    if type(leaf) is nodes.Literal and leaf.text == '"':
        raise LimitError("A string's pattern is too large to be written in this model's syntax for arguments.")
    return (type(leaf) is nodes.Literal and leaf.text.startswith('"')) or (
        type(leaf) is nodes.Lexeme and leaf.spelling is not nodes.Spelling.TEXT
    )


def raw_string(string: nodes.Node, end: str) -> nodes.Node:
    """The characters of a JSON string, as they are. `end` follows them, so they do not hold it."""
    if type(string) is nodes.Literal:
        text = json.loads(string.text)
        return nodes.IMPOSSIBLE if end in text else nodes.Literal(text) if text else nodes.EMPTY
    return _unquoted(string, lambda texts: intersect(texts, text_before(end)))


def bare_key(key: nodes.Node) -> nodes.Node:
    if type(key) is nodes.Lexeme:
        return _unquoted(key, lambda texts: intersect(texts, _BARE_KEYS))
    return literals(tuple(json.loads(text) for text in _texts_of(key)))


def read_value(text: str, start: int, notation: Notation) -> tuple[str, int] | None:
    """The JSON text of the value at `start`, and where the value ends. None if no whole value stands there."""
    opening, closing = map(re.escape, notation.quotes)
    content = rf"(?:[^\\{closing}]|\\.)*" if notation.quotes[0] in "\"'" else ".*?"
    key = rf"(?P<key>{BARE_KEY})(?=\s*:)|" if notation.has_bare_keys else ""
    token = re.compile(rf"{opening}(?P<string>{content}){closing}|{key}{_NUMBER}|\w+|\s+|[\[\]{{}},:]", re.DOTALL)
    constants = dict(zip(notation.constants, JSON_CONSTANTS, strict=True))
    pieces, depth, at = [], 0, start
    while found := token.match(text, at):
        piece, at = found[0], found.end()
        depth += (piece in ("[", "{")) - (piece in ("]", "}"))
        if found.lastgroup is None or piece.startswith('"'):
            pieces.append(constants.get(piece, piece))
        else:
            characters = found[found.lastgroup]
            if piece.startswith("'"):
                characters = re.sub(r"\\(.)", lambda escape: _UNESCAPED.get(escape[1], escape[0]), characters)
            pieces.append(json.dumps(characters, ensure_ascii=False))
        if depth <= 0:
            return "".join(pieces), at
    return None


def without_repeats(text: str) -> str:
    """The JSON `text`, with each item of an array only where it first stands."""

    def unique(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: unique(each) for key, each in value.items()}
        if isinstance(value, list):
            return list({json.dumps(each, sort_keys=True): each for each in map(unique, value)}.values())
        return value

    with suppress(ValueError, RecursionError):
        return json.dumps(unique(json.loads(text)), ensure_ascii=False)
    return text


def _texts_of(node: nodes.Node) -> tuple[str, ...]:
    if type(node) is nodes.Literals:
        return node.options
    if type(node) is nodes.Literal and is_string(node):
        return (node.text,)
    raise LimitError("A key's pattern is too large to be written in this model's syntax for arguments.")


def _nested_key(key: nodes.Node, notation: Notation, special: Iterable[str] | None) -> nodes.Node:
    if type(key) is nodes.Lexeme:
        return bare_key(key)
    return alternation(
        *(
            bare_key(each) if re.fullmatch(BARE_KEY, json.loads(each.text)) else _quoted(each, notation, special)
            for each in map(nodes.Literal, _texts_of(key))
        )
    )


def _quoted(string: nodes.Node, notation: Notation, special: Iterable[str] | None) -> nodes.Node:
    opening, closing = notation.quotes
    if opening == '"':
        return string
    if opening != "'":
        return sequence(delimiter(opening, special), raw_string(string, closing), delimiter(closing, special))
    if type(string) is nodes.Literal:
        escaped = "".join("\\" + _ESCAPES[each] if each in _ESCAPES else each for each in json.loads(string.text))
        return nodes.Literal(f"'{escaped}'")
    return sequence(nodes.Literal("'"), _unquoted(string, _escaped), nodes.Literal("'"))


def _unquoted(string: nodes.Node, spell: Callable[[Automaton], Automaton]) -> nodes.Node:
    assert type(string) is nodes.Lexeme
    texts = with_lengths(string.automaton, string.min_length, None)
    if string.excluded:
        texts = difference(texts, determinize(nodes.Literals(string.excluded)))
    return nodes.Lexeme(spell(texts), max_length=string.max_length, name=string.name or "text")


def _escaped(texts: Automaton) -> Automaton:
    """As between Python's single quotes. Each state gets a twin, which is reached by a backslash."""
    count, backslash = texts.state_count, ord("\\")
    special = of_characters([*_ESCAPES, *map(chr, range(0x20))])
    states, twins = [], []
    for number, (is_accepting, edges) in enumerate(texts.states):
        plain = [(*span, target) for low, high, target in edges for span in without(((low, high),), special)]
        letters = [
            (ord(letter), ord(letter), target)
            for character, letter in _ESCAPES.items()
            for low, high, target in edges
            if low <= ord(character) <= high
        ]
        states.append((is_accepting, sorted([*plain, (backslash, backslash, count + number)])))
        twins.append((False, sorted(letters)))
    return minimize(Automaton.from_states(states + twins))
