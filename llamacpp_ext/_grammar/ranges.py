"""Sets of code points, as the sorted, disjoint, inclusive ranges that a `CharSet` holds."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable

from .nodes import MAX_CODE_POINT

Ranges = tuple[tuple[int, int], ...]

EVERYTHING: Ranges = ((0, MAX_CODE_POINT),)
SURROGATES: Ranges = ((0xD800, 0xDFFF),)


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    result: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = result[-1][0], max(high, result[-1][1])
        else:
            result.append((low, high))
    return tuple(result)


def of_characters(characters: Iterable[str]) -> Ranges:
    return merged((code, code) for code in map(ord, characters))


def inverted(ranges: Ranges) -> Ranges:
    lows = [0, *(high + 1 for _, high in ranges)]
    highs = [*(low - 1 for low, _ in ranges), MAX_CODE_POINT]
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)


def without(ranges: Ranges, removed: Ranges) -> Ranges:
    return inverted(merged(inverted(ranges) + removed))


def contains(ranges: Ranges, code: int) -> bool:
    index = bisect_right(ranges, (code, MAX_CODE_POINT))
    return index > 0 and code <= ranges[index - 1][1]


def is_subset(ranges: Ranges, others: Ranges) -> bool:
    places = ((bisect_right(others, (low, MAX_CODE_POINT)), high) for low, high in ranges)
    return all(index > 0 and high <= others[index - 1][1] for index, high in places)


def clip(ranges: Iterable[tuple[int, int]], windows: Ranges) -> Ranges:
    """The intersection of `ranges` and `windows`. It compares every pair, so `windows` should be few."""
    spans = ((max(low, first), min(high, last)) for low, high in ranges for first, last in windows)
    return tuple((low, high) for low, high in spans if low <= high)


def text_ranges(ranges: Iterable[tuple[int, int]]) -> Ranges:
    """Merged, and without surrogates or anything else that is not a character."""
    return merged(clip(ranges, ((0, 0xD7FF), (0xE000, MAX_CODE_POINT))))
