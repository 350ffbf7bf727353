"""A turn's calls, in a model's own delimiters."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..._compose.tags import delimiter, gap
from ..._constraint import Constraint
from ..._grammar import nodes
from ..._grammar.builder import Builder, rewrite
from ..._grammar.constructors import alternation, optional, repeat, sequence
from ..._grammar.ranges import merged
from ..._schema.lower.syntax import WHITESPACE
from ..formats import Calls
from ..markup import ID, INDEX, NAME, SLOTS, marker
from .tagged import TaggedArguments

ID_LENGTH = 9
"""Some templates refuse an id that is not nine letters and digits."""

_MOST_NUMBERED_CALLS = 32
_ID = nodes.Repeat(nodes.CharSet(merged((ord(low), ord(high)) for low, high in ("09", "AZ", "az"))), 9, 9)
_SLOT = re.compile(f"([{SLOTS}])")
_JSON_SPACE = re.compile(r'(?<=[{\[,:])\s*(?=["{]|\Z)|\s*(?=[}\]])')


class WrittenCall(NamedTuple):
    name: str
    id: str | None
    arguments: str
    """As JSON, or the beginning of it."""
    distance: int
    """From where the arguments begin to the end of the text."""


class CallsConstraint(Constraint[list[WrittenCall]]):
    """One or more calls of `tools`, which maps names to the constraints of their arguments."""

    def __init__(
        self, calls: Calls, tools: Mapping[str, Constraint[Any]], special: Iterable[str] | None, *, several: bool
    ) -> None:
        self._calls, self.tools, self._special = calls, tools, special
        self.marker = marker(calls.first)
        """What begins the calls. It is empty if they begin like any text."""
        self._tagged = {
            name: TaggedArguments(calls.tagged, arguments, special) for name, arguments in tools.items() if calls.tagged
        }
        is_in_json = calls.tagged is None and f'"{NAME}"' in calls.first
        self._names = {json.dumps(name, ensure_ascii=False)[1:-1] if is_in_json else name: name for name in tools}
        firsts = [calls.first, *filter(None, [calls.other_first])]
        self._heads = list(map(self._pattern, firsts))
        self._following, self._tail = self._pattern(calls.following or ""), self._pattern(calls.tail)

        more: nodes.Node = nodes.EMPTY
        if several and calls.following is not None and INDEX in calls.following:
            for index in reversed(range(1, _MOST_NUMBERED_CALLS)):
                more = optional(nodes.Sequence((self._call(calls.following, index), more)))
        elif several and calls.following is not None:
            more = repeat(self._call(calls.following, 1), 0, None)
        first = alternation(*(self._call(head, 0) for head in firsts))
        super().__init__(sequence(first, more, self._spaced(calls.end, "", 0)))

    @property
    def _holds_json(self) -> bool:
        return self._calls.tagged is None

    @property
    def beginning(self) -> nodes.Node:
        """The text of a call before its name, with any token as its spelling."""
        builder = Builder()

        def as_text(node: nodes.Node, parts: list[nodes.Node]) -> nodes.Node:
            return nodes.Literal(str(node.which)) if type(node) is nodes.Token else builder.rebuild(node, parts)

        return rewrite(self._spaced(self._calls.first.partition(NAME)[0], "", 0), as_text)

    def around_json(self, name: str) -> tuple[str, str] | None:
        """What stands before and after the arguments of a turn's only call. None unless those are JSON."""
        calls = self._calls
        if calls.tagged or ID in calls.first + calls.tail:
            return None
        written = next(written for written, each in self._names.items() if each == name)
        slots = str.maketrans({NAME: written, INDEX: str(calls.first_index)})
        return calls.first.translate(slots).rstrip(" "), (calls.tail + calls.end).translate(slots)

    def read(self, text: str, *, is_whole: bool) -> Iterator[WrittenCall]:
        """The calls in a text that matches, or in a beginning of one: those whose names are known."""
        head = next((each for each in self._heads if each.match(text)), self._heads[0])
        following, tail = self._following, self._tail
        at = 0
        while (found := head.match(text, at)) and (is_whole or self._is_settled(found)):
            name = self._names[found["name"]]
            if self._tagged:
                arguments, end = self._tagged[name].read(text, found.end(), tail)
            else:
                arguments, end = _json_at(text, found.end())
            ending = None if end is None else tail.match(text, end)
            written_id = found.groupdict().get("id") or (ending and ending.groupdict().get("id"))
            yield WrittenCall(name, written_id or None, arguments, len(text[found.end() :].lstrip()))
            if ending is None or self._calls.following is None:
                return
            head, at = following, ending.end()

    def _is_settled(self, head: re.Match[str]) -> bool:
        """Whether the name that was found is not merely the beginning of a longer one."""
        rest = head.string[head.start("name") :]
        return not any(name.startswith(rest) for name in self._names)

    def _call(self, head: str, index: int) -> nodes.Node:
        shared, _, rest = head.partition(NAME)
        # The grammar of JSON arguments has its own leading space, which belongs to one token with the brace.
        rest = NAME + (rest if self._tagged else rest.rstrip(" "))
        options = (
            sequence(
                self._filled(rest, written, index),
                self._tagged[name].root if self._tagged else self.tools[name]._root,
                self._spaced(self._calls.tail, written, index),
            )
            for written, name in self._names.items()
        )
        return sequence(self._spaced(shared, "", index), alternation(*options))

    def _spaced(self, text: str, name: str, index: int) -> nodes.Node:
        """Models vary in the whitespace before a delimiter, so that is free wherever the template has any."""
        space = len(text) - len(text.lstrip())
        is_free = space or text == self._calls.first.partition(NAME)[0]
        return sequence(gap(max(space, 2)) if is_free else nodes.EMPTY, self._filled(text[space:], name, index))

    def _filled(self, text: str, name: str, index: int) -> nodes.Node:
        """A name stays text, even if it is spelled like a control token."""
        number = nodes.Literal(str(self._calls.first_index + index))
        slots: dict[str, nodes.Node] = {NAME: nodes.Literal(name), ID: _ID, INDEX: number}
        return sequence(*(slots.get(piece) or self._fixed(piece) for piece in _SLOT.split(text)))

    def _fixed(self, text: str) -> nodes.Node:
        if not self._calls.first.lstrip().startswith(("{", "[{")):
            return delimiter(text, self._special)
        # Calls that have no marker are told from an answer by their JSON alone, however that is spaced.
        pieces = [delimiter(piece, self._special) for piece in _JSON_SPACE.split(text)]
        return sequence(*[part for piece in pieces for part in (WHITESPACE, piece)][1:])

    def _pattern(self, text: str) -> re.Pattern[str]:
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        slots = {NAME: f"(?P<name>{names})", ID: rf"(?P<id>\w{{{ID_LENGTH}}})", INDEX: r"\d+"}
        pieces = [""]
        for character in "".join(text.split()):
            pieces.append(slots.get(character) or re.escape(character))
            if character in (NAME, ID):
                slots[character] = "(?P=name)" if character == NAME else "(?P=id)"
        return re.compile(r"\s*".join(pieces) + re.escape(text[len(text.rstrip()) :] if self._tagged else ""))


def _json_at(text: str, start: int) -> tuple[str, int | None]:
    rest = text[start:].lstrip()
    try:
        length = json.JSONDecoder().raw_decode(rest)[1]
    except (ValueError, RecursionError):
        return rest, None
    return rest[:length], len(text) - len(rest) + length
