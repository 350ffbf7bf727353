import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation.result import Result, final_result, free_result, stream_free_results, stream_results
from tests.support.masks import byte_vocabulary

VOCABULARY = byte_vocabulary(special_tokens=["<s>"])
SPECIAL, END = 256, 257


def test_a_stream_never_shows_half_a_character():
    constraint = lx.choice(["aé"], leading_space=True)
    matcher = constraint.compile(VOCABULARY).matcher()
    tokens = list(" aé".encode())
    results = list(stream_results(map(matcher.advance, [*tokens, END]), constraint, matcher))
    assert [result.value for result in results] == ["", "a", "aé", "aé"]
    assert [result.finish_reason for result in results] == [None, None, None, "stop"]
    assert results[-1].tokens == tokens


def test_a_cut_text_is_never_a_result():
    constraint = lx.choice(["ab"])
    matcher = constraint.compile(VOCABULARY).matcher()
    matcher.advance(ord("a"))
    with pytest.raises(lx.BudgetError) as raised:
        final_result(constraint, matcher)
    assert raised.value.text == "a"


def test_free_text():
    assert free_result(VOCABULARY, [104, SPECIAL, 105, END, 33]) == Result("hi", "hi", [104, SPECIAL, 105], "stop")
    results = list(stream_free_results("aé".encode()[:2], VOCABULARY))
    assert [(result.text, result.finish_reason) for result in results] == [("a", None), ("a", "length")]
