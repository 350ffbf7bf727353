"""Keeps a member of an object whose key the mask refuses: one in another spelling, or one that comes too late.

A mask would pick some other key, to which the model then gives a wrong value, or would end the object without it.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress

from .sites import Site, members_of, site_of
from .translations import spellings, written
from .values import Repairer, Rewrite
from .wishes import Unfinished

_KEY = re.compile(r'(?P<gap>\s*,?\s*)(?P<key>"(?:[^"\\\n]|\\.)*")\s*:')
_BEGUN_KEY = re.compile(r'\s*,?\s*(?:"(?:[^"\\\n]|\\.){0,60}\\?"?\s*)?')


def rewrite_member(repairer: Repairer, site: Site, wanted: str, *, is_final: bool) -> Rewrite | None:
    """`wanted` is what the model wrote after the member before. Raises Unfinished if more of that is needed."""
    if (found := _KEY.match(wanted)) is None:
        if not is_final and _BEGUN_KEY.fullmatch(wanted):
            raise Unfinished
        return None
    members = members_of(site.place, repairer.constraint._places(site.before))
    keys, rest = _keys_like(found["key"]), wanted[found.end() :]
    comma = "," * bool(members)
    for key in keys:
        for gap in (found["gap"], f"{comma} ", comma):
            if repairer.can_follow(text := f"{site.before}{gap}{key}:"):
                return Rewrite(text, rest)
    for member in members:
        opening, later = site.before[: member.member_start], site.before[member.member_start :]
        for key in keys:
            if repairer.can_follow(begun := f"{opening}{key}:"):
                return _inserted(repairer, begun, rest, [found["gap"], ", ", ","], later, is_final)
    return None


def _keys_like(key: str) -> list[str]:
    with suppress(ValueError):
        return [key, *map(written, spellings(json.loads(key)))]
    return []


def _inserted(
    repairer: Repairer, begun: str, wanted: str, gaps: list[str], later: str, is_final: bool
) -> Rewrite | None:
    """`begun`, which ends in a key, then the value in `wanted`, and then the `later` members."""
    before = begun + " " * repairer.can_follow(begun + " ")
    opening = next((each for each in '"[{tfn-0123456789' if repairer.can_follow(before + each)), None)
    if opening is None:
        return None
    places = repairer.constraint._places(before + opening)
    value = repairer.rewrite(site_of(before, places, places[-1]), wanted, is_final=is_final)
    if value is None or value.pointer is None:
        return None
    texts = (value.text + gap + later for gap in gaps)
    return next((value._replace(text=text) for text in texts if repairer.can_follow(text)), None)
