"""Random grammars, against the reference: masks, advance, the budget, rollback and a cache that keeps emptying."""

import random

import pytest

import llamacpp_ext as lx
from llamacpp_ext._native_core import lib
from tests.support.grammars import Raw, crossing_vocabulary, random_grammar
from tests.support.masks import allowed
from tests.support.reference import Reference

SEEDS = range(12)
GRAMMARS_A_SEED = 12


def pick(rng, tokens, vocabulary):
    """Mostly a token of the grammar's own few characters, which single bytes would otherwise swamp."""
    likely = [token for token in tokens if token >= 230 or vocabulary.pieces[token] in (b"a", b"b", b",", b'"')]
    return int(rng.choice(likely if likely and rng.random() < 0.9 else tokens))


def assert_advance_agrees(matcher, tokens, vocabulary, rng):
    for token in rng.sample(range(len(vocabulary)), 25) + rng.sample(tokens, min(len(tokens), 10)):
        if token in tokens:
            matcher.advance(token)
            matcher.rollback(1)
        else:
            with pytest.raises(lx.TokenError):
                matcher.advance(token)


@pytest.mark.parametrize("seed", SEEDS)
def test_masks_equal_a_check_of_every_token(seed):
    rng = random.Random(seed)
    vocabulary = crossing_vocabulary(rng)
    for _ in range(GRAMMARS_A_SEED):
        root = random_grammar(rng)
        constraint, reference = Raw(root), Reference(root)
        matcher, state = constraint.compile(vocabulary).matcher(), reference.start
        for _ in range(8):
            tokens = allowed(matcher, vocabulary).tolist()
            assert tokens == reference.allowed(state, vocabulary)
            assert matcher.is_complete == reference.accepts(state)
            assert_advance_agrees(matcher, tokens, vocabulary, rng)
            if matcher.text.encode() == matcher._bytes:
                assert constraint.matches(matcher.text) == matcher.is_complete
            token = pick(rng, tokens, vocabulary)
            if token in vocabulary.end_tokens or len(reference.states[state]) > 200:
                break
            matcher.advance(token)
            state = reference.read(state, vocabulary.pieces[token])


@pytest.mark.parametrize("missing", [b"", b"\xc3\xa9\xf0", b"b\\"])
@pytest.mark.parametrize("seed", SEEDS)
def test_every_walk_ends_within_its_budget(seed, missing):
    rng = random.Random(seed)
    vocabulary = crossing_vocabulary(rng, missing)
    for _ in range(GRAMMARS_A_SEED):
        constraint = Raw(random_grammar(rng))
        try:
            tables = constraint.compile(vocabulary)
        except lx.ConstraintError:
            assert missing
            continue
        with pytest.raises(lx.BudgetError):
            tables.matcher(max_tokens=tables.min_tokens - 1)
        for spare in (0, 1, 2, 7):
            matcher, free = tables.matcher(max_tokens=tables.min_tokens + spare), tables.matcher()
            for _ in range(tables.min_tokens + spare):
                tokens = allowed(matcher, vocabulary).tolist()
                assert tokens and set(tokens) <= set(allowed(free, vocabulary).tolist())
                assert_advance_agrees(matcher, tokens, vocabulary, rng)
                token = pick(rng, tokens[:-1] if matcher.is_complete and tokens[:-1] else tokens, vocabulary)
                matcher.advance(token)
                free.advance(token)
                if token in vocabulary.end_tokens:
                    break
            assert token in vocabulary.end_tokens
            assert constraint.matches(matcher.text)


@pytest.mark.parametrize("seed", SEEDS)
def test_emptying_the_cache_changes_no_mask(seed):
    rng = random.Random(seed)
    roomy, cramped = crossing_vocabulary(random.Random(seed)), crossing_vocabulary(random.Random(seed))
    lib.lx_vocabulary_set_cache_limit(cramped._pointer, 0)
    for _ in range(GRAMMARS_A_SEED):
        constraint = Raw(random_grammar(rng))
        budget = constraint.compile(roomy).min_tokens + 8
        steady, flushed = (constraint.compile(each).matcher(max_tokens=budget) for each in (roomy, cramped))
        for _ in range(15):
            tokens = allowed(steady, roomy).tolist()
            assert allowed(flushed, cramped).tolist() == tokens
            token = pick(rng, tokens, roomy)
            steady.advance(token)
            flushed.advance(token)
            if rng.random() < 0.3:
                count = rng.randint(0, min(3, steady._token_count))
                flushed = flushed.fork()
                steady.rollback(count)
                flushed.rollback(count)
            assert flushed.text == steady.text
