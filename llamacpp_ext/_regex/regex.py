"""`regex`: a constraint whose texts match a pattern as a whole."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .._constraint import Constraint, pickled_as, restores
from .._errors import ConstraintError, LimitError
from .._grammar.builder import Builder
from .._grammar.nodes import (
    IMPOSSIBLE,
    Alternation,
    CharSet,
    Literal,
    Literals,
    Node,
    Repeat,
    Sequence,
    Spelling,
    children,
)
from .._grammar.passes.emptiness import prune
from .dialects import Bound, Dialect, Mode
from .language import Language, blaming, described, language_of
from .lengths import unrolled_size

_SMALL_STATES = 100
_SMALL_EDGES = 1_000
_EDGE_BYTES = 12
_MOST_COPIES_IN_A_REPEAT = 4
_MAX_SPLITS = 3
_LONGEST_DETERMINISED = 10_000


def regex(pattern: str | re.Pattern[str]) -> Constraint[str]:
    """The texts for which `re.fullmatch(pattern, text)` holds. A compiled pattern keeps its flags.

    Conditional groups, atomic groups and backreferences to a group with many values are refused.
    """
    source, flags = (pattern.pattern, pattern.flags) if isinstance(pattern, re.Pattern) else (pattern, 0)
    if not isinstance(source, str):
        raise ConstraintError(f"regex: expected a str or a pattern compiled from one, got {pattern!r:.80}.")
    return _Regex(source, flags)


@restores("regex")
class _Regex(Constraint[str]):
    def __init__(self, pattern: str, flags: int) -> None:
        self._arguments = pattern, flags
        super().__init__(
            _cached_root(pattern, flags) if len(pattern) <= _LONGEST_DETERMINISED else _root(pattern, flags)
        )

    def describe(self) -> str:
        pattern, flags = self._arguments
        return f"Text that matches this regular expression{', in any case' * bool(flags & re.I)}: {pattern}"

    def _value(self, text: str) -> str:
        return text

    def __reduce__(self) -> tuple[Any, ...]:
        return pickled_as("regex", *self._arguments)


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
    if language.has_empty_class and prune(tree, Builder()) is IMPOSSIBLE:
        return None
    return _in_lexemes(tree, _MAX_SPLITS) if size <= _LONGEST_DETERMINISED else tree


def _in_lexemes(node: Node, splits: int, most_copies: int = _SMALL_STATES) -> Node:
    """One lexeme if its automaton is small, and otherwise the same done to each part.

    Each state and edge of a lexeme costs compile time. Outside lexemes the core keeps repeats in counters and
    determinises lazily, so no pattern is too large for it. Inside a repeat, only small counts are unrolled: the core
    can see that one count covers another, but not that one state does.
    """
    if isinstance(node, Literal | Literals | CharSet):
        return node
    is_run = type(node) is Repeat and type(node.body) is CharSet
    copies, edges = unrolled_size(node)
    if is_run or (copies <= most_copies and edges <= _SMALL_EDGES):
        with suppress(LimitError):
            lexeme = Language(node, is_plain=True).counted(_SMALL_STATES).lexeme(Spelling.TEXT, node, _SMALL_STATES)
            if lexeme is not None and (is_run or len(lexeme.automaton.data) <= _EDGE_BYTES * _SMALL_EDGES):
                return lexeme
    if not splits:
        return node
    if type(node) is Repeat:
        inside = most_copies if node.max == 1 else _MOST_COPIES_IN_A_REPEAT
        return Repeat(_in_lexemes(node.body, splits - 1, inside), node.min, node.max)
    parts = tuple(_in_lexemes(part, splits - 1, most_copies) for part in children(node))
    return Sequence(parts) if type(node) is Sequence else Alternation(parts)
