"""Arguments that are written one by one, between tags or as `key=value`.

Their grammar is that of the JSON object, with each of its own members written the other way and its braces dropped.
So whatever the schema says of the keys still holds: which are required, which go together, and that none repeats.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..._compose.members import is_member, named_members, outside_members
from ..._compose.tags import delimiter
from ..._constraint import Constraint
from ..._grammar import nodes
from ..._grammar.builder import Builder, rewrite
from ..._grammar.constructors import alternation, sequence
from ..._grammar.walk import reachable
from ..._schema.lower.syntax import WHITESPACE
from ..formats import Tagged
from ..markup import KEY, marker
from .notation import BARE_KEY, bare_key, is_string, raw_string, read_value, without_repeats, written

_KINDS = {'"': "string", "{": "object", "[": "array", "t": "boolean", "f": "boolean", "n": "null"}


class TaggedArguments:
    def __init__(self, syntax: Tagged, arguments: Constraint[Any], special: Iterable[str] | None) -> None:
        self._syntax, self._arguments, self._special = syntax, arguments, special
        self._middles = dict(syntax.middles)
        self._scalars = replace(syntax.notation, constants=syntax.constants)
        self._string_end = marker(syntax.after_string)
        self._builder = Builder()
        self.root = rewrite(arguments._root, self._convert, outside_members)

        keys = [*map(re.escape, sorted(named_members(arguments._root), key=len, reverse=True)), BARE_KEY]
        middles = "|".join(map(re.escape, self._middles.values()))
        start = f"(?:{re.escape(syntax.separator)})?{re.escape(syntax.before)}"
        self._key = re.compile(f"{start}({'|'.join(keys)})(?={middles})")

    def read(self, text: str, start: int, tail: re.Pattern[str]) -> tuple[str, int | None]:
        """The arguments as JSON, and where they end. If the text ends first, the JSON of those that are whole.

        `7` may be a number or a string. The schema decides, perhaps only by a later argument, so this is a search.
        """
        unfinished = None
        stack = [("{", start)]
        while stack:
            so_far, at = stack.pop()
            readings = list(self._readings(text, at, so_far))
            if not readings and tail.match(text, at) and self._arguments._can_read(so_far + "}"):
                return so_far + "}", at
            if not readings and unfinished is None:
                unfinished = so_far
            stack += reversed(readings)
        return unfinished or "{", None

    def _convert(self, node: nodes.Node, parts: list[nodes.Node]) -> nodes.Node:
        if is_member(node):
            key, _, value, *_ = nodes.children(node)
            return self._argument(key, value)
        if type(node) is nodes.Literal:
            return self._text(self._syntax.separator) if node.text == "," else nodes.EMPTY
        return nodes.EMPTY if node is WHITESPACE else self._builder.rebuild(node, parts)

    def _argument(self, key: nodes.Node, value: nodes.Node) -> nodes.Node:
        syntax = self._syntax
        if KEY in syntax.after and type(key) is not nodes.Literal:
            return nodes.IMPOSSIBLE  # A grammar cannot repeat a key that it does not know.
        options = []
        for kind, leaves in _by_kind(value).items():
            if kind == "string" and syntax.has_raw_strings:
                values, after = [raw_string(leaf, self._string_end) for leaf in leaves], syntax.after_string
            else:
                notation = syntax.notation if kind in ("array", "object") else self._scalars
                values, after = [written(leaf, notation, self._special) for leaf in leaves], syntax.after
            ending = [part for piece in after.split(KEY) for part in (bare_key(key), self._text(piece))][1:]
            options.append(sequence(self._text(self._middles[kind]), alternation(*values), *ending))
        return sequence(self._text(syntax.before), bare_key(key), alternation(*options))

    def _text(self, text: str) -> nodes.Node:
        return delimiter(text, self._special)

    def _readings(self, text: str, at: int, so_far: str) -> Iterator[tuple[str, int]]:
        """Each way to add the argument at `at` to the JSON `so_far`, and where that argument ends."""
        key = self._key.match(text, at)
        if key is None:
            return
        start = f"{so_far}{'' if so_far == '{' else ', '}{json.dumps(key[1], ensure_ascii=False)}: "
        for value, end in dict.fromkeys(self._values(text, key.end(), key[1])):
            # The core finds repeats only in JSON, so in another notation a set may have been written with some.
            texts = (start + reading(value) for reading in (str, without_repeats))
            if found := next((each for each in texts if self._arguments._scanner.is_viable(each + " ")), None):
                yield found, end

    def _values(self, text: str, at: int, key: str) -> Iterator[tuple[str, int]]:
        syntax = self._syntax
        after, after_string = syntax.after.replace(KEY, key), syntax.after_string.replace(KEY, key)
        for kind, middle in self._middles.items():
            start = at + len(middle)
            if not text.startswith(middle, at):
                continue
            if kind == "string" and syntax.has_raw_strings:
                end = text.find(self._string_end, start) - after_string.index(self._string_end)
                if end >= start and text.startswith(after_string, end):
                    yield json.dumps(text[start:end], ensure_ascii=False), end + len(after_string)
            elif found := read_value(text, start, syntax.notation if kind in ("array", "object") else self._scalars):
                value, end = found
                # With no delimiter after it, a number may be only half written.
                is_whole = text.startswith(after, end) if after else bool(re.match(r"[^\w.+-]", text[end : end + 1]))
                if is_whole and _KINDS.get(value[0], "number") == kind:
                    yield value, end + len(after)


def _by_kind(value: nodes.Node) -> dict[str, list[nodes.Node]]:
    def options_of(node: nodes.Node) -> tuple[nodes.Node, ...]:
        if type(node) is nodes.Literals:
            return tuple(map(nodes.Literal, node.options))
        return nodes.children(node) if isinstance(node, nodes.Rule | nodes.Alternation) else ()

    kinds: dict[str, list[nodes.Node]] = defaultdict(list)
    for node in reachable([value], options_of):
        if not isinstance(node, nodes.Rule | nodes.Alternation | nodes.Literals):
            first: nodes.Node = node
            while nodes.children(first):
                first = nodes.children(first)[0]
            start = '"' if is_string(first) else first.text[:1] if type(first) is nodes.Literal else ""
            kinds[_KINDS.get(start, "number")].append(node)
    return kinds
