"""Reads a YAML file as the JSON that its author meant.

PyYAML parses, but its own values follow YAML 1.1, where `no` is false, `12:30` is 750 and `2024-01-01` is a date. So
scalars are given their types here, by the core schema of YAML 1.2, which OpenAPI prescribes. Keys are always strings.
Where a schema can only mean a string or a boolean, as in `required: [404]`, an unquoted scalar is read as that.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from ..._errors import ConstraintError, Error, LimitError
from ..._files import is_same_json, parse_json

_MAX_DEPTH = 1_000
_MAX_MERGED = 1_000_000
_TAG = "tag:yaml.org,2002:"
_CORE_TAGS = {None, "!", *(_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_OLD_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
_FLAGS = ("nullable", "uniqueItems", "additionalProperties", "exclusiveMinimum", "exclusiveMaximum")
_NUMBER = re.compile(r"(?:\+|(-))?(?=\.?[0-9])0*([0-9]*)(\.[0-9]*)?([eE][-+]?[0-9]+)?")
_OTHER_BASE = re.compile(r"0o[0-7]+|0x[0-9a-fA-F]+")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")


class _Value(NamedTuple):
    json: Any
    as_written: Any
    """The same, but a scalar or the scalars of a list are their text."""
    line: int


@dataclass
class _Collection:
    start: Any
    key: str
    """Its own, in its parent."""
    is_data: bool
    """It is inside an `enum` or a `const`, where no key is a keyword."""
    parts: list[_Value] = field(default_factory=list)


def parse_yaml(text: str, place: str) -> Any:
    return _Reader(place).read(text).json


def parse_yaml_texts(text: str, place: str) -> Any:
    """The same, except that a list's scalars are strings, as they were written."""
    return _Reader(place).read(text).as_written


def yaml_line_of(text: str, path: Iterable[str]) -> int:
    """The line of a valid YAML text on which the member at `path` begins, or else its nearest ancestor."""
    reader = _Reader("")
    value, _, line = reader.read(text)
    for step in path:
        if (id(value), step) not in reader.lines:
            break
        value, line = value[step if isinstance(value, dict) else int(step)], reader.lines[id(value), step]
    return line


class _Reader:
    """Builds values from the parser's events, so that no depth of nesting uses the C stack."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.lines: dict[tuple[int, str], int] = {}
        self.anchors: dict[str, _Value] = {}
        self.merged = 0

    def read(self, text: str) -> _Value:
        open_collections = [_Collection(None, "", False)]
        try:
            for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
                self._take(event, open_collections)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = " Indent with spaces, not tabs." * ("\t" in "".join(text.split("\n")[line - 1 : line]))
            raise self._error(line, f"{' '.join(filter(None, (error.context, error.problem)))}.{hint}") from None
        except yaml.YAMLError as error:
            raise ConstraintError(f"{self.place}: {' '.join(str(error).split())}.") from None
        documents = [document for document in open_collections[0].parts if document.as_written != ""]
        if not documents:
            raise self._error(1, "the text is empty.")
        if len(documents) > 1:
            raise self._error(documents[1].line, "a second YAML document begins. Give each its own file.")
        return documents[0]

    def _take(self, event: Any, open_collections: list[_Collection]) -> None:
        parent, line = open_collections[-1], event.start_mark.line + 1
        if getattr(event, "tag", None) not in _CORE_TAGS:
            raise self._error(line, f"the tag {event.tag} has no meaning in JSON. Remove it.")
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag in ("!", _TAG + "str") or (event.style and not event.tag)
            value = _Value(event.value if is_text else self._plain(event.value, line), event.value, line)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._error(line, f"*{event.anchor} names no anchor that ends before it. For recursion use $ref.")
            parent.parts.append(self.anchors[str(event.anchor)]._replace(line=line))
            return
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(open_collections) > _MAX_DEPTH:
                raise self._error(line, "the YAML is nested too deeply.", LimitError)
            has_key = isinstance(parent.start, yaml.MappingStartEvent) and len(parent.parts) % 2
            key = parent.parts[-1].as_written if has_key else ""
            is_data = parent.is_data or (key in ("enum", "const") and parent.key != "properties")
            open_collections.append(_Collection(event, key, is_data))
            return
        elif isinstance(event, yaml.CollectionEndEvent):
            closed = open_collections.pop()
            value = self._mapping(closed) if isinstance(event, yaml.MappingEndEvent) else self._list(closed)
            event, parent = closed.start, open_collections[-1]
        else:
            return
        if event.anchor:
            self.anchors[event.anchor] = value
        parent.parts.append(value)

    def _plain(self, text: str, line: int) -> Any:
        if text in _WORDS:
            return _WORDS[text]
        if number := _NUMBER.fullmatch(text):
            sign, whole, fraction, exponent = number.groups("")
            digits = f"{sign}{whole or 0}{'.0' if fraction == '.' else fraction}{exponent}"
            return parse_json(digits, self.place, first_line=line)
        if _OTHER_BASE.fullmatch(text):
            return int(text, 0)
        return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text

    def _list(self, collection: _Collection) -> _Value:
        items = [part.json for part in collection.parts]
        self.lines.update(((id(items), str(index)), part.line) for index, part in enumerate(collection.parts))
        return _Value(items, [part.as_written for part in collection.parts], collection.start.start_mark.line + 1)

    def _mapping(self, collection: _Collection) -> _Value:
        members: dict[str, Any] = {}
        own: dict[str, _Value] = {}
        for key, value in zip(collection.parts[::2], collection.parts[1::2], strict=True):
            name = key.as_written
            if not isinstance(name, str):
                raise self._error(key.line, "a key must be a string. Put it in quotes.")
            if name == "<<":
                self._merge(value, members)
                continue
            if not is_same_json(own.setdefault(name, value).json, value.json):
                raise self._error(key.line, f"the key {name!r} is given twice, with different values. Keep one.")
            members[name] = value.json
            self.lines[id(members), name] = key.line
        if not collection.is_data:
            members.update((key, _as_meant(key, value, members.get("type"))) for key, value in own.items())
        return _Value(members, members, collection.start.start_mark.line + 1)

    def _merge(self, value: _Value, members: dict[str, Any]) -> None:
        for source in value.json if isinstance(value.json, list) else [value.json]:
            if not isinstance(source, dict):
                raise self._error(value.line, "<< merges only mappings.")
            self.merged += 1 + len(source)
            if self.merged > _MAX_MERGED:
                raise self._error(value.line, f"<< copies more than {_MAX_MERGED:,} members in all.", LimitError)
            for name, member in source.items():
                members.setdefault(name, member)

    def _error(self, line: int, cause: str, kind: type[Error] = ConstraintError) -> Error:
        return kind(f"{self.place}, line {line}: {cause}")


def _as_meant(key: str, value: _Value, kind: object) -> Any:
    """The value of a keyword in a schema whose `type` is `kind`."""
    json, written, _ = value
    if key in _FLAGS and isinstance(json, str):
        return _OLD_BOOLEANS.get(json.lower(), json)
    if (key == "required" and isinstance(json, list)) or (key in ("type", "pattern") and written != ""):
        return written
    if key not in ("enum", "const") or kind not in ("string", ["string", None], ["string", "null"]):
        return json
    if isinstance(json, list):
        return [None if item is None else text for item, text in zip(json, written, strict=True)]
    return None if json is None else written
