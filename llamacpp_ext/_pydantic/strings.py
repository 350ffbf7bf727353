"""str, bytes in their encodings, and UUIDs."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from .._grammar.nodes import Node
from .._schema.read.keywords import STRING_SET
from .._schema.sets.strings import StringSet
from .expressions import one_of, repeat, sequence, text
from .predicates import strings_passing
from .scope import Core, Schema, Scope, all_of, counted

_SPACE = r"\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000"
_STRIPPED = rf"(?:[^{_SPACE}](?:[\s\S]*[^{_SPACE}])?)?"
_ASCII = r"[\x00-\x7f]*"
_UNCHANGED_BY = {"to_lower": r"^[^\p{Lu}\p{Lt}]*$", "to_upper": r"^[^\p{Ll}\p{Lt}]*$"}
_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


def string(core: Core, scope: Scope, *, keep_case: bool = False) -> Schema:
    """With `keep_case`, only texts that `to_lower` and `to_upper` leave as they are."""
    configured = {name.removeprefix("str_"): value for name, value in scope.config.items() if name.startswith("str_")}
    core = configured | dict(core)
    low, high = scope.lengths(core)
    searches = scope.values(core, "pattern")
    parts = [{"type": "string"}, counted("Length", low, high), *({"pattern": _source(search)} for search in searches)]
    predicates = scope.pending("predicate")
    parts += ({STRING_SET: strings_passing(predicate)} for predicate in predicates)
    # Pydantic strips whitespace before it checks. Where that could break a constraint, allow only stripped text.
    if any(scope.values(core, "strip_whitespace")) and (low or searches or predicates or scope.distinct):
        parts.append(text(_STRIPPED))
    if keep_case or predicates or scope.pending("pattern") or scope.pending("max_length") or scope.distinct:
        unchanged = (pattern for name, pattern in _UNCHANGED_BY.items() if any(scope.values(core, name)))
        parts += ({STRING_SET: StringSet.pattern(pattern)} for pattern in unchanged)
    if any(scope.values(core, "ascii_only")):
        parts.append(text(_ASCII))
    return all_of(parts)


def byte_string(core: Core, scope: Scope) -> Schema:
    low, high = scope.lengths(core)
    encoding = scope.config.get("val_json_bytes")
    if encoding == "hex":
        digit = "[0-9a-f]" if scope.distinct else "[0-9a-fA-F]"
        pairs = repeat(sequence(digit, digit), 0, None)
        return text(pairs) | counted("Length", 2 * low, None if high is None else 2 * high)
    if encoding == "base64":
        return text(_base64(low, high, r"\-_", ascii_only=False))
    # Lengths count bytes, and a character outside ASCII has several.
    return ({"type": "string"} if high is None else text(_ASCII)) | counted("Length", low, high)


def encoded(annotation: Any, inner: Core, scope: Scope) -> Schema | None:
    """For Base64Bytes and its kin. None if the encoder is the user's own."""
    signs = {"Base64Encoder": "+/", "Base64UrlEncoder": r"\-_"}.get(annotation.encoder.__name__)
    if signs is None or annotation.encoder.__module__ != "pydantic.types":
        return None
    if scope.pending("pattern"):
        scope.refuse("pattern", "a pattern cannot be enforced on the text inside Base64.", "Use a plain str")
    # Decoded text must be UTF-8, of which ASCII is the part that a short pattern describes.
    base64 = _base64(*scope.lengths({}), signs, ascii_only=inner["type"] == "str")
    unchecked = replace(scope, checks=())
    outer = string(inner, unchecked, keep_case=True) if inner["type"] == "str" else byte_string(inner, unchecked)
    return all_of([outer, text(base64)])


def uuid(core: Core, scope: Scope) -> Schema:
    digit, variant = ("[0-9a-f]", "[89ab]") if scope.distinct else ("[0-9a-fA-F]", "[89abAB]")
    version = core.get("version")
    middle = f"{digit}{{4}}-{digit}{{4}}" if version is None else f"{version}{digit}{{3}}-{variant}{digit}{{3}}"
    return text(f"{digit}{{8}}-{digit}{{4}}-{middle}-{digit}{{12}}")


def _source(search: str | re.Pattern[str]) -> str:
    if isinstance(search, str):
        return search
    inline = re.compile(search.pattern).flags if not search.flags & re.VERBOSE else 0
    flags = "".join(letter for flag, letter in _FLAGS.items() if search.flags & flag & ~inline)
    return f"(?{flags}){search.pattern}" if flags else search.pattern


def _base64(low: int, high: int | None, signs: str, *, ascii_only: bool) -> Node:
    """From `low` to `high` bytes, padded, with the unused bits clear."""
    first = second = third = fourth = f"[A-Za-z0-9{signs}]"
    if ascii_only:
        first, second, third = "[A-Za-f]", "[A-HQ-Xg-nw-z0-3]", "[ABEFIJMNQRUVYZcdghklopstwx014589]"
    endings = "", f"{first}[AQgw]==", f"{first}{second}[AEIMQUYcgkosw048]="
    options = []
    for spare, ending in enumerate(endings):
        fewest, most = max(0, -((spare - low) // 3)), None if high is None else (high - spare) // 3
        options.append(sequence(repeat(first + second + third + fourth, fewest, most), ending))
    return one_of(*options)
