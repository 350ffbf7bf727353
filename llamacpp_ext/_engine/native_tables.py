"""Owns the core's tables, and answers the questions that their `dynamic` parts ask.

The core never calls Python. It returns LX_NEEDS_OPTIONS instead, so a callback runs with no lock held and its
exceptions travel as usual.
"""

from collections.abc import Callable, Iterator
from typing import Any

from .._grammar.program import NextOptions, ask_options, pack_strings
from .._native_core import ffi, lib
from .status import check, error_for, take_bytes


class NativeTables:
    def __init__(self, pointer: Any, callbacks: tuple[NextOptions, ...] = ()) -> None:
        self.pointer = ffi.gc(pointer, lib.lx_tables_free)
        self.callbacks = callbacks

    def call(self, function: Callable[..., int], *arguments: Any) -> int:
        """Calls `function` until no dynamic part lacks its options, and returns its status."""
        while (status := function(*arguments)) == lib.LX_NEEDS_OPTIONS:
            self._answer_questions()
        return status

    def _answer_questions(self) -> None:
        """Empties the queue first, so that if a callback fails, no stale question is left for a later call."""
        for question, callback, text in list(self._questions()):
            options = ask_options(self.callbacks[callback], text)
            packed = pack_strings(options)
            status = lib.lx_tables_answer(self.pointer, question, packed, len(packed), len(options))
            if status:
                raise error_for(status, f"next_options({text!r})")

    def _questions(self) -> Iterator[tuple[int, int, str]]:
        question, callback, text = ffi.new("int64_t *"), ffi.new("uint32_t *"), ffi.new("lx_buffer *")
        while True:
            check(lib.lx_tables_question(self.pointer, question, callback, text))
            if question[0] < 0:
                return
            yield question[0], callback[0], take_bytes(text).decode()
