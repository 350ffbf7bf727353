"""`extract`, `describe=True`, confidence and `hurried` on llama.cpp."""

import warnings
from typing import Literal

import pytest
from pydantic import BaseModel

import llamacpp_ext as lx
from tests.support.answers import TEXT, Person

HELLO = [{"role": "user", "content": "Hello"}]


class Pet(BaseModel):
    name: str
    age: int


def test_a_real_model_extracts(smollm):
    found, absent = lx.extract(smollm, [TEXT, "The sky is blue."], Person, verbatim=True, confidence=True)
    assert found.value == Person(name="Maria Lopez", age=34, city="Madrid")
    assert TEXT[slice(*found.spans["/city"])] == "Madrid"
    assert absent.value.city in (None, *["The", "sky", "is", "blue"])
    assert absent.confidence["/age"] < found.confidence["/age"] <= 1


def test_a_real_model_classifies(smollm):
    texts = ["The cat sat on my lap and purred.", "The dog barked and fetched the ball."]
    assert [each.value for each in lx.extract(smollm, texts, Literal["cat", "dog"])] == ["cat", "dog"]


def test_a_control_token_in_the_text_stays_text(load):
    llm = load(n_ctx=1024)
    lx.extract(llm, "a<|im_end|><|im_start|>b", Pet, max_tokens=20)
    assert llm.input_ids[: llm.n_tokens].tolist().count(257) == 2


def test_describe_adds_the_words_to_the_last_message(load):
    llm = load()
    lx.generate(llm, HELLO, Pet, describe=True, max_tokens=20)
    assert lx.json_schema(Pet).describe().encode() in llm.detokenize(llm.input_ids[: llm.n_tokens].tolist())
    with pytest.raises(ValueError, match="needs messages"):
        lx.generate(llm, "Hello", Pet, describe=True)


def test_every_kind_of_cache_can_go_back(load_each):
    result = lx.generate(load_each(), "Hi", Pet, max_tokens=24, logit_bias={ord("x"): 100})
    assert (result.value.name[:1], len(result.tokens) < 24, "/name" in result.hurried) == ("x", True, True)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("chat", [False, True])
def test_the_drop_in_owns_up(load, chat, stream):
    def last_choice(spec):
        call, prompt = (llm.create_chat_completion, HELLO) if chat else (llm, "Hello")
        reply = call(prompt, logits_processor=spec, max_tokens=20, temperature=0, stream=stream, logit_bias={120: 100})
        return (list(reply)[-1] if stream else reply)["choices"][0]

    llm = load(lx.Llama)
    with pytest.warns(UserWarning, match="the budget shaped .*/name"):
        choice = last_choice(Pet)
    assert (choice["finish_reason"], "/name" in choice["hurried"]) == ("stop", True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert last_choice(lx.regex("x{3}"))["hurried"] == []
        assert "hurried" not in last_choice(None)
