"""Writes a set of texts as a trie, so that llama.cpp follows one branch for each next character, not one per text.

In sorted order, the texts below a branch point are neighbours. So one pass, with a stack of the branch points on the
way to the latest text, builds the trie. Equal subtrees become one node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from os.path import commonprefix

from ..builder import Builder
from ..nodes import Node


def trie(builder: Builder, options: Iterable[str], spell: Callable[[str], Node]) -> Node:
    branches: list[tuple[int, list[Node]]] = [(0, [])]
    previous = ""

    def close_down_to(depth: int) -> None:
        while branches[-1][0] > depth:
            end, suffixes = branches.pop()
            if branches[-1][0] < depth:
                branches.append((depth, []))
            start, siblings = branches[-1]
            siblings.append(builder.sequence(spell(previous[start:end]), builder.alternation(*suffixes)))

    for text in sorted(set(options)):
        close_down_to(len(commonprefix((previous, text))))  # noqa: RUF071 (these are not paths)
        if text:
            branches.append((len(text), []))
        branches[-1][1].append(builder.sequence())
        previous = text
    close_down_to(0)
    return builder.alternation(*branches[0][1])
