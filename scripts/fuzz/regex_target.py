"""Fuzz target for the regex parser and the automaton algebra in C.

The input is read twice. As a pattern, it must be refused with an lx.Error or agree with `re`. As words, it goes to each
C function unchecked, which must refuse it or give a canonical automaton.
"""

from __future__ import annotations

import random
import re
import signal
import warnings
from array import array
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

import llamacpp_ext as lx
from llamacpp_ext import _automata
from llamacpp_ext._automata import algebra
from llamacpp_ext._automata.algebra import encode
from llamacpp_ext._grammar.automaton import Automaton
from llamacpp_ext._native_automata import lib
from llamacpp_ext._regex.characters import POSIX_CLASS
from llamacpp_ext._regex.dialects import Bound, Dialect, Mode
from llamacpp_ext._regex.parser import parse
from llamacpp_ext._schema.sets.strings import StringSet

_PATTERNS = [
    r"(north|south) (east|west) gate",
    r"^[a-z][a-z0-9_-]{0,30}$",
    r"(?i)stra\xdfe|\u212a+?",
    r"(?!^[-+.]*$)[+-]?0*\d*\.?\d*",
    r"(?<![a-c])\b\w{2,3}(?<=b|c)\B.*",
    r"(?ms)^a.$\n^b\Z",
    r"(?x) a [ ]{,2} \# # comment",
    r"[^\W\d_]++\s*(?P<name>[]\-^]|\N{DIGIT ONE}|\101)",
    r"[[:alpha:]&&[^b]]|\p{Greek}|\ud83d\ude00",
    r"(x*y?)*z(a{1,3}b?){2,5}",
    r"(a|b1?)?(?P<n>[ab]?)\1+(?!\2)(?P=n)\b",
    r"a\|b|c\\|\(d\)",
]
_MAX_STATES = 2_000


def _as_input(words: bytes) -> bytes:
    """Each word as one byte, so that mutations make words that are nearly right."""
    return bytes(min(word, 255) for word in array("I", words))


_TREES = [parse(pattern, Mode(Dialect.PYTHON, Bound.LOWER)).tree for pattern in (_PATTERNS[3], _PATTERNS[9])]
SEEDS = [
    *(pattern.encode() for pattern in _PATTERNS),
    *(_as_input(encode(tree)) for tree in _TREES),
    *(_as_input(_automata.determinize(tree).data) for tree in _TREES),
]


def run_one(data: bytes) -> None:
    _check_words(array("I", (0xFFFFFFFF if byte == 255 else byte for byte in data)).tobytes())
    _check_words(data)
    with suppress(lx.Error):
        _check_pattern(data.decode(errors="replace"), random.Random(data))


def _check_words(words: bytes) -> None:
    with suppress(lx.LimitError, ValueError):
        _check_canonical(algebra._build(_MAX_STATES, lib.lx_automaton_determinize, words, len(words)))
    with suppress(lx.LimitError, ValueError):
        _automata.accepts(Automaton(words), "0.5")
        algebra.measure(Automaton(words))
        _check_canonical(_automata.union(Automaton(words), _automata.NO_TEXT))


def _check_canonical(automaton: Automaton) -> None:
    outside = _automata.complement(automaton)
    assert _automata.minimize(automaton) == automaton == _automata.complement(outside)
    assert _automata.intersect(automaton, outside) == _automata.NO_TEXT


def _check_pattern(pattern: str, rng: random.Random) -> None:
    letters = [*pattern, *"ab1 \n\xe9"]
    texts = ["".join(rng.choices(letters, k=rng.randrange(6))) for _ in range(30)]
    try:
        assert not POSIX_CLASS.search(pattern), "`re` has no POSIX classes"
        with warnings.catch_warnings(), _time_limit():
            warnings.simplefilter("ignore")
            compiled = re.compile(pattern)
            answers = [(text, bool(compiled.fullmatch(text)), bool(compiled.search(text))) for text in texts]
    except Exception:  # `re` has many ways to refuse a pattern, and then there is nothing to compare with.
        answers = []
    with suppress(lx.Error):
        constraint = lx.regex(pattern)
        for text, matches, _ in answers:
            assert constraint.matches(text) == matches, (pattern, text)
    inside = StringSet.pattern(pattern)
    (outside,) = inside.complement()
    inside.lower()
    for text, _, is_found in answers:
        assert text not in (outside if is_found else inside), (pattern, text)


@contextmanager
def _time_limit() -> Iterator[None]:
    """`re` backtracks, so some patterns would never end."""

    def give_up(number: int, frame: FrameType | None) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
