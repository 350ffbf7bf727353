"""Partial values of a composition, for a stream.

A text that no split can continue stays so as it grows. So the backtracking search for a split is kept between steps,
and goes on only when the current split fails. The whole stream then costs as much as one search of its final text.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from .parts import Composition, Split, pieces_of


class PartsReader:
    """Maps the text of one stream to the partial values of the parts that it has reached."""

    def __init__(self, composition: Composition[Any]) -> None:
        self._composition = composition
        self._reader_of = cache(lambda index: composition._parts[index]._partial_reader())
        self._text = ""
        self._restart()

    def __call__(self, text: str) -> tuple[Any, ...]:
        return tuple(self._reader_of(index)(piece) for index, piece in self.pieces(text))

    def pieces(self, text: str) -> Iterator[tuple[int, str]]:
        """The index of each part that `text` has reached, and its piece."""
        if not text.startswith(self._text):
            self._restart()
        self._text = text
        return pieces_of(text, self._viable_split())

    def _restart(self) -> None:
        self._splits: Iterator[Split] = self._composition._splits(lambda: self._text)
        self._split: Split = []
        self._is_viable: Callable[[str], bool] | None = None

    def _viable_split(self) -> Split:
        """The first split whose last piece can still be completed, or an empty one."""
        try:
            while self._is_viable is None or not self._is_viable(self._text[self._split[-1][1] :]):
                self._split = next(self._splits)
                self._is_viable = self._composition._scanner_of(self._split[-1][0]).prefix_checker()
        except Exception:  # No split is left, a limit is reached, or a `dynamic` callback has failed.
            self._splits, self._split, self._is_viable = iter(()), [], None
        return self._split
