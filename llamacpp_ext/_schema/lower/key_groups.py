"""Partitions extra keys into groups, so that `minProperties` can count keys that are certain to differ.

A grammar cannot remember a free-form key, and a parser keeps only the last of two equal keys. So an extra key counts
only if no earlier one was in its group. There are two partitions, by first and by last character, and an object may
satisfy either. If only a few keys are possible, each is its own group.
"""

from __future__ import annotations

from itertools import count
from math import comb

from ..sets.strings import StringSet
from .members import Region

_MAX_GROUPS = 26
_MAX_SUBSETS = 260


def listed_keys(regions: list[Region], limit: int) -> list[str] | None:
    """All keys of the regions, if there are no more than `limit`."""
    keys: dict[str, None] = {}
    for region in regions:
        found = region.keys.finite_values(limit)
        if found is None:
            return None
        keys.update(dict.fromkeys(found))
    return list(keys) if len(keys) <= limit else None


def key_groupings(regions: list[Region], needed: int) -> list[list[StringSet]]:
    """Ways to partition the keys into at least `needed` groups. Empty if tracking the groups takes too many states."""
    too_many = next(n for n in count(needed) if sum(comb(n, k) for k in range(min(needed, 10))) > _MAX_SUBSETS)
    if too_many == needed:
        return []
    keys = listed_keys(regions, too_many - 1)
    if keys is not None:
        return [[StringSet.of([key]) for key in keys]]
    size = min(too_many - 1, _MAX_GROUPS)
    classes = ["".join(f"\\x{code:02x}" for code in range(0x20 + start, 0x7F, size)) for start in range(size)]
    classes[0] += "\x80-\U0010ffff"
    groupings = []
    for template in ("^[{}]", "[{}]$"):
        groups = [StringSet.pattern(template.format(characters)) for characters in classes]
        groups = [group for group in groups if any(not (region.keys & group).is_empty for region in regions)]
        if len(groups) >= needed:
            groupings.append(groups)
    return groupings
