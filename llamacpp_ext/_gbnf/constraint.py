"""A grammar in GBNF as a constraint. The passes of the import are listed here, in order."""

from __future__ import annotations

import os
from typing import Any

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError
from .._files import read_text
from .._grammar.builder import Builder
from .._grammar.nodes import IMPOSSIBLE
from .._grammar.passes.emptiness import Emptiness, prune
from .._grammar.passes.left_corners import remove_left_recursion
from .._grammar.passes.tail_calls import loop_tail_calls
from .fusion import fuse
from .parser import parse


def gbnf(text: str | os.PathLike[str]) -> Constraint[str]:
    """The texts of the rule `root` in a llama.cpp grammar, given as text or as the Path of a file.

    The grammar may be left-recursive or ambiguous. Errors give the line and the column.
    """
    if isinstance(text, os.PathLike):
        return _Grammar(read_text(text), os.fspath(text))
    if not isinstance(text, str):
        raise ConstraintError(f"gbnf: expected a grammar's text or a Path, got {text!r:.80}.")
    return _Grammar(text, "GBNF")


@restores("gbnf")
class _Grammar(Constraint[str]):
    def __init__(self, text: str, source: str) -> None:
        self._arguments = text, source
        builder = Builder()
        root = prune(parse(text, builder, source), builder)
        if root is IMPOSSIBLE:
            raise ConstraintError(
                f"{source}: no text matches root. Check that each recursive rule has an alternative that ends."
            )
        remove_left_recursion(root, Emptiness(builder))
        loop_tail_calls(root, builder)
        super().__init__(fuse(root, builder))

    def describe(self) -> str:
        return f"Text that this grammar derives from root:\n{self._arguments[0].strip()}"

    def _value(self, text: str) -> str:
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("gbnf", *self._arguments)
