"""Words a JSON Schema for a model: a line for each key, with its type, its bounds and its author's description.

No sample values are added, since small models copy them.
"""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ..._words import listed
from .outline import Outline

TEXT_RULE = "x-llamacpp-ext-text"
"""A keyword that holds words for what a string must be."""

OBJECT_HEADING = "A JSON object with these keys:"

_DEEPEST = 16
_FORMATS = {
    "date": "date as YYYY-MM-DD",
    "time": "time as HH:MM:SS",
    "date-time": "date and time as YYYY-MM-DDTHH:MM:SSZ",
    "duration": "ISO 8601 duration",
    "email": "email address",
    "uri": "URL",
}
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "above {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "below {}",
    "multipleOf": "a multiple of {}",
}
_ANY = "any value"


class _Words(NamedTuple):
    kind: str
    about: str = ""
    lines: tuple[str, ...] = ()
    """A list to stand below, of an object's keys or of a union's forms."""

    def entry(self, label: str) -> tuple[str, ...]:
        return (f"- {label}{': ' if self.about else ''}{self.about}", *(f"  {line}" for line in self.lines))


def describe_schema(outline: Outline) -> str:
    kind, about, lines = _Describer().words(outline, ())
    if kind == "object" and lines:
        heading = OBJECT_HEADING
    else:
        heading = f"A JSON value: {kind}{'.' if not lines else ', as follows:'}"
    return "\n".join(filter(None, [about, heading, *lines]))


def without_absence(description: str, words: str) -> str:
    """Does not say that a free string may be null or absent, for the keys whose line has `words`."""
    line = rf"""^( *- (?:[\w-]+|"(?:[^"\\]|\\.)*") \(string)(?: or null|, optional)(?=\).*{re.escape(words)})"""
    return re.sub(line, r"\1", description, flags=re.MULTILINE)


def notes_on_options(outline: Outline) -> list[str]:
    """The description of a list of options, and a line for each option that has its own."""
    described = ((branch.enum, _about(branch, ())) for branch in outline.branches)
    lines = [f"- {listed(values)}: {about}" for values, about in described if values and about]
    return list(filter(None, [_about(outline, ()), *lines]))


class _Describer:
    def __init__(self) -> None:
        self._first_places: dict[int, tuple[str, ...]] = {}
        """Where each compound was described. Later uses point there, so recursion ends and the text stays short."""

    def words(self, outline: Outline, place: tuple[str, ...], depth: int = 0) -> _Words:
        schema, about = outline.keywords, _about(outline, place)
        if (values := outline.enum) is not None:
            return _Words(f"{'exactly' if len(values) == 1 else 'one of'} {listed(values)}", about)
        body = schema.get("properties") or schema.get("anyOf") or schema.get("oneOf") or schema.get("items")
        if id(body) in self._first_places:
            return _Words(f"same form as {'.'.join(self._first_places[id(body)]) or 'the whole value'}", about)
        if depth > _DEEPEST:
            return _Words(_ANY, about)
        if body:
            self._first_places[id(body)] = place
        forms = [self.words(branch, place, depth + 1) for branch in outline.branches]
        words = _union(forms or [self._of_type(kind, outline, place, depth + 1) for kind in outline.types])
        if not words.lines:
            self._first_places.pop(id(body), None)
        return words._replace(about=_joined(about, words.about))

    def _object(self, outline: Outline, place: tuple[str, ...], depth: int) -> _Words:
        schema, lines = outline.keywords, list[str]()
        for key, member in outline.properties.items():
            value = self.words(member, (*place, key), depth)
            is_optional = key not in outline.required and not member.is_nullable
            lines += value.entry(f"{_key(key)} ({value.kind}{', optional' * is_optional})")
        others = {f"keys that match {key}": raw for key, raw in (schema.get("patternProperties") or {}).items()}
        others["any other key" if lines else "any key"] = schema.get("additionalProperties", False)
        for label, raw in others.items():
            if raw is not False:
                value = self.words(outline.inner(raw), (*place, "*"), depth)
                lines += value.entry(f"{label} ({value.kind})")
        return _Words("object", "", tuple(lines))

    def _array(self, outline: Outline, place: tuple[str, ...], depth: int) -> _Words:
        if outline.first_items:
            parts = [self.words(item, (*place, str(index)), depth) for index, item in enumerate(outline.first_items)]
            entries = (each.entry(f"item {number} ({each.kind})") for number, each in enumerate(parts, 1))
            return _Words("list", "", tuple(line for entry in entries for line in entry))
        schema, item = outline.keywords, self.words(outline.item, place, depth)
        count = _counted(schema, "Items", "item") + ["no repeats"] * (schema.get("uniqueItems") is True)
        each = f"[{item.kind}]" if " or " in item.kind or "," in item.kind else item.kind
        return item._replace(kind=", ".join([f"list of {each}", *count]))

    def _of_type(self, kind: str, outline: Outline, place: tuple[str, ...], depth: int) -> _Words:
        schema = outline.keywords
        if kind == "object":
            return self._object(outline, place, depth)
        if kind == "array":
            return self._array(outline, place, depth)
        if kind == "string":
            name = schema.get("format")
            notes = [_FORMATS.get(name, f"string in {name} format") if isinstance(name, str) else "string"]
            notes += _counted(schema, "Length", "character")
            notes += [f"matching {schema['pattern']}"] if "pattern" in schema else []
            return _Words(", ".join(notes))
        if kind in ("integer", "number"):
            bounds = [words.format(schema[name]) for name, words in _bounds(schema).items()]
            return _Words(", ".join([kind, *bounds]))
        return _Words("true or false" if kind == "boolean" else kind)


def _union(forms: list[_Words]) -> _Words:
    # Bounds come last, where they cannot be taken for those of the next form.
    forms = sorted(dict.fromkeys(forms), key=lambda form: ("," in form.kind, form.kind == "null"))
    detailed = [form for form in forms if form.lines or form.about]
    if len(detailed) > 1:
        entries = (form.entry(f"{'or' if index else 'either'} {form.kind}") for index, form in enumerate(forms))
        return _Words("one of these forms", "", tuple(line for entry in entries for line in entry))
    kind = " or ".join(form.kind for form in forms) or _ANY
    return detailed[0]._replace(kind=kind) if detailed else _Words(kind)


def _about(outline: Outline, place: tuple[str, ...]) -> str:
    """The description, or a title that says more than the key, and the author's examples."""
    schema = outline.keywords
    about, title = schema.get("description"), outline.own_title
    if not isinstance(about, str):
        says_more = place and isinstance(title, str) and _letters(title) != _letters(place[-1])
        about = str(title) if says_more else ""
    about = " ".join(about.split())
    if isinstance(rule := schema.get(TEXT_RULE), str):
        about = _joined(about, " ".join(rule.split()))
    if isinstance(examples := schema.get("examples"), list) and examples:
        about = f"{about} (for example {listed(examples[:3])})".lstrip()
    return about


def _joined(first: str, second: str) -> str:
    return first if second in first else f"{first.rstrip('.')}. {second}" if first else second


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key) else json.dumps(key, ensure_ascii=False)


def _bounds(schema: dict[str, Any]) -> dict[str, str]:
    """In draft 4 an exclusive bound is a flag beside the plain one."""
    bounds = {name: words for name, words in _BOUNDS.items() if not isinstance(schema.get(name, False), bool)}
    for name, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if name in bounds and schema.get(flag) is True:
            bounds[name] = _BOUNDS[flag]
    return bounds


def _counted(schema: dict[str, Any], suffix: str, unit: str) -> list[str]:
    low, high = schema.get(f"min{suffix}"), schema.get(f"max{suffix}")
    if high is None:
        return [f"at least {low} {unit}{'s' * (low != 1)}"] if low else []
    count = f"exactly {high}" if low == high else f"{low} to {high}" if low else f"at most {high}"
    return [f"{count} {unit}{'s' * (high != 1)}"]
