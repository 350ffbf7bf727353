"""Makes an answer with quotes out of one with free strings.

A mask would turn an invented value into a wrong quote. Writing null in its place at once is little better: a small
model that sees one null writes more of them, and misses the later values. So the model sees its own answer to the end.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._constraint import Constraint
from ..._quotes import spans_of
from ..repair.values import Repairer
from ..result import Result
from .claims import Asking, settled

_UNKNOWN = 0.5
"""The probability of each value from a server that tells none."""


def with_quotes(
    free: Result[Any], constraint: Constraint[Any], source: str, asking: Asking | None
) -> Result[Any] | None:
    """None if some value cannot be repaired. A changed text has no tokens. The value is left to `with_value`."""
    if (repaired := Repairer(constraint).rewrite_whole(free.text)) is None:
        return None
    text, origins = repaired
    before = {place.pointer: free.text[place.start : place.end] for place in constraint._places(free.text)}
    scalars = [place for place in constraint._places(text) if place.is_scalar]
    confidence = {}
    for place, origin in zip(scalars, origins, strict=True):
        probability = free.confidence.get(origin, _UNKNOWN)
        is_new_null = text[place.start : place.end] == "null" != before[origin]
        confidence[place.pointer] = 1 - probability if is_new_null else probability
    text, confidence = settled(constraint, source, text, confidence, asking)
    kept = {place.pointer: confidence[place.pointer] for place in constraint._places(text) if place.is_scalar}
    result = replace(free, confidence=kept)
    return result if text == free.text else replace(result, text=text, tokens=[], _content=None)


def with_value(result: Result[Any], constraint: Constraint[Any], keeps_confidence: bool) -> Result[Any]:
    """Raises ParseError if a validator refuses the text."""
    text, confidence = result.text, result.confidence if keeps_confidence else {}
    return replace(result, value=constraint._value(text), spans=spans_of(constraint, text), confidence=confidence)
