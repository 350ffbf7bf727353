"""`regex`: a constraint whose texts match a pattern as a whole."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from .._constraint import Constraint
from .._errors import ConstraintError, LimitError
from .._grammar.builder import Builder
from .._grammar.emptiness import prune
from .._grammar.nodes import IMPOSSIBLE, Literal, Literals, Node, Spelling
from .dialects import Bound, Dialect, Mode
from .language import Language, blaming, described, language_of

_MAX_PLAIN_STATES = 2_000
"""Past this a plain pattern is better left to the core, which determinises only what the text reaches."""
_LONGEST_DETERMINISED = 10_000


def regex(pattern: str | re.Pattern[str]) -> Constraint[str]:
    """The texts for which `re.fullmatch(pattern, text)` holds. A compiled pattern keeps its flags.

    Backreferences, conditional groups and atomic groups are refused.
    """
    source, flags = (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
    if not isinstance(source, str):
        raise ConstraintError(f"regex: expected a str or a pattern compiled from one, got {pattern!r:.80}.")
    return _Regex(source, flags)


class _Regex(Constraint[str]):
    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = pattern, flags
        super().__init__(
            _cached_root(pattern, flags) if len(pattern) <= _LONGEST_DETERMINISED else _root(pattern, flags)
        )

    def _value(self, text: str) -> str:
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return _Regex, self._arguments


def _root(pattern: str, flags: int) -> Node:
    with blaming(pattern):
        language = language_of(pattern, Mode(Dialect.PYTHON, Bound.EXACT, flags), search=False)
        root = _plain_root(language, len(pattern)) if language.is_plain else language.counted().lexeme(Spelling.TEXT)
    if root is None:
        raise ConstraintError(f"{described(pattern)}: no text matches it, so nothing could be generated.")
    return root


_cached_root = lru_cache(maxsize=256)(_root)


def _plain_root(language: Language, size: int) -> Node | None:
    tree = language.tree
    if not isinstance(tree, Literal | Literals) and size <= _LONGEST_DETERMINISED:
        try:
            return language.counted(_MAX_PLAIN_STATES).lexeme(Spelling.TEXT, tree, _MAX_PLAIN_STATES)
        except LimitError:
            pass
    return None if language.has_empty_class and prune(tree, Builder()) is IMPOSSIBLE else tree
