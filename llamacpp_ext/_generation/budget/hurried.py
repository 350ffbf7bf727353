"""Names the values that the budget shaped, as JSON pointers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from ..._compose.parts import text_scanner
from ..._constraint import Constraint
from ..._engine.matcher import Matcher
from ..._errors import BudgetError
from ..._places import Place, TokenOffsets, innermost
from ..model import shared_length
from ..result import Result

_EMPTY = ('""', "[]", "{}", "null")


def steered_values(constraint: Constraint[Any], matcher: Matcher) -> list[str]:
    """The values of a finished matcher's text in which the budget removed the model's best token.

    The empty values after the first of them count too: a model that sees one starved value tends to write more.
    """
    if not (wishes := matcher._wishes):
        return []
    spelling, text = matcher._vocabulary._spelling, matcher.text
    pieces, places = list(map(spelling, matcher._tokens)), constraint._places(text)
    offsets, pointers = TokenOffsets([*pieces, b""]).starts, list[str]()
    for position, wish in wishes.items():
        wished = b"".join([*pieces[:position], spelling(wish)]).decode(errors="replace")
        pointers += _thwarted(text, places, wished, min(offsets[position + 1], len(text)))
    start = min((place.start for place in places if place.is_scalar and place.pointer in pointers), default=len(text))
    pointers += (each.pointer for each in places if each.start > start and text[each.start : each.end] in _EMPTY)
    return list(dict.fromkeys(pointers))


def _thwarted(text: str, places: list[Place], wished: str, token_end: int) -> list[str]:
    """The values in which `text` departs from `wished`, up to `token_end`. Layout does not count."""
    offset = shared_length(text, wished)
    wanted = wished[offset:]
    while wanted:
        place, ended = innermost(places, offset), innermost(places, offset - 1)
        if ended is not None and ended.end == offset and _could_go_on(ended, wanted[0]):
            return [ended.pointer]
        is_layout = place is None or not place.is_scalar or (offset == place.start and place.kind != "text")
        if is_layout and wanted[0].isspace():
            wanted = wanted[1:]
        elif is_layout and text[offset : offset + 1].isspace():
            offset += 1
        elif text[offset : offset + 1] == wanted[0]:
            offset, wanted = offset + 1, wanted[1:]
        else:
            return ["" if place is None else place.pointer]
    reached = (place for place in places if max(place.start, offset) < min(place.end, token_end))
    return [place.pointer for place in reached if _is_settled_by(text[:token_end], place)]


def _is_settled_by(text: str, place: Place) -> bool:
    """Whether a token that ends `text` leaves the model no say in a value: it begins a number, or closes a string or
    an empty container."""
    if place.kind in ("number", "constant", "text"):
        return True
    return place.end <= len(text) and (place.is_scalar or not text[place.start + 1 : place.end - 1].strip())


def _could_go_on(place: Place, character: str) -> bool:
    return place.kind == "text" or (place.kind == "number" and character in "0123456789.eE")


def values_between(constraint: Constraint[Any], text: str, first: int, last: int) -> list[str]:
    """All that the budget may have shaped, if only its first and last offset are known."""
    places = constraint._places(text)

    def may_lack_members(container: Place) -> bool:
        before = text[: container.end - 1].rstrip()
        return container.is_json and (before[-1] in "[{" or text_scanner(constraint).is_viable(before + ","))

    reached = [place for place in places if first <= place.end and place.member_start <= last]
    # Members may have been left out of a container that ends in that stretch.
    cut = [place for place in reached if not place.is_scalar and place.end <= last + 2 and may_lack_members(place)]
    return [place.pointer for place in reached if place.is_scalar or place in cut] or [""]


def changed_values(constraint: Constraint[Any], before: str, after: str) -> Iterator[str]:
    """The values that differ between two texts. An item that one of them lacks counts as its array."""
    old, new = (_by_pointer(constraint._places(text), text) for text in (before, after))
    for pointer in old | new:
        parent = pointer.rpartition("/")[0]
        if pointer in old and pointer in new:
            if old[pointer] != new[pointer]:
                yield pointer
        elif parent in old and old[parent] == new.get(parent):
            yield parent if old[parent] == "array" else pointer


def _by_pointer(places: Iterable[Place], text: str) -> dict[str, object]:
    return {each.pointer: (text[each.start : each.end],) if each.is_scalar else each.kind for each in places}


def owning_up(result: Result[Any], hurried: Iterable[str], on_budget: str) -> Result[Any]:
    """`result` with `hurried`, or BudgetError if the caller wants no such result."""
    if not (pointers := list(dict.fromkeys(hurried))):
        return result
    if on_budget == "raise":
        raise BudgetError(f"{complaint(pointers)} The text: {result.text!r:.300}", result.text)
    return replace(result, finish_reason="length" if result.finish_reason == "length" else "budget", hurried=pointers)


def complaint(hurried: list[str]) -> str:
    names = ", ".join(pointer or "the whole answer" for pointer in hurried)
    return f"The answer did not fit in max_tokens or in the context, and the budget shaped {names}. Raise that limit."
