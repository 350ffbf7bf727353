"""Owns the core's tables, and answers the questions that their `dynamic` parts ask.

The core never calls Python. It returns LX_NEEDS_OPTIONS instead, so a callback runs with no lock held and its
exceptions travel as usual.
"""

from collections.abc import Callable
from typing import Any

from .._grammar.program import NextOptions, ask_options, pack_strings
from .._native_core import ffi, lib
from .status import check, take_bytes


class NativeTables:
    def __init__(self, pointer: Any, callbacks: tuple[NextOptions, ...] = ()) -> None:
        self.pointer = ffi.gc(pointer, lib.lx_tables_free)
        self.callbacks = callbacks

    def call(self, function: Callable[..., int], *arguments: Any) -> int:
        """The status of `function`, repeated until it has all the options that it needs."""
        while (status := function(*arguments)) == lib.LX_NEEDS_OPTIONS:
            self._answer_questions()
        return status

    def _answer_questions(self) -> None:
        question, callback, text = ffi.new("int64_t *"), ffi.new("uint32_t *"), ffi.new("lx_buffer *")
        while True:
            check(lib.lx_tables_question(self.pointer, question, callback, text))
            if question[0] < 0:
                return
            options = ask_options(self.callbacks[callback[0]], take_bytes(text).decode())
            packed = pack_strings(options)
            check(lib.lx_tables_answer(self.pointer, question[0], packed, len(packed), len(options)))
