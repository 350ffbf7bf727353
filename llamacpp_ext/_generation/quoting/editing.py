"""Changes the members of objects in a finished text, where the constraint allows that, and keeps the layout."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..._constraint import Constraint
from ..._places import Place, pointer_step
from ..._quotes import spans_of
from ..repair.sites import members_of
from ..repair.translations import written


def key_of(text: str, member: Place) -> str:
    return str(json.JSONDecoder().raw_decode(text, member.member_start)[0])


def pointer_to(container: str, key: str) -> str:
    return f"{container}/{pointer_step(key)}"


def without_member(constraint: Constraint[Any], text: str, pointer: str) -> str | None:
    """With that member null, or else absent."""
    member = next(place for place in constraint._places(text) if place.pointer == pointer)
    options = (f"{text[: member.start]}null{text[member.end :]}", _removed(text, member))
    return next((option for option in options if constraint._scanner.mismatch(option) is None), None)


def without_nulls(constraint: Constraint[Any], text: str) -> str:
    for place in reversed(constraint._places(text)):
        is_null = place.member_start < place.start and place.kind == "constant" and text.startswith("null", place.start)
        if is_null and constraint._scanner.mismatch(shorter := _removed(text, place)) is None:
            text = shorter
    return text


def _removed(text: str, member: Place) -> str:
    before, after = text[: member.member_start], text[member.end :]
    is_last = not after.lstrip().startswith(",")
    return before.rstrip().removesuffix(",") + after if is_last else before + after.lstrip()[1:].lstrip()


def with_quote(constraint: Constraint[Any], text: str, container: str, key: str, passage: str) -> str | None:
    """None also if the key takes a string that is no quote."""
    places = constraint._places(text)
    members = members_of(next(place for place in places if place.pointer == container), places)
    for option in _with_member(text, members, key, written(passage)):
        if constraint._scanner.mismatch(option) is None and pointer_to(container, key) in spans_of(constraint, option):
            return option
    return None


def _with_member(text: str, members: list[Place], key: str, value: str) -> Iterator[str]:
    """In place of the key's value, or else at each place where a member can stand. There is at least one member."""
    for member in members:
        if key_of(text, member) == key:
            yield text[: member.start] + value + text[member.end :]
            return
    colon = text[text.rindex(":", 0, members[0].start) : members[0].start]
    comma = text[members[0].end : members[1].member_start] if len(members) > 1 else colon.replace(":", ",")
    new = written(key) + colon + value
    yield from (text[: each.member_start] + new + comma + text[each.member_start :] for each in members)
    yield text[: members[-1].end] + comma + new + text[members[-1].end :]
