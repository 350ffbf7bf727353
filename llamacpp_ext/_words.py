"""Pieces of wording that the descriptions of all constraints share."""

import json
from collections.abc import Sequence
from typing import Any

_MOST_LISTED = 200


def listed(values: Sequence[Any]) -> str:
    """The values as JSON, so that none can run into the next. Of a long list, its beginning and a count."""
    shown = ", ".join(json.dumps(value, ensure_ascii=False, default=str) for value in values[:_MOST_LISTED])
    return shown if len(values) <= _MOST_LISTED else f"{shown} and {len(values) - _MOST_LISTED:,} more"


def bullet(label: str, text: str) -> str:
    """An item of a list, with the further lines of `text` indented below it."""
    return f"{label} " + text.replace("\n", "\n  ")
