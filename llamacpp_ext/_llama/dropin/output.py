"""The text of a constrained completion, which replaces llama-cpp-python's own.

The host's text loses tokens of more than 32 bytes, control tokens, and in a stream a last character that was split
over tokens. It also ends at a `stop` string wherever that falls. This text is the matcher's, and a stop string ends it
only where what comes before satisfies the constraint.
"""

from __future__ import annotations

from ..._engine.matcher import Matcher
from ..._generation.stops import Stops


class Output:
    """`endings` are stop strings that are cut off where they complete the text."""

    def __init__(self, matcher: Matcher, stops: Stops, endings: Stops) -> None:
        self._matcher = matcher
        self._stops = stops
        self._endings = endings
        self._searched = 0
        self._taken = 0
        self._end: int | None = None

    @property
    def was_stopped(self) -> bool:
        return self._end is not None

    def look_for_stop(self) -> bool:
        if self._stops:
            text = self._matcher.text
            self._end, self._searched = self._stops.find(text, self._searched), len(text)
            if self._end is None and self._matcher.is_complete:
                self._end = self._endings.find(text, len(text) - 1)
        return self.was_stopped

    def take(self, *, last: bool) -> str:
        """The text that has not been taken yet. Until the end, what may be the start of a stop string is held back."""
        text = self._matcher.text[: self._end]
        if not (last or self.was_stopped or self._matcher._has_ended):
            text = self._stops.settled(text)
        taken, self._taken = text[self._taken :], max(len(text), self._taken)
        return taken
