"""Delimiters, each of which may be a control token, plain text or a run of both, and the free text between them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from .._automata import complement, determinize
from .._automata.expression import ANY_CHARACTERS
from .._grammar import nodes
from .._grammar.automaton import Automaton
from .._grammar.constructors import sequence

TAG = re.compile(
    r"""<\|[^<>\s]*\|>|<+[^<>\s="']+>+|\[/?[A-Z][A-Z0-9_ ]*\]|\[/?[A-Za-z]\w*\]"""
    r"|[⟦⟪⟨《【«‹◁][^\s⟧⟫⟩》】»›▷]+[⟧⟫⟩》】»›▷]"
)
"""How control tokens are spelled."""


def gap(longest: int) -> nodes.Node:
    """Whitespace where models differ. An unbounded gap might never end."""
    return nodes.Repeat(nodes.CharSet(((0x09, 0x0A), (0x0D, 0x0D), (0x20, 0x20))), 0, longest)


def delimiter(text: str, special: Iterable[str] | None = None) -> nodes.Node:
    """`text`, with each of the spellings `special` as that control token. Without them, each tag may be one."""
    pieces = split_at_tokens(text, (TAG.findall(text) or [text]) if special is None else special)
    return sequence(
        *(nodes.Token(each, or_text=True) if is_token else nodes.Literal(each) for each, is_token in pieces)
    )


def split_at_tokens(text: str, special: Iterable[str]) -> list[tuple[str, bool]]:
    """The pieces of `text`, and whether each is one of `special`."""
    present = sorted({spelling for spelling in special if spelling and spelling in text}, key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, present))})", text) if present else [text]
    return [(piece, at % 2 == 1) for at, piece in enumerate(pieces) if piece]


@lru_cache(64)
def text_before(tag: str) -> Automaton:
    """The texts for which `text + tag` contains `tag` only at its end.

    If the tag is `##` they cannot end in `#`, since `###` has the tag at its first character.
    """
    overlaps = tuple(tag[:size] for size in range(1, len(tag)) if tag.startswith(tag[size:]))
    holds_tag = nodes.Sequence((nodes.Literal(tag), ANY_CHARACTERS))
    too_early = nodes.Alternation((holds_tag, *map(nodes.Literal, overlaps)))
    return complement(determinize(nodes.Sequence((ANY_CHARACTERS, too_early))))


def before_partial(text: str, *ends: str) -> str:
    """`text`, less an ending that may turn out to be the beginning of one of `ends`."""
    sizes = (size for end in ends for size in range(1, len(end)) if text.endswith(end[:size]))
    return text[: len(text) - max(sizes, default=0)]
