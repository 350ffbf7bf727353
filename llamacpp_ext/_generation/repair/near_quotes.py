"""Finds the passage of a source that a model meant by a string which does not stand in it."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from .translations import NUMBER_WORDS

# A run of digits with its separators, a run of letters, or one character of a script that puts no spaces between words.
_WORD = re.compile(
    r"\d+(?:[.,]\d+)*|[\u0e00-\u0eff\u3040-\u9fff]|(?:[^\W\d_\u0e00-\u0eff\u3040-\u9fff]|[\u0300-\u036f])+"
)
_DIGITS = {word: str(number) for number, word in enumerate(NUMBER_WORDS)}
_ONE_SLIP = 0.9
"""The likeness of two texts of ten letters that differ in one."""


class _Word(NamedTuple):
    folded: str
    start: int
    end: int


def near_quotes(source: str, wish: str) -> Iterator[str]:
    """Runs of whole words that differ from `wish` only in case, accents, spacing and punctuation, or in spelling a
    number as a word. Failing that, those that differ by a slip of the pen. Digits never differ."""
    wanted = "".join(word.folded for word in _words(wish))
    if not wanted:
        return
    likeness, digits = SequenceMatcher(None, b=wanted, autojunk=False), _numbers(_words(wish))
    slack, near = int(len(wanted) * (1 - _ONE_SLIP) + 0.5), []
    words = _source_words(source)
    for first, word in enumerate(words):
        if word.folded[:1] != wanted[0]:
            continue
        folded = ""
        for last in range(first, len(words)):
            folded += words[last].folded
            if len(folded) > len(wanted) + slack:
                break
            if len(folded) < len(wanted) - slack or _numbers(words[first : last + 1]) != digits:
                continue
            passage = source[word.start : words[last].end]
            if folded == wanted:
                yield passage
                continue
            likeness.set_seq1(folded)
            if likeness.quick_ratio() >= _ONE_SLIP and (ratio := likeness.ratio()) >= _ONE_SLIP:
                near.append((ratio, passage))
    yield from (passage for _, passage in sorted(near, key=lambda pair: -pair[0]))


def longest_quoted_part(source: str, wish: str) -> str | None:
    """For a quote that cannot be left out: the longest run of the wish's words that the source has."""
    words, wanted = _source_words(source), [word.folded for word in _words(wish)]
    start, _, size = SequenceMatcher(None, [word.folded for word in words], wanted, False).find_longest_match()
    return source[words[start].start : words[start + size - 1].end] if size else None


def _numbers(words: list[_Word]) -> list[str]:
    """A single number must be one in the source too, so 12 is not 1/2. A phone number may be grouped in any way."""
    numbers = [word.folded for word in words if word.folded[:1].isdigit()]
    return numbers if sum(map(len, numbers)) < 7 else ["".join(numbers)]


def _words(text: str) -> list[_Word]:
    return [_Word(_folded(word[0]), word.start(), word.end()) for word in _WORD.finditer(text)]


_source_words = lru_cache(maxsize=16)(_words)


def _folded(word: str) -> str:
    if word[0].isdigit():
        return re.sub(r",(?=\d{3}\b)", "", word).replace(",", ".")
    letters = word.lower() if word.isascii() else unicodedata.normalize("NFKD", word.casefold())
    return _DIGITS.get(letters) or re.sub("[\u0300-\u036f]", "", letters)
