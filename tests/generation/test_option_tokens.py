import random

import llama_cpp
import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation.option_tokens import Group, tokenize_option, tokenize_past
from tests.support.data import data_path

PARTS = [
    "Good",
    " good",
    " ",
    "  ",
    "\n",
    ".",
    ", ",
    "> </",
    "😀",
    "\xa0",
    " мир",
    "你好",
    "123",
    " 4567",
    "'s",
    "</s>",
]


def word_by_word(vocabulary, options):
    groups = [Group([], 0, options)]
    for depth in range(max(map(len, options)) + 1):
        groups = tokenize_past(vocabulary, groups, depth)
    return {option: group.tokens for group in groups for option in group.options}


@pytest.mark.parametrize("name", ["llama-bpe", "phi-3"])
def test_word_by_word_gives_the_tokens_of_the_whole_option(name):
    llm = llama_cpp.Llama(str(data_path(f"vocab/{name}.gguf")), vocab_only=True, verbose=False)
    vocabulary, rng = lx.vocabulary(llm), random.Random(0)
    options = sorted({"".join(rng.choices(PARTS, k=rng.randint(0, 5))).encode() for _ in range(2000)})
    assert word_by_word(vocabulary, options) == {each: tokenize_option(vocabulary, each).tokens for each in options}


def test_a_token_that_spans_two_words_is_kept():
    vocabulary = lx.Vocabulary([b"a", b"b", b" ", b"a b", None], end_tokens=[4])
    known = {b"\na": [0], b"\na b": [3], b"\na a": [0, 2, 0]}
    vocabulary._encode = lambda text: known.get(text, [])
    assert word_by_word(vocabulary, [b"a b", b"a a"]) == {b"a b": [3], b"a a": [0, 2, 0]}
