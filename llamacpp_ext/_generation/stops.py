"""Stop strings. Under a constraint, one ends the text only where what precedes it satisfies the constraint."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from .._compose.tags import before_partial
from .._constraint import Constraint


class Stops:
    def __init__(self, stops: Iterable[str], constraint: Constraint[Any] | None) -> None:
        self._stops = [stop for stop in stops if stop]
        self._constraint = constraint

    def __bool__(self) -> bool:
        return bool(self._stops)

    def find(self, text: str, searched: int = 0) -> int | None:
        """Where the text ends, if it does. Its first `searched` characters are known to hold no whole stop."""
        places, constraint = sorted(self._places(text, searched)), self._constraint
        return next((place for place in places if constraint is None or constraint._can_read(text[:place])), None)

    def settled(self, text: str) -> str:
        """What a stream may show: the text, less an ending that may turn out to be the start of a stop string."""
        return before_partial(text, *self._stops)

    def _places(self, text: str, searched: int) -> Iterator[int]:
        for stop in self._stops:
            place = max(searched - len(stop), -1)
            while (place := text.find(stop, place + 1)) >= 0:
                yield place
