"""The value of a prefix of a JSON text, as a stream shows it."""

import re
from typing import Any

from pydantic_core import from_json

_UNFINISHED_NUMBER = re.compile(r"(?<=[0-9])(?:\.|[eE][+-]?)\Z")
_ESCAPE = re.compile(r"\\.")


def partial_value(text: str) -> Any:
    """What has been written so far, or None while there is nothing to show. Never raises.

    Open strings, arrays and objects are closed, and a key is left out until its value begins.
    """
    # Without this a number that was shown as 1 would vanish at "1." and come back at "1.5".
    unfinished = _UNFINISHED_NUMBER.search(text, max(len(text) - 2, 0))
    if unfinished and _ESCAPE.sub("", text).count('"') % 2 == 0:
        text = text[: unfinished.start()]
    try:
        return from_json(text.encode(errors="replace"), allow_partial="trailing-strings")
    except ValueError:
        return None
