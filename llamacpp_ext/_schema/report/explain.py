"""Describes a compiled schema for `llamacpp-ext explain`."""

from __future__ import annotations

from typing import Any

from ..lower.syntax import MAX_INDENT
from ..options import Options
from ..read.keywords import ANNOTATIONS, STRUCTURAL, UNSPECIFIED, Dialect
from ..read.references import Document, Registry
from ..sets.formats import INTEGER_FORMATS
from ..sets.strings import StringSet

_MAX_PLACES = 5
_WHITESPACE = {
    "flexible": f"at most one space, or one newline and an indent of up to {MAX_INDENT}, between tokens",
    "compact": "none",
    "spaced": "one space after each comma and colon",
}


def explain(
    document: Document, neighbours: dict[str, Document], options: Options, narrowed: list[tuple[str, str]]
) -> list[tuple[str, list[str]]]:
    enforced: dict[str, list[str]] = {}
    ignored: dict[str, list[str]] = {}
    for label, each in {"": document, **neighbours}.items():
        registry = Registry(each, {})
        for raw, path, resource in registry.schema_objects(registry.start, follow=True):
            for keyword in raw:
                if keyword not in STRUCTURAL:
                    why = _why_ignored(keyword, raw, resource.dialect, options.ignore)
                    title = f"format {raw[keyword]}" if keyword == "format" else str(keyword)
                    section, title = (ignored, f"{title} ({why})") if why else (enforced, title)
                    section.setdefault(title, []).append(label + path)
    by_default: dict[str, list[str]] = {}
    for what, path in narrowed:
        by_default.setdefault(what, []).append(path)
    defaults = [
        *_lines(by_default),
        "key order: declared keys, then other required keys, then extra keys",
        f"whitespace: {_WHITESPACE[options.whitespace]}",
        f"digits: at most {options.max_digits} in a run, unless a bound needs more",
    ]
    return [("Enforced", _lines(enforced)), ("Narrowed by defaults", defaults), ("Ignored", _lines(ignored))]


def _why_ignored(keyword: str, raw: dict[str, Any], dialect: Dialect, ignore: frozenset[str]) -> str:
    if keyword in ANNOTATIONS:
        return "an annotation"
    if keyword not in UNSPECIFIED.keywords:
        return "not a keyword"
    if keyword in ignore:
        return "named in ignore"
    if keyword not in dialect.keywords:
        return f"not in {dialect.name}"
    if dialect.ref_hides_siblings and "$ref" in raw and keyword != "$ref":
        return f"beside $ref in {dialect.name}"
    if keyword == "format" and not _is_enforced_format(raw[keyword], raw.get("type")):
        return "not a format of the specification"
    return ""


def _is_enforced_format(name: object, kind: object) -> bool:
    return isinstance(name, str) and (
        StringSet.format(name) is not None or (name in INTEGER_FORMATS and kind != "string")
    )


def _lines(places_by_title: dict[str, list[str]]) -> list[str]:
    lines = []
    for title, places in places_by_title.items():
        distinct = sorted(set(places))
        more = f" and {len(distinct) - _MAX_PLACES} more" if len(distinct) > _MAX_PLACES else ""
        lines.append(f"{title}: {', '.join(distinct[:_MAX_PLACES])}{more}")
    return lines
