import enum
import itertools
import zlib

import numpy as np
import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation.ranking import Ranking

LETTERS = "ab "
VOCABULARY = lx.Vocabulary([b"a", b"b", b" ", None, None], end_tokens=[3, 4])


def logits_after(tokens):
    return np.random.default_rng(zlib.crc32(bytes(tokens))).normal(0, 2, len(VOCABULARY))


def next_logits(tokens, count):
    return np.array([logits_after(tokens[:length]) for length in range(len(tokens) - count + 1, len(tokens) + 1)])


def score(paths):
    return [next_logits(*path) for path in paths]


def probability(option, options):
    tokens = [LETTERS.index(letter) for letter in option]
    rows = np.exp(next_logits(tokens, len(tokens) + 1))
    rows /= rows.sum(axis=1, keepdims=True)
    going_on = {LETTERS.index(other[len(option)]) for other in options if other.startswith(option) and other != option}
    stopping = 1 - rows[-1, list(going_on)].sum() if option else rows[-1, 3:].sum()
    return rows[range(len(tokens)), tokens].prod() * stopping


@pytest.mark.parametrize("limit", [1, 2, 7, 1000, None])
@pytest.mark.parametrize("width", [1, 8])
def test_the_search_finds_what_brute_force_does(limit, width):
    options = ["".join(letters) for length in range(5) for letters in itertools.product(LETTERS, repeat=length)][::2]
    options += [LETTERS * 7, LETTERS * 7 + "a", LETTERS * 5 + "b"]
    expected = sorted(options, key=lambda option: probability(option, options), reverse=True)[:limit]
    ranked = Ranking(VOCABULARY, options, limit).search(score, width)
    assert ranked == [(option, pytest.approx(probability(option, options), rel=1e-4, abs=0)) for option in expected]
    assert sum(dict(ranked).values()) <= 1


def test_most_options_are_never_scored():
    calls = []
    options = ["".join(letters) for letters in itertools.product(LETTERS, repeat=8)]
    Ranking(VOCABULARY, options, 3).search(lambda paths: calls.extend(paths) or score(paths), 8)
    assert len(calls) < len(options) / 20


def test_most_options_are_never_tokenized():
    vocabulary, encoded = lx.Vocabulary(VOCABULARY.pieces, end_tokens=VOCABULARY.end_tokens), []
    vocabulary._encode = lambda text: encoded.append(text) or [LETTERS.find(letter) for letter in text.decode()]
    options = [" ".join(words) for words in itertools.product(["a", "b", "ab", "ba"], repeat=7)]
    ranking = Ranking(vocabulary, options, 1)
    ranking.check_room(10, 100)
    assert len(ranking.search(score)) == 1
    assert 0 < len(encoded) < len(options) / 10


def test_the_room_is_counted_in_tokens():
    ranking = Ranking(lx.Vocabulary([b"a", b"aa", None], end_tokens=[2]), ["a", "a" * 8], None)
    ranking.check_room(6, 10)
    with pytest.raises(lx.BudgetError, match="'aaaaaaaa' 4 more"):
        ranking.check_room(7, 10)


def test_duplicates_count_once_and_an_enum_gives_its_values():
    for options in (iter(["a", "b", "a"]), enum.Enum("Letter", {"first": "a", "second": "b"})):
        assert sorted(dict(Ranking(VOCABULARY, options, None).search(score))) == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "limit", "message"),
    [
        ([], 1, "no options"),
        ("abc", 1, "list of strings"),
        ([1], 1, "not a string"),
        (["z"], 1, "spell"),
        (["a"], 0, "limit"),
    ],
)
def test_bad_arguments(options, limit, message):
    with pytest.raises(ValueError, match=message):
        Ranking(VOCABULARY, options, limit)


def test_logits_that_are_not_numbers_are_an_error():
    with pytest.raises(lx.BackendError, match="not finite"):
        Ranking(VOCABULARY, ["a"], 1).search(lambda paths: [np.full((1, 5), np.nan)])
