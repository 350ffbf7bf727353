"""The shared options on llama.cpp, against llama.cpp's own samplers where it has them."""

import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice

import pytest

import llamacpp_ext as lx

MESSAGES = [{"role": "user", "content": "Hello"}]
WORD = lx.regex("[a-z]{40}")


@pytest.mark.parametrize("penalty", [{"repeat_penalty": 3.0}, {"presence_penalty": 2.0}, {"frequency_penalty": 0.7}])
def test_penalties_are_llama_cpps_own(load, penalty):
    options = {"max_tokens": 60, "logit_bias": {256: -math.inf, 257: -math.inf}}
    tokens = lx.generate(load(), "Hello", None, **options, **penalty).tokens
    assert tokens != lx.generate(load(), "Hello", None, **options).tokens

    def no_end(input_ids, scores):
        scores[256:258] = -math.inf
        return scores

    assert tokens == list(islice(load().generate(list(b"Hello"), temp=0, logits_processor=[no_end], **penalty), 60))


def test_a_bias_steers_among_the_allowed_tokens(load):
    llm = load()
    assert lx.generate(llm, "Hi", WORD, logit_bias={str(ord("q")): 100, ord("!"): 200}).text == "q" * 40
    assert lx.generate(llm, "Hi", lx.regex("ab-")).tokens == [260, ord("-")]
    assert lx.generate(llm, "Hi", lx.regex("ab-"), logit_bias={260: -math.inf}).tokens == list(b"ab-")
    with pytest.raises(lx.BackendError, match="logit_bias"):
        lx.generate(llm, "Hi", lx.regex("x"), logit_bias={ord("x"): -math.inf})
    with pytest.raises(ValueError, match="token 9999 is outside"):
        lx.generate(llm, "Hi", WORD, logit_bias={9999: 1})


def test_a_stop_string_ends_the_text_only_where_it_is_valid(load):
    llm, lines = load(), lx.regex(r"a;b;c(;d;e)?")
    options = {"stop": [";", "never"], "logit_bias": {ord(";"): 100}}
    *partials, result = lx.stream(llm, "Hi", lines, **options)
    assert result == lx.generate(llm, "Hi", lines, **options) == lx.Result("a;b;c", "a;b;c", list(b"a;b;c"), "stop")
    assert all(result.text.startswith(partial.text) for partial in partials)


def test_chat_template_kwargs_reach_the_template(load_with):
    llm = load_with(template="{{ greeting | default('Hi') }} {{ messages[0].content }}")()
    lx.generate(llm, MESSAGES, None, max_tokens=1, chat_template_kwargs={"greeting": "Yo"})
    assert bytes(llm.input_ids[: llm.n_tokens].tolist()) == b"Yo Hello"
    with pytest.raises(ValueError, match="needs messages"):
        lx.generate(llm, "Hello", chat_template_kwargs={"greeting": "Yo"})
    llm.chat_format = "llama-2"
    with pytest.raises(lx.BackendError, match="'llama-2' has none"):
        lx.generate(llm, MESSAGES, chat_template_kwargs={"greeting": "Yo"})


def test_an_unknown_option_is_refused(load):
    with pytest.raises(TypeError, match="'temprature'"):
        lx.generate(load(), "Hi", temprature=1)


def test_threads_take_turns_beside_an_open_stream(tiny):
    def work(number):
        prompt = f"Prompt {number}"
        if number % 3 == 0:
            return [option for option, _ in lx.rank(tiny, prompt, ["one", "two", "three"])]
        return lx.generate(tiny, prompt, WORD) if number % 3 == 1 else list(lx.stream(tiny, prompt, WORD))[-1]

    expected = list(map(work, range(24)))
    stream = lx.stream(tiny, "Prompt 1", WORD)
    next(stream)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(24))) == expected
    assert list(stream)[-1] == expected[1]


def test_a_call_after_a_timeout_is_right(load):
    llm = load()
    expected = lx.generate(llm, "Hi", WORD)

    async def impatient():
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(lx.generate, llm, "Another", lx.regex("[a-z]{480}")), 0.002)
        return lx.generate(llm, "Hi", WORD)

    assert asyncio.run(impatient()) == expected


def test_a_callback_may_use_the_model(load):
    llm = load()
    digits = lx.dynamic(lambda text: None if len(text) > 3 else [lx.generate(llm, "Hi", lx.regex("[0-9]")).text, "x"])
    assert set(lx.generate(llm, "Hello", digits).text) <= {"x", lx.generate(llm, "Hi", lx.regex("[0-9]")).text}
