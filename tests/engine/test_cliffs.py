"""Texts that can be split in very many ways: exact masks, and steps of bounded work."""

import random
import re

import pytest
import regex

import llamacpp_ext as lx
from llamacpp_ext._grammar import nodes
from llamacpp_ext._native_core import lib
from scripts import hunt_slow_steps
from tests.support.data import real_vocabulary
from tests.support.grammars import Raw
from tests.support.masks import allowed, byte_vocabulary
from tests.support.reference import Reference

ORDINARY = [r"(.{1,80}\n?){1,10}", r"([^.]{1,200}\.?\s?){1,8}", r"(\S+\s*){1,200}", r"(\w+\s?){1,50}"]


def wordy_vocabulary(rng):
    """Enough words that following each exit of a lexeme would be too much, and the core reads tokens one by one."""
    words = {"".join(rng.choices("aab .", k=rng.randint(2, 7))).encode() for _ in range(300)}
    return byte_vocabulary(*sorted(words))


def counted(rng, body):
    low = rng.choice([0, 1, 1, 2])
    return nodes.Repeat(body, low, rng.choice([None, low + 1, low + 2, low + 4]))


def nested_counts(rng, depth):
    letters = nodes.CharSet(rng.choice([((97, 98),), ((97, 97),), ((32, 32), (97, 98))]))
    options = tuple(nested_counts(rng, depth - 1) for _ in range(rng.randint(1, 2))) if depth else ()
    separator = nodes.Repeat(nodes.Literal(rng.choice(" .b")), rng.random() < 0.2, 1)
    return nodes.Sequence((counted(rng, nodes.Alternation(options) if depth else letters), separator))


@pytest.mark.parametrize("seed", range(24))
def test_masks_of_nested_counts_equal_a_check_of_every_token(seed):
    rng = random.Random(seed)
    vocabulary, root = wordy_vocabulary(rng), nested_counts(rng, rng.choice([1, 1, 2]))
    tables, reference = Raw(root).compile(vocabulary), Reference(root)
    matcher, state = tables.matcher(), reference.start
    for _ in range(5):
        tokens = allowed(matcher, vocabulary).tolist()
        assert tokens == reference.allowed(state, vocabulary), matcher.text
        token = rng.choice(tokens)
        if token in vocabulary.end_tokens or len(reference.states[state]) > 100:
            break
        matcher.advance(token)
        state = reference.read(state, vocabulary.pieces[token])
    hurried = tables.matcher(max_tokens=tables.min_tokens + 2)
    while not hurried._has_ended:
        hurried.advance(rng.choice(allowed(hurried, vocabulary).tolist()))
    assert reference.accepts(reference.read(reference.start, hurried._bytes))


@pytest.mark.parametrize("pattern", [r"(.{1,4}\.?){1,3}", r"([^.]{2,5}\.? ?){2,3}", r"(\S+ *){1,3}", r"(\w{1,3} ?){4}"])
def test_masks_of_counted_patterns_equal_partial_matches_of_the_regex_module(pattern):
    rng = random.Random(pattern)
    vocabulary, compiled = wordy_vocabulary(rng), regex.compile(pattern)
    words = {
        token: piece.decode() for token, piece in enumerate(vocabulary.pieces) if re.match(b"[ab .]", piece or b"")
    }
    for _ in range(5):
        matcher = lx.regex(pattern).compile(vocabulary).matcher()
        while len(text := matcher.text) < 16:
            expected = [token for token, word in words.items() if compiled.fullmatch(text + word, partial=True)]
            assert [token for token in allowed(matcher, vocabulary) if token in words] == expected, text
            assert matcher.is_complete == bool(compiled.fullmatch(text))
            if not expected:
                break
            matcher.advance(rng.choice(expected))


@pytest.mark.parametrize("budgeted", [False, True])
@pytest.mark.parametrize("pattern", ORDINARY)
def test_ordinary_patterns_take_little_work_a_step(pattern, budgeted):
    tables = lx.regex(pattern).compile(real_vocabulary("llama-bpe"))
    work, _ = hunt_slow_steps.walk(tables, random.Random(0), 60, budgeted=budgeted)
    assert work < 500_000


def test_the_work_of_a_step_does_not_grow_with_the_text():
    vocabulary = wordy_vocabulary(random.Random(0))
    tables = lx.regex(r"([ab]{1,200} ?){1,200}").compile(vocabulary)
    matcher, works = tables.matcher(), []
    for _ in range(1000):
        allowed(matcher, vocabulary)
        works.append(lib.lx_tables_latest_work(tables._native.pointer))
        matcher.advance(ord("a"))
    assert max(works[500:]) <= 2 * max(works[:500])


def test_a_list_written_as_two_lists_is_a_loop():
    doubled, looped = (
        lx.gbnf(f'root ::= {rule}\nitem ::= [a-z]{{1,9}} " "?') for rule in ("root root | item", "item+")
    )
    vocabulary, works = wordy_vocabulary(random.Random(0)), []
    for constraint in (doubled, looped):
        tables = constraint.compile(vocabulary)
        works.append(hunt_slow_steps.walk(tables, random.Random(0), 40, budgeted=False)[0])
        assert constraint.matches("a" * 40 + " b") and not constraint.matches("a  b")
    assert works[0] <= 2 * works[1] + 1000
