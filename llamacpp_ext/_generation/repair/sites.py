"""Finds the value, or the member of an object, that a refused piece of text belongs to."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..._constraint import Constraint
from ..._places import Place

_CLOSERS = {"object": "}", "array": "]"}


class Site(NamedTuple):
    """A value that is about to begin or under way, or else the next member of an object."""

    before: str
    """The text up to the value, or up to the end of the member before."""
    place: Place
    """The value, or the member's object."""
    closer: str
    """The bracket that closes its container, if it is in one."""
    is_member: bool = False


def site_at_end(constraint: Constraint[Any], text: str, wanted: str) -> Site | None:
    """What `wanted`, which cannot follow `text`, would begin or continue. None outside JSON."""
    places, is_viable = constraint._places(text), constraint._scanner.is_viable
    last = places[-1] if places else None
    if last is not None and last.kind in ("string", "number", "constant"):
        after = text[last.end :]
        is_grouping = after == "," and last.kind == "number" and wanted[:1].isdigit()
        is_phrase = last.kind == "string" and text[last.end - 2 : last.end] == ' "' and wanted[:1].isalnum()
        if is_grouping or (not after and is_phrase):
            return site_of(text, places, last)
        if not after and not last.is_complete:
            # A token such as `",` may end the value as it should, and be refused for what follows.
            ended = wanted.partition(",")[0]
            is_fine = "," in wanted and any(is_viable(text + ended + closer) for closer in "}]")
            if is_fine:
                return _member_site(constraint, text + ended)
            return None if _is_only_too_long(constraint, text, last, wanted) else site_of(text, places, last)
    # A composition finds its places only in a text that it can complete.
    for opening in '"[{tfn-0123456789':
        if is_viable(text + opening):
            longer = constraint._places(text + opening)
            if longer and longer[-1].start == len(text) and longer[-1].kind != "text":
                return site_of(text, longer, longer[-1])
            break
    return _member_site(constraint, text)


def _is_only_too_long(constraint: Constraint[Any], text: str, value: Place, wanted: str) -> bool:
    """Whether a string of free text has reached its greatest length. Its beginning then says the most."""
    if value.kind != "string" or "\\" in text[-1] + wanted:
        return False
    return all(constraint._scanner.is_viable(text[: value.start + 1] + character) for character in {"~", *wanted})


def site_of(text: str, places: list[Place], place: Place) -> Site:
    parent = place.pointer.rpartition("/")[0]
    kind = next((each.kind for each in reversed(places) if each.pointer == parent and each is not place), "")
    return Site(text[: place.start], place, _CLOSERS.get(kind, ""))


def _member_site(constraint: Constraint[Any], text: str) -> Site | None:
    places = constraint._places(text)
    container = next((each for each in reversed(places) if not each.is_scalar and not each.is_complete), None)
    if container is None or container.kind != "object":
        return None
    members = members_of(container, places)
    end = members[-1].end if members else container.start + 1
    return Site(text[:end], container, "}", is_member=True)


def members_of(container: Place, places: list[Place]) -> list[Place]:
    inside = (each for each in places if each.start > container.start)
    return [each for each in inside if each.pointer.rpartition("/")[0] == container.pointer]
