"""A tiny random network on Phi-3's vocabulary, whose tokenizer adds a leading space and a start token."""

import llama_cpp
import pytest

import llamacpp_ext as lx
from llamacpp_ext._engine.gguf_metadata import read_metadata
from tests.support.data import data_path
from tests.support.models import write_gguf


@pytest.fixture(scope="module")
def phi(tmp_path_factory):
    keys = [f"tokenizer.ggml.{name}" for name in ("tokens", "token_type", "scores")]
    spellings, kinds, scores = map(read_metadata(data_path("vocab/phi-3.gguf"), keys).get, keys)
    path = tmp_path_factory.mktemp("models") / "phi.gguf"
    write_gguf(path, list(zip(spellings, kinds, strict=True)), weights=True, model="llama", scores=scores)
    return llama_cpp.Llama(str(path), n_threads=1, n_threads_batch=1, verbose=False)


@pytest.mark.parametrize("option", ["yellow ripe bananas", " yellow  ripe 🍌"])
def test_spaces_are_kept_and_none_is_added(phi, hooked, option):
    constraint = lx.choice([option])
    assert phi("", max_tokens=60, **hooked(phi, constraint))["choices"][0]["text"] == option
    assert lx.generate(phi, "Fruit:", constraint).text == option


def test_forced_text_has_the_tokenizers_own_tokens(phi):
    forced = lx.generate(phi, "Fruit:", lx.choice([" yellow ripe bananas."])).tokens
    assert forced[:-1] == phi.tokenize(b"yellow ripe bananas", add_bos=False)


def test_a_templated_prompt_gets_no_second_start_token(phi):
    for prompt in ("Hello", "<s>Hello"):
        lx.generate(phi, prompt, None, max_tokens=1)
        assert phi.input_ids[: phi.n_tokens].tolist() == phi.tokenize(b"Hello")


def test_rank_tells_an_option_from_the_same_with_a_space(phi):
    assert len(set(dict(lx.rank(phi, "Fruit:", ["yellow", " yellow"])).values())) == 2
