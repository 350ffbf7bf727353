"""Warnings about keywords that have no effect, though their author most likely meant one."""

from __future__ import annotations

from collections.abc import Sized

from ..read.subschemas import Reader


def likely_mistakes(reader: Reader) -> list[str]:
    """One message for each kind, which names its first place."""
    messages = []
    for path, dialect in list(reader.foreign.items())[:1]:
        messages.append(
            f"{path}: is not a keyword of {dialect.name}, so it is not enforced{_others(reader.foreign)}. "
            "Change the keyword or `$schema`, or name the keyword in `ignore`."
        )
    for path, keyword in list(reader.without_null.items())[:1]:
        messages.append(
            f"{path}: has no effect, since the `{keyword}` beside it lacks null{_others(reader.without_null)}. "
            "List null among the values of an `enum`, or remove `nullable`."
        )
    return messages


def _others(places: Sized) -> str:
    return f", like {len(places) - 1} more in this schema" if len(places) > 1 else ""
