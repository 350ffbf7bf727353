"""The probability of each value, from the likeliest tokens that a server lists at each step.

The server lists them before the grammar is applied, so those that the constraint refuses are taken out here.
"""

from __future__ import annotations

import math
from itertools import accumulate
from typing import Any, NamedTuple

from .._compose.parts import text_scanner
from .._constraint import Constraint
from .._generation.confidence import probabilities, share_among
from .._places import text_places

LISTED_TOKENS = 20
# A rival with less than this share of the written token's probability is not worth a look at the grammar.
_NEGLIGIBLE = 1e-3


class Step(NamedTuple):
    piece: bytes
    probability: float
    rivals: list[tuple[bytes, float]]


def read_steps(entries: list[dict[str, Any]] | None) -> tuple[Step, ...]:
    return tuple(
        Step(*_token(entry), [_token(rival) for rival in entry["top_logprobs"] if rival["id"] != entry["id"]])
        for entry in entries or ()
    )


def _token(entry: dict[str, Any]) -> tuple[bytes, float]:
    return bytes(entry["bytes"]), math.exp(entry["logprob"])


def confidence_of(constraint: Constraint[Any] | None, text: str, steps: list[Step]) -> dict[str, float] | None:
    """None if the steps do not spell the text. They may go on after it."""
    pieces, data = [step.piece for step in steps], text.encode()
    if not steps or not b"".join(pieces).startswith(data):
        return None
    starts, scanner = [0, *accumulate(map(len, pieces))], None if constraint is None else text_scanner(constraint)

    def is_allowed(before: bytes, piece: bytes) -> bool:
        """An end token has no bytes."""
        if scanner is None:
            return True
        return scanner.is_viable(before + piece) if piece else scanner.mismatch(before.decode(errors="ignore")) is None

    def share_at(position: int) -> float:
        piece, probability, rivals = steps[position]
        if piece and starts[position] >= len(data):
            return 1.0  # The plugin's report.
        before = data[: starts[position]]
        allowed = [each for each in rivals if each[1] > _NEGLIGIBLE * probability and is_allowed(before, each[0])]
        return share_among(piece, [(piece, probability), *allowed]) if allowed else 1.0

    return probabilities(pieces, text_places(text) if constraint is None else constraint._places(text), share_at)
