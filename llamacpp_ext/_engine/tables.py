"""Token tables: one constraint compiled for one vocabulary, and the cache of the latest ones."""

from __future__ import annotations

import operator
import os
from pathlib import Path

from .._errors import BudgetError, ConstraintError
from .._files import write_atomically
from .._grammar.program import Program
from .._native_core import ffi, lib
from .matcher import Matcher
from .native_tables import NativeTables
from .status import check, take_bytes
from .vocabulary import Vocabulary

_KEPT_TABLES = 32
_KEPT_PROGRAM_BYTES = 4 << 20
_LARGEST_BUDGET = 2**62


class TokenTables:
    """Made by `Constraint.compile` or `TokenTables.load`. Threads may share them."""

    def __init__(self, native: NativeTables, vocabulary: Vocabulary) -> None:
        self._native = native
        self._vocabulary = vocabulary

    @property
    def min_tokens(self) -> int:
        """The smallest `max_tokens` that is accepted, the end token included: enough, not always minimal."""
        count = ffi.new("uint64_t *")
        check(self._native.call(lib.lx_tables_min_tokens, self._native.pointer, count))
        return int(count[0])

    def matcher(self, *, max_tokens: int | None = None) -> Matcher:
        """A matcher at the start of a text. With `max_tokens`, it ends within that many, the end token included."""
        budget = -1 if max_tokens is None else min(max(operator.index(max_tokens), 0), _LARGEST_BUDGET)
        made = ffi.new("lx_matcher **")
        status = self._native.call(lib.lx_matcher_new, self._native.pointer, budget, made)
        if status == lib.LX_OVER_BUDGET:
            raise BudgetError(
                f"max_tokens={max_tokens} is too small: this constraint needs {self.min_tokens} tokens, "
                "the end token included."
            )
        check(status)
        return Matcher(made[0], self._native, self._vocabulary, max_tokens)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the grammar and its precomputed token tables. The file appears whole or not at all."""
        if self._native.callbacks:
            raise ConstraintError("A dynamic constraint cannot be saved: its options come from a Python function.")
        content = ffi.new("lx_buffer *")
        check(lib.lx_tables_save(self._native.pointer, content))
        write_atomically(Path(path), take_bytes(content))

    @classmethod
    def load(cls, path: str | os.PathLike[str], vocabulary: Vocabulary) -> TokenTables:
        """Read saved tables. Raises ConstraintError if the file is damaged or was made for another vocabulary."""
        _check_vocabulary(vocabulary)
        content = Path(path).read_bytes()
        made = ffi.new("lx_tables **")
        check(lib.lx_tables_load(vocabulary._pointer, content, len(content), made), os.fspath(path))
        return cls(NativeTables(made[0]), vocabulary)

    @property
    def _is_dynamic(self) -> bool:
        return bool(self._native.callbacks)


def compile_tables(program: Program, vocabulary: Vocabulary) -> TokenTables:
    """The vocabulary keeps its latest tables, so that a repeated grammar is compiled once."""
    _check_vocabulary(vocabulary)
    kept = vocabulary._compiled
    with vocabulary._compiled_lock:
        native = kept.pop(program.data, None) if not program.callbacks else None
        if native is not None:
            kept[program.data] = native
            return TokenTables(native, vocabulary)
    made = ffi.new("lx_tables **")
    check(lib.lx_tables_new(vocabulary._pointer, program.data, len(program.data), made))
    native = NativeTables(made[0], program.callbacks)
    if program.callbacks:
        # Asks for the first options, which the vocabulary may be unable to spell.
        check(native.call(lib.lx_tables_min_tokens, native.pointer, ffi.new("uint64_t *")))
    else:
        with vocabulary._compiled_lock:
            kept[program.data] = native
            while len(kept) > _KEPT_TABLES or (len(kept) > 1 and sum(map(len, kept)) > _KEPT_PROGRAM_BYTES):
                del kept[next(iter(kept))]
    return TokenTables(native, vocabulary)


def _check_vocabulary(vocabulary: object) -> None:
    if not isinstance(vocabulary, Vocabulary):
        raise TypeError(
            f"Expected a Vocabulary, not {type(vocabulary).__name__}. Get one from lx.vocabulary(llm), "
            "a bridge's vocabulary(model, tokenizer) or Vocabulary.from_gguf(path)."
        )
