"""The text of a constrained completion, which replaces llama-cpp-python's own.

The host's text loses tokens of more than 32 bytes, control tokens, and in a stream a last character that was split
over tokens. It also ends at a `stop` string wherever that falls. This text is the matcher's, and a stop string ends it
only where what comes before satisfies the constraint.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._constraint import Constraint
from ..._engine.matcher import Matcher


class Output:
    def __init__(self, constraint: Constraint[Any], matcher: Matcher, stops: list[str]) -> None:
        self._constraint = constraint
        self._matcher = matcher
        # A grammar that names tokens by id has no texts of its own to compare a beginning with.
        self._stops = [] if constraint._program.names_token_ids else [stop for stop in stops if stop]
        self._searched = 0
        self._taken = 0
        self._end: int | None = None

    @property
    def was_stopped(self) -> bool:
        return self._end is not None

    def look_for_stop(self) -> bool:
        if self._stops:
            text = self._matcher.text
            places = sorted(self._new_stops(text))
            self._end = next((place for place in places if self._constraint.matches(text[:place])), None)
            self._searched = len(text)
        return self.was_stopped

    def take(self, *, last: bool) -> str:
        """The text that has not been taken yet. Until the end, what may be the start of a stop string is held back."""
        text = self._matcher.text[: self._end]
        end = len(text) if last or self.was_stopped or self._matcher._has_ended else len(text) - self._held_back(text)
        taken, self._taken = text[self._taken : end], max(end, self._taken)
        return taken

    def _new_stops(self, text: str) -> Iterator[int]:
        for stop in self._stops:
            place = max(self._searched - len(stop), -1)
            while (place := text.find(stop, place + 1)) >= 0:
                yield place

    def _held_back(self, text: str) -> int:
        lengths = (length for stop in self._stops for length in range(1, len(stop)) if text.endswith(stop[:length]))
        return max(lengths, default=0)
