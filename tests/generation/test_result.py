import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation.generation import Generation
from llamacpp_ext._generation.loop import growing_results
from llamacpp_ext._generation.model import EncodedPrompt
from llamacpp_ext._generation.options import Settings
from tests.support.masks import byte_vocabulary

VOCABULARY = byte_vocabulary(special_tokens=["<s>"])
SPECIAL, END = 256, 257


def streamed(constraint, tokens, *, max_tokens=100, **options):
    tables = None if constraint is None else constraint.compile(VOCABULARY)
    generation = Generation(VOCABULARY, constraint, tables, EncodedPrompt([]), max_tokens, Settings.take(options), None)
    return list(
        growing_results(generation, (generation.advance(each) for each in tokens if not generation.is_finished))
    )


def test_a_stream_never_shows_half_a_character():
    tokens = list(" aé".encode())
    results = streamed(lx.choice(["aé"], leading_space=True), [*tokens, END])
    assert [result.value for result in results] == ["", "a", "aé", "aé"]
    assert [result.finish_reason for result in results] == [None, None, None, "stop"]
    assert results[-1].tokens == tokens


def test_a_cut_text_is_never_a_result():
    with pytest.raises(lx.BudgetError) as raised:
        streamed(lx.choice(["ab"]), b"a")
    assert raised.value.text == "a"


def test_free_text():
    assert streamed(None, [104, SPECIAL, 105, END, 33])[-1] == lx.Result("hi", "hi", [104, SPECIAL, 105], "stop")
    results = streamed(None, "aé".encode(), max_tokens=2)
    assert [(result.text, result.finish_reason) for result in results] == [("a", None), ("a", "length")]


def test_a_stream_holds_back_what_may_be_a_stop_string():
    results = streamed(None, "é<e<end>x".encode(), stop="<end>")
    assert [result.text for result in results] == ["é", "é<e", "é<e"]
    assert results[-1] == lx.Result("é<e", "é<e", list("é<e".encode()), "stop")
