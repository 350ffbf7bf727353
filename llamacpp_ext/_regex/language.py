"""From a pattern to its language over whole texts.

Anchors at the ends of a pattern are removed. For a search, `.*` is added at each end that has no anchor. Most patterns
then have no assertion left. Those are called *plain*, and their tree can serve as a grammar with no automaton built.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .._automata import MAX_STATES
from .._automata.counted import Counted
from .._automata.expression import ANY_CHARACTERS, has_assertions
from .._errors import ConstraintError, LimitError
from .._grammar.constructors import alternation, gather_literals, sequence
from .._grammar.nodes import EMPTY, Alternation, Literals, Node, Repeat, Sequence
from .._work import spend
from .assertions import END, END_OF_LAST_LINE, OPTIONAL_NEWLINE, START, looked_ahead
from .boundaries import without_idle_boundaries
from .dialects import IGNORE_CASE, VERBOSE, Fault, Mode
from .lengths import counted_language
from .parser import parse

_MAX_ANALYSED_DEPTH = 12
_STEPS_PER_PATTERN = 10
_MAX_TRIMMED_PARTS = 1_000

_ENCLOSED = re.compile(r"(\^?)\((?:\?:)?(.*)\)(\$?)", re.DOTALL)
_NOT_LITERAL = re.compile(r"[\^$.?*+()\[{](?<!\\.)")
_SPECIAL_ESCAPE = re.compile(r"\\(?:[A-Za-z0-9]|\Z)")


class Language(NamedTuple):
    tree: Node
    is_plain: bool
    has_empty_class: bool = False

    def counted(self, max_states: int = MAX_STATES) -> Counted:
        return counted_language(self.tree, max_states)


def language_of(pattern: str, mode: Mode, *, search: bool) -> Language:
    """The texts that match as a whole, or with `search` anywhere. Raises Fault or LimitError."""
    spend(_STEPS_PER_PATTERN + len(pattern) // 48)
    if "|" in pattern and not mode.flags & (IGNORE_CASE | VERBOSE):
        literals = _literal_options(pattern, mode, search)
        if literals is not None:
            return Language(literals, is_plain=True)
    tree, may_assert, has_empty_class = parse(pattern, mode)
    anchoring = _Anchoring(search)
    tree = anchoring.rewrite_end(anchoring.rewrite_end(tree, at_start=True), at_start=False)
    if r"\b" in pattern:
        tree = without_idle_boundaries(tree)
    return Language(tree, not (may_assert and has_assertions(tree)), has_empty_class)


@contextmanager
def blaming(pattern: str) -> Iterator[None]:
    """Names the pattern in the errors that arise from it."""
    try:
        yield
    except Fault as fault:
        raise ConstraintError(f"{described(pattern)}, position {fault.offset}: {fault.reason}.") from None
    except LimitError as error:
        raise LimitError(f"{described(pattern)}: {error}") from None


def described(pattern: str) -> str:
    return f"regex {pattern[:80]!r}{'...' if len(pattern) > 80 else ''}"


def _literal_options(pattern: str, mode: Mode, search: bool) -> Literals | None:
    """The options of `a|b|c` or `^(a|b|c)$`, found with a few passes of string methods however many there are."""
    enclosed = _ENCLOSED.fullmatch(pattern)
    if search and not (enclosed and enclosed[1] and enclosed[3] and mode.bound < 0):
        return None
    body = enclosed[2] if enclosed else pattern
    if not is_text(body):
        return None
    # The body has no lone surrogates, so two of them can be placeholders: for an escaped backslash and for a bar.
    body = body.replace("\\\\", "\ud800")
    if _NOT_LITERAL.search(body) or _SPECIAL_ESCAPE.search(body):
        return None
    body = body.replace("|", "\ud801").replace("\\\ud801", "|").replace("\\", "").replace("\ud800", "\\")
    return Literals(tuple(body.split("\ud801")))


def is_text(text: str) -> bool:
    """Whether it has no lone surrogate."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


class _Anchoring:
    """Rewrites one end of a tree to match whole texts: drops its anchor, or for a search adds `.*` if none."""

    def __init__(self, search: bool) -> None:
        self.search = search
        self.removed = 0

    def rewrite_end(self, node: Node, *, at_start: bool, depth: int = 0) -> Node:
        parts = list(node.parts) if type(node) is Sequence else [node]
        end = 0 if at_start else -1
        while self.search and parts and _is_optional(parts[end]) and len(parts) < _MAX_TRIMMED_PARTS:
            del parts[end]
        if parts:
            parts[end] = self._rewrite_part(parts[end], at_start, depth)
        return sequence(*parts) if parts or not self.search else ANY_CHARACTERS

    def _rewrite_part(self, node: Node, at_start: bool, depth: int) -> Node:
        if node in ((START,) if at_start else (END, END_OF_LAST_LINE)):
            self.removed += 1
            return OPTIONAL_NEWLINE if self.search and node is END_OF_LAST_LINE else EMPTY
        if type(node) is Alternation and node.options and depth < _MAX_ANALYSED_DEPTH:
            removed = self.removed
            options = [self.rewrite_end(option, at_start=at_start, depth=depth + 1) for option in node.options]
            if self.removed > removed:
                return alternation(*gather_literals(options))
        if not self.search or (at_start and looked_ahead(node)[:1] == (START,)):
            return node
        if type(node) is Repeat:
            # The `.*` beside it matches any iterations above the minimum.
            node = Repeat(node.body, node.min, node.min)
        return Sequence((ANY_CHARACTERS, node) if at_start else (node, ANY_CHARACTERS))


def _is_optional(node: Node) -> bool:
    return type(node) is Repeat and node.min == 0
