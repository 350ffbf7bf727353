import random

import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation import rows as rows_module
from llamacpp_ext._generation.rows import Rows
from tests.support.masks import allowed, byte_vocabulary

VOCABULARY = byte_vocabulary()
END = VOCABULARY.end_tokens[0]


@pytest.fixture(scope="module")
def tables():
    return lx.regex("[ab]{1,3}(c[ab]{1,3})*").compile(VOCABULARY)


def text_after(rows, history, **options):
    matcher = rows.matcher_for(list(history), **options)
    return None if matcher is None else matcher.text


def walk(rows, prompt, output):
    return [text_after(rows, [*prompt, *output[:length]]) for length in range(len(output) + 1)]


def replayed(tables, output, max_tokens):
    matcher = tables.matcher(max_tokens=max_tokens)
    try:
        for token in output:
            matcher.advance(token)
    except lx.TokenError:
        return None
    return None if END in output else matcher


@pytest.mark.parametrize("max_tokens", [None, 9])
@pytest.mark.parametrize("seed", range(10))
def test_any_order_of_visits_gives_the_state_of_a_fresh_matcher(tables, seed, max_tokens):
    rng = random.Random(seed)
    rows = Rows(tables, max_tokens)
    # Two prompts have the same length and sum, and one is the beginning of no other.
    prompts = [(1, 2, 3), (3, 2, 1), (9,), (7,) * 50]
    shown = []
    for _ in range(400):
        prompt, output = rng.choice(shown[-8:] if rng.random() < 0.8 else shown) if shown else (prompts[0], ())
        if not shown or rng.random() < 0.1:
            prompt, output = rng.choice(prompts), ()
        elif rng.random() < 0.8:
            output += (rng.choice([*b"aaabbbcc", END, 0]),)
        shown.append((prompt, output))
        matcher, expected = rows.matcher_for(prompt + output), replayed(tables, output, max_tokens)
        assert (matcher is None) == (expected is None)
        if matcher is not None:
            assert matcher.text == expected.text
            assert list(allowed(matcher, VOCABULARY)) == list(allowed(expected, VOCABULARY))


def test_an_empty_prompt(tables):
    assert walk(Rows(tables, None), b"", b"abc") == ["", "a", "ab", "abc"]


def test_rows_are_over_after_the_end_padding_or_a_forbidden_token(tables):
    rows = Rows(tables, None)
    assert walk(rows, b"p", [*b"a", END, 0, 0]) == ["", "a", None, None, None]
    assert walk(rows, b"q", b"axa") == ["", "a", None, None]
    assert walk(rows, b"r", [-1, 999]) == ["", None, None]


def test_a_longer_conversation_is_a_new_prompt(tables):
    rows = Rows(tables, None)
    walk(rows, b"p", b"ab")
    assert walk(rows, [*b"pab", END, *b"next"], b"b") == ["", "b"]


@pytest.mark.parametrize("prompt", [[*b"pa"], [*b"pab"], [*b"pab", END]])
def test_an_inferred_new_call_may_begin_with_a_finished_output(tables, prompt):
    rows = Rows(tables, None, infer_new_calls=True)
    assert walk(rows, b"p", [*b"ab", END])[-1] is None
    assert walk(rows, prompt, b"b") == ["", "b"]


def test_a_row_that_ends_does_not_restart_its_twin(tables):
    rows = Rows(tables, None, infer_new_calls=True)
    for history in (b"p", b"p", b"pa", b"pa", [*b"pa", END]):
        rows.matcher_for(list(history))
    assert text_after(rows, b"pab") == "ab"


def test_a_prompt_one_token_longer_than_another_is_inferred(tables):
    rows = Rows(tables, None, infer_new_calls=True)
    assert [text_after(rows, history) for history in (b"p", b"p?", b"pa", b"p?b")] == ["", "", "a", "b"]


def test_memory_is_bounded_and_live_rows_survive(tables, monkeypatch):
    monkeypatch.setattr(rows_module, "_KEPT_BYTES", 200_000)
    rows = Rows(tables, None)
    for call in range(1000):
        walk(rows, [call, 0, 0], b"ab")
    assert len(rows._lines) < 20 and len(rows._tips) <= len(rows._lines)

    for output in (b"", b"a", b"ab"):
        texts = {text_after(rows, [5000 + row, *output], batch_size=100) for row in range(100)}
        assert texts == {output.decode()}


def test_too_small_a_budget_is_refused_at_once(tables):
    with pytest.raises(lx.BudgetError):
        Rows(tables, 1)
