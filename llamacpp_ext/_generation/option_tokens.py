"""Tokenizes a list of options word by word, and only as far as a search asks.

Where no token of the vocabulary can span the gap between two words, the tokens before the gap do not depend on what
follows it. So options that begin with the same words are tokenized as one, and the rest of them can wait.
"""

from __future__ import annotations

import re
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .._engine.forced import tokenize_forced
from .._engine.vocabulary import Vocabulary
from .._errors import ConstraintError

_word_ends: weakref.WeakKeyDictionary[Vocabulary, re.Pattern[bytes]] = weakref.WeakKeyDictionary()


class Group(NamedTuple):
    """Distinct options that all begin with `tokens`, which spell `size` bytes. A lone option is tokenized whole."""

    tokens: list[int]
    size: int
    options: list[bytes]


def tokenize_option(vocabulary: Vocabulary, option: bytes) -> Group:
    return _extended(vocabulary, Group([], 0, []), len(option), [option])


def tokenize_past(vocabulary: Vocabulary, groups: list[Group], depth: int) -> list[Group]:
    """The same options, in groups that each have more than `depth` tokens or are one option of just that many."""
    known: list[Group] = []
    for group in groups:
        known += [group] if len(group.tokens) > depth else _by_next_word(vocabulary, group)
    return known


def _by_next_word(vocabulary: Vocabulary, group: Group) -> Iterator[Group]:
    find_end = _word_end(vocabulary).search
    by_word: defaultdict[bytes, list[bytes]] = defaultdict(list)
    for option in group.options:
        end = find_end(option, group.size)
        by_word[option[: end.start() + 1] if end else option].append(option)
    for beginning, options in by_word.items():
        yield _extended(vocabulary, group, len(beginning if len(options) > 1 else options[0]), options)


def _extended(vocabulary: Vocabulary, group: Group, size: int, options: list[bytes]) -> Group:
    more = []
    if size > group.size and not (more := tokenize_forced(vocabulary, group.tokens, options[0][group.size : size])):
        raise ConstraintError(f"rank: this model's tokens cannot spell the option {options[0].decode()!r:.80}.")
    return Group(group.tokens + more, size, options)


def _word_end(vocabulary: Vocabulary) -> re.Pattern[bytes]:
    """Matches a word's last byte and the space after it, unless some token holds that pair."""
    if vocabulary not in _word_ends:
        spanned = {
            pair[0] for piece in vocabulary._spellings if b" " in piece[1:] for pair in re.findall(rb"\S ", piece)
        }
        _word_ends[vocabulary] = re.compile(rb"[^\s%s] " % re.escape(bytes(spanned)))
    return _word_ends[vocabulary]
