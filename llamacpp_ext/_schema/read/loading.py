"""Reads what the caller passed as a schema document, and finds a path's line in it."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..._errors import ConstraintError, Error
from ..._files import decode, line_of, parse_json
from ..faults import Fault
from .keywords import ANNOTATIONS, ENFORCED, STRUCTURAL, pointer_step
from .references import Document, Registry, is_yaml, read_document

_MAX_PATH = 300
_TEXT = "the schema"
_WITH_POINTER = re.compile(r"(.+?\.(?:json|ya?ml))#(.*)", re.IGNORECASE)
_YAML_KEY = re.compile(r"\s*(?:---\s|[\w$]+:\s)")
_FORMAT_TYPES = ("json_schema", "json_object")


def load(source: object) -> Document | None:
    """None if `source` is no JSON Schema, and so may be a type."""
    if isinstance(source, dict | bool):
        return _unwrapped(Document(source))
    if isinstance(source, os.PathLike):
        file, pointer = split_pointer(source)
        document = read_document(file)
        return _at_pointer(document, pointer) if pointer else _unwrapped(document)
    if isinstance(source, bytes | bytearray):
        source = decode(bytes(source), _TEXT)
    if isinstance(source, str):
        if re.fullmatch(r"[^{}\n]+\.(?:json|ya?ml)(?:#.*)?", source):
            raise ConstraintError(f"{source!r} is read as JSON text. To read that file, pass Path({source!r}).")
        if _YAML_KEY.match(source):
            raise ConstraintError("A schema's text must be JSON, and this looks like YAML. Pass a .yaml file's Path.")
        return _unwrapped(Document(parse_json(source, _TEXT), None, source))
    return _unwrapped(Document(dict(source))) if isinstance(source, Mapping) else None


def split_pointer(source: os.PathLike[str]) -> tuple[Path, str]:
    """The file and the fragment of a path such as `api.yaml#/components/schemas/Pet`."""
    path = Path(source)
    found = _WITH_POINTER.fullmatch(path.as_posix())
    return (path, "") if found is None or os.path.exists(path) else (Path(found[1]), found[2])


def _at_pointer(document: Document, pointer: str) -> Document:
    try:
        raw, path, _ = Registry(document._replace(start=pointer), {}).start
    except Fault:
        raise ConstraintError(
            f"{document.file}: #{pointer} points to nothing.{_pointers(document.raw, pointer)}"
        ) from None
    if isinstance(raw, dict) and isinstance(raw.get("schema"), dict) and _is_wrapper(raw):
        return _at_pointer(document, f"{path[1:]}/schema")
    if reason := lack_of_keywords(raw):
        raise located(Fault(path, reason), document, {})
    return document._replace(start=pointer)


def _pointers(raw: Any, wanted: str = "") -> str:
    """A sentence that lists a document's named schemas, those most like `wanted` first."""
    pointers = []
    for holder in ("components/schemas", "definitions", "$defs"):
        named = raw
        for key in holder.split("/"):
            named = named.get(key) if isinstance(named, dict) else None
        pointers += [f"#/{holder}/{pointer_step(name)}" for name in named] if isinstance(named, dict) else []
    closest = difflib.get_close_matches(f"#{wanted[:200]}", pointers, 3, 0) if wanted else pointers[:3]
    return f" It has {', '.join(closest)}{' and more' * (len(pointers) > 3)}." if pointers else ""


def _unwrapped(document: Document) -> Document:
    """Takes off the wrappers in which OpenAI's APIs carry a schema."""
    if not (isinstance(document.raw, dict) and _is_wrapper(document.raw)):
        return document
    for key in ("response_format", "json_schema", "schema"):
        raw = document.raw
        if not (isinstance(raw, dict) and raw.get(key) is not None and _is_wrapper(raw)):
            continue
        if "type" in raw or isinstance(raw[key], dict | bool):
            document = document._replace(raw=raw[key], pointer=f"{document.pointer}/{key}")
    if isinstance(document.raw, dict) and _is_wrapper(document.raw):
        if document.raw.get("type") == "json_object":
            return document._replace(raw={"type": "object"})
        if document.pointer and not document.pointer.endswith("/schema"):
            raise located(Fault("#", 'the wrapper holds no schema. Put one under "schema".'), document, {})
    return document


def _is_wrapper(raw: dict[str, Any]) -> bool:
    keywords = ENFORCED.intersection(raw)
    return not keywords or (keywords == {"type"} and raw["type"] in _FORMAT_TYPES)


def lack_of_keywords(raw: object) -> str | None:
    """A message if a document has keys, but no keyword that constrains a value. It may be data, or only `$defs`."""
    if not isinstance(raw, dict) or not ENFORCED.isdisjoint(raw):
        return None
    if "openapi" in raw or "swagger" in raw:
        return (
            "is a whole OpenAPI document, so it allows any value. Name one schema after the file, "
            f"as in api.yaml#/components/schemas/Pet.{_pointers(raw)}"
        )
    unknown = [str(key) for key in raw if key not in ANNOTATIONS and key not in STRUCTURAL]
    if not unknown:
        holder = next((key for key in ("$defs", "definitions") if raw.get(key)), None)
        return holder and f'only defines subschemas, so it allows any value. Pick one with "$ref": "#/{holder}/Name".'
    guesses = ((key, guess) for key in unknown[:20] for guess in difflib.get_close_matches(key, ENFORCED, 1, 0.8))
    hint = next((f"Did you mean {guess!r} for {key!r}?" for key, guess in guesses), "Is it data rather than a schema?")
    return (
        f"has no JSON Schema keyword, such as `type` or `properties`, so it allows any value. {hint} "
        "To allow any value, write {}."
    )


def located(fault: Fault, document: Document, neighbours: dict[str, Document]) -> Error:
    """The public error, with the file and line where the schema came as text."""
    path = fault.path or "#"
    label, _, pointer = path.partition("#")
    document = neighbours.get(label, document)
    place = ""
    if document.text is not None:
        steps = [
            unquote(step).replace("~1", "/").replace("~0", "~") for step in (document.pointer + pointer).split("/")
        ]
        if is_yaml(document.file):
            from .yaml_files import yaml_line_of  # Imported on first use, as in `read_document`.

            line = yaml_line_of(document.text, steps[1:])
        else:
            line = line_of(document.text, steps[1:])
        place = f"{document.file or _TEXT}, line {line}: "
    if len(path) > _MAX_PATH:
        path = f"{path[: _MAX_PATH // 2]}...{path[-_MAX_PATH // 2 :]}"
    return fault.kind(f"{place}{path}: {fault.reason}")
