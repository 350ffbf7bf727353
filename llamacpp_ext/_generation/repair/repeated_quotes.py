"""Leaves out a quote that the model has also, and more surely, given to another field of the same object.

A small model fills a field that the source says nothing about with the value of a neighbour. Two fields may also share
a passage rightly, so a quote stays if the model is sure of it, or if the source has that passage often enough.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..._constraint import Constraint
from ..._quotes import spans_of

_SURE = 0.9


def repeated_quotes(constraint: Constraint[Any], text: str, confidence: Mapping[str, float]) -> list[str]:
    """Their pointers. A quote that `confidence` lacks counts as unsure."""
    quotes, claims = spans_of(constraint, text), defaultdict[tuple[str, str], list[str]](list)
    for place in constraint._places(text):
        if place.pointer in quotes and place.member_start < place.start:
            passage = json.loads(text[place.start : place.end])
            claims[place.pointer.rpartition("/")[0], passage].append(place.pointer)
    surplus = []
    for (_, passage), pointers in claims.items():
        occurrences = sum(source.count(passage) for source in constraint._program.quoted if source)
        surplus += sorted(pointers, key=lambda pointer: -confidence.get(pointer, 0))[occurrences:]
    return [pointer for pointer in surplus if confidence.get(pointer, 0) < _SURE]


def without(constraint: Constraint[Any], text: str, pointers: list[str]) -> str:
    """`text` with those members null or absent, as far as the constraint allows that."""
    for place in reversed(constraint._places(text)):
        if place.pointer in pointers:
            before, after = text[: place.member_start], text[place.end :]
            is_last = not after.lstrip().startswith(",")
            absent = before.rstrip().removesuffix(",") + after if is_last else before + after.lstrip()[1:].lstrip()
            options = (f"{text[: place.start]}null{after}", absent)
            text = next((option for option in options if constraint._scanner.mismatch(option) is None), text)
    return text
