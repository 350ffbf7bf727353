"""Anchors, lookarounds and word boundaries, all as assertions on the whole text before or after a position."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._automata.expression import ANY_CHARACTERS, Assertion
from .._grammar.nodes import EMPTY, Alternation, CharSet, Literal, Node, Repeat, Rule, Sequence
from .._grammar.ranges import Ranges, inverted
from .._work import cached
from . import unicode
from .dialects import MULTILINE, Bound, Mode

OPTIONAL_NEWLINE = Repeat(Literal("\n"), 0, 1)
START = Assertion("start", EMPTY, behind=True)
END = Assertion("end", EMPTY)
END_OF_LAST_LINE = Assertion("end", OPTIONAL_NEWLINE)

_NOT_EMPTY = Alternation(tuple(Assertion("inside", EMPTY, behind=behind, negated=True) for behind in (False, True)))


@dataclass(eq=False, slots=True)
class WordBoundary(Rule):
    r"""`\b`: on one side is a character of `word`, and on the other one of `other` or the edge of the text."""

    word: Ranges = ()
    other: Ranges = ()


def lookaround(body: Node, *, behind: bool = False, negated: bool = False) -> Assertion:
    parts = (ANY_CHARACTERS, body) if behind else (body, ANY_CHARACTERS)
    return Assertion("lookaround", Sequence(parts), behind=behind, negated=negated)


def looked_ahead(node: Node) -> tuple[Node, ...]:
    """The parts inside a positive lookahead. Any other node has none."""
    if type(node) is not Assertion or node.behind or node.negated or type(node.body) is not Sequence:
        return ()
    match node.body.parts:
        case (Sequence(parts), rest) if rest is ANY_CHARACTERS:
            return parts
    return ()


@cached
def anchor(spelling: str, mode: Mode) -> Node:
    if spelling in (r"\b", r"\B"):
        return _word_boundary(mode, negated=spelling == r"\B")
    at_start = spelling in ("^", r"\A")
    edge = START if at_start else END
    if spelling in "^$" and mode.flags & MULTILINE:
        return Alternation((edge, lookaround(CharSet(unicode.line_ends(mode.bound)), behind=at_start)))
    # Only Python lets $ match before a final newline.
    return END_OF_LAST_LINE if spelling == "$" and mode.bound is not Bound.LOWER else edge


def _word_boundary(mode: Mode, *, negated: bool) -> Node:
    word, maybe_word = CharSet(unicode.shorthand("w", mode)), CharSet(unicode.shorthand("w", mode.negated))
    after_word, after_other = lookaround(word, behind=True), lookaround(maybe_word, behind=True, negated=True)
    before_word, before_other = lookaround(word), lookaround(maybe_word, negated=True)
    if not negated:
        either = Alternation((Sequence((after_word, before_other)), Sequence((after_other, before_word))))
        return WordBoundary("boundary", either, word=word.ranges, other=inverted(maybe_word.ranges))
    # Before version 3.14, Python's \B does not match the empty text.
    matches_empty = mode.bound is Bound.UPPER or (mode.bound is Bound.EXACT and re.match(r"\B", ""))
    between_others = Sequence((after_other, before_other, EMPTY if matches_empty else _NOT_EMPTY))
    return Alternation((Sequence((after_word, before_word)), between_others))
