"""A Lark grammar as a constraint."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError
from .._files import read_text
from .._grammar.nodes import Node


def lark(text_or_path: str | os.PathLike[str], *, start: str = "start") -> Constraint[str]:
    """The texts of the rule `start` in a Lark grammar, given as text or as the Path of a file.

    A str is always the grammar itself, and can import only lark's own libraries, so it never reads a file.
    """
    if not isinstance(start, str):
        raise ConstraintError(f"lark: start must be the name of a rule, got {start!r:.80}.")
    if isinstance(text_or_path, os.PathLike):
        return _Grammar(read_text(text_or_path), os.fspath(text_or_path), start, {}, reads_files=True)
    if not isinstance(text_or_path, str):
        raise ConstraintError(f"lark: expected a grammar's text or a Path, got {text_or_path!r:.80}.")
    if text_or_path.lower().endswith(".lark") and "\n" not in text_or_path and ": " not in text_or_path:
        raise ConstraintError(f"lark: a str is the grammar's text. To read a file, pass Path({text_or_path!r:.200}).")
    return _from_text(text_or_path, start)


@restores("lark")
class _Grammar(Constraint[str]):
    """`files` has the text of each imported file, so that a pickle needs none of them. `reads_files` fills it."""

    def __init__(self, text: str, source: str, start: str, files: dict[str, str], *, reads_files: bool = False) -> None:
        self._arguments = text, source, start, files
        super().__init__(_root(text, source, start, files, reads_files))

    def describe(self) -> str:
        text, _, start, _ = self._arguments
        return f"Text that this Lark grammar derives from {start}:\n{text.strip()}"

    def _value(self, text: str) -> str:
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("lark", *self._arguments)


@lru_cache(maxsize=16)
def _from_text(text: str, start: str) -> _Grammar:
    """A server is sent the same grammar with every request."""
    return _Grammar(text, "Lark", start, {})


def _root(text: str, source: str, start: str, files: dict[str, str], reads_files: bool) -> Node:
    from .compiler import compile_grammar  # Imported on first use, to keep `import llamacpp_ext` quick.
    from .loading import Importer

    return compile_grammar(text, source, start, Importer(files, reads_files))
