"""Keeps a control token that is spelled in a message from being read as one by a server.

Such a spelling gets a `BREAK` after its first character. The prompt is then tokenized in parts, split at the breaks.
"""

from __future__ import annotations

import re
from typing import Any

from .._errors import BackendError
from .connection import Connection, NoSuchEndpointError

BREAK = "\ufdd0"
"""Unicode reserves this code point for a program's own use."""

_USUAL_CONTROLS = re.compile(r"<[^\s<>]{1,40}>|\[/?[A-Z_]{3,40}\]")


def with_breaks(connection: Connection, text: str, model: dict[str, str]) -> str:
    """A gateway that cannot tokenize is sent the breaks as they are, in whatever looks like a control token."""
    text = text.replace(BREAK, "\ufffd")
    try:
        spellings = _control_spellings(connection, text, model)
    except NoSuchEndpointError:
        spellings = set(_USUAL_CONTROLS.findall(text))
    for spelling in spellings:
        text = text.replace(spelling, spelling[0] + BREAK + spelling[1:])
    return text


def tokens_around_breaks(connection: Connection, text: str, model: dict[str, str]) -> list[int]:
    return _tokenize(connection, {"content": text.split(BREAK), "add_special": True, **model})


def _control_spellings(connection: Connection, text: str, model: dict[str, str]) -> set[str]:
    request = {"content": text, "with_pieces": True, **model}
    parsed, plain = (_tokenize(connection, request | {"parse_special": parse}) for parse in (True, False))
    ordinary = {token["id"] for token in plain}
    pieces = (token["piece"] for token in parsed if token["id"] not in ordinary)
    return {piece for piece in pieces if isinstance(piece, str) and piece[1:] and not piece.strip().isalnum()}


def _tokenize(connection: Connection, request: dict[str, Any]) -> list[Any]:
    tokens = connection.post("/tokenize", request).get("tokens")
    if not isinstance(tokens, list):
        raise BackendError(f"{connection.name}: this is not a llama-server's answer to /tokenize.")
    return tokens
