"""The shared options and the turns of threads, on the one loop and on each host's own."""

import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import mlx.core as mx
import numpy as np
import pytest
import torch

import llamacpp_ext as lx
from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridge_hosts import tiny_host
from tests.support.bridges import passes_of

DIGITS = lx.regex("[0-9]{8}")


@pytest.fixture(scope="module", params=[hf, mlx], ids=["transformers", "mlx"])
def host(request, tokenizer):
    return tiny_host(request.param, tokenizer)


@pytest.fixture(params=[False, True], ids=["one loop", "own loop"])
def loop(request, host):
    """The options that pick a loop."""
    name = "logits_processor" if host.bridge is hf else "logits_processors"
    return {name: [lambda tokens, scores: scores]} if request.param else {}


def test_logit_bias(host, loop, tokenizer):
    bias = {tokenizer.convert_tokens_to_ids("7"): 100, tokenizer.convert_tokens_to_ids("a"): 200}
    assert [result.text for result in host.generate(["A", "B C"], DIGITS, logit_bias=bias, **loop)] == ["7" * 8] * 2
    with pytest.raises(lx.BackendError, match=r"No token is left.*logit_bias"):
        host.generate("A", lx.regex("7"), logit_bias={tokenizer.convert_tokens_to_ids("7"): -np.inf}, **loop)


@pytest.mark.parametrize("penalty", [{"presence_penalty": 100}, {"frequency_penalty": 100}, {"repeat_penalty": 1000}])
def test_penalties(host, loop, penalty, tokenizer):
    bias = dict.fromkeys(tokenizer.convert_tokens_to_ids(list("0123456789")), 20)
    bias[tokenizer.convert_tokens_to_ids("7")] = 50
    assert len(set(host.generate("A", DIGITS, logit_bias=bias, **penalty, **loop).text)) == 8


def test_stop(host, loop):
    text = host.generate("A", max_tokens=8).text
    stop = text[len(text) // 2 :][:4]
    result, other = host.generate(["A", "B C"], max_tokens=8, stop=[stop], **loop)
    assert (result.text, result.finish_reason) == (text[: text.index(stop)], "stop")
    assert other == host.generate("B C", max_tokens=8)
    assert list(host.stream("A", max_tokens=8, stop=stop, **loop))[-1] == result


@pytest.mark.parametrize("narrow", [{"min_p": 1.0}, {"top_k": 2, "top_p": 0.5}])
def test_filters_that_leave_only_the_best_token(host, loop, narrow):
    assert host.generate("A", DIGITS, temperature=50, seed=0, **narrow, **loop) == host.generate("A", DIGITS)


@pytest.mark.parametrize("wide", [{"top_p": 0.8}, {"min_p": 0.5}])
def test_the_temperature_comes_before_the_filters(host, loop, wide, tokenizer):
    bias = {tokenizer.convert_tokens_to_ids("7"): 30}
    assert len(set(host.generate("A", DIGITS, logit_bias=bias, temperature=1000, seed=0, **wide, **loop).text)) > 2


def test_chat_template_kwargs(host, loop, tokenizer):
    tokenizer = copy.copy(tokenizer)
    tokenizer.chat_template = "{{ messages[0].content }}{{ suffix }}"
    messages, options = [{"role": "user", "content": "A"}], {"chat_template_kwargs": {"suffix": " B C"}, **loop}
    found = host.bridge.generate(host.model, tokenizer, messages, DIGITS, **options)
    assert found == host.generate("A B C", DIGITS) != host.generate("A", DIGITS)


def test_a_list_shares_its_passes(host, loop):
    prompts = [" a" * length for length in range(1, 9)]
    host.generate(prompts[:2], lx.regex("[0-9]"))
    with passes_of(host.model) as passes:
        host.generate(prompts, DIGITS, **loop)
    assert len(passes) < 2 * 8


def test_a_long_list_gives_each_prompt_its_own_result(host):
    prompts, digits = [f"{number}" for number in range(0, 350, 10)], lx.regex("[0-4][0-9]{2}|[5-9]")
    assert host.generate(prompts, digits) == [host.generate(prompt, digits) for prompt in prompts]


def test_calls_from_two_threads_take_turns(host, loop):
    inside, overlaps = [], []

    original = type(host.model).__call__

    def slowly(*arguments, **options):
        inside.append(threading.get_ident())
        time.sleep(0.005)
        overlaps.append(len(inside) > 1)
        inside.pop()
        return original(*arguments, **options)

    def text(seed):
        return host.generate("A", DIGITS, temperature=5, seed=seed, **loop).text

    with mock.patch.object(type(host.model), "__call__", slowly), ThreadPoolExecutor(2) as pool:
        assert list(pool.map(text, range(2))) == list(map(text, range(2)))
    assert overlaps and not any(overlaps)


def test_a_stream_may_be_read_from_any_thread_between_other_calls(host, loop):
    options = {"temperature": 5, "seed": 1, **loop}
    expected, other = host.generate("A", DIGITS, **options), host.generate("B", DIGITS, **options)
    results = host.stream("A", DIGITS, **options)
    next(results)
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        first.submit(next, results).result(timeout=60)
        assert second.submit(host.generate, "B", DIGITS, **options).result(timeout=60) == other
        assert second.submit(list, results).result(timeout=60)[-1] == expected
        for pool in (first, second):
            assert pool.submit(lambda: (mx.ones(2) + 1).sum().item()).result() == 4
    assert host.generate("B", DIGITS, **options) == other


def test_a_callback_of_a_stream_may_use_the_model(host, loop):
    constraint = lx.dynamic(lambda text: None if text else [host.generate("B", lx.regex("[0-9]")).text])
    assert list(host.stream("A", constraint, **loop))[-1].text == host.generate("B", lx.regex("[0-9]")).text


def test_torchs_seed_repeats_a_call_that_has_none(tiny, tokenizer):
    def text():
        torch.manual_seed(5)
        return hf.generate(tiny, tokenizer, "A", DIGITS, do_sample=True, temperature=50).text

    assert text() == text()


@pytest.mark.parametrize("setting", [{"repetition_penalty": 9.0}, {"suppress_tokens": list(range(0, 49152, 2))}])
def test_the_models_generation_config_applies_as_in_transformers(tiny, tokenizer, setting):
    ids, bias = torch.tensor([tokenizer.encode("A")]), torch.zeros(49152).index_fill(0, torch.arange(100, 104), 20)
    with (
        mock.patch.multiple(tiny.generation_config, **setting),
        tiny.lm_head.register_forward_hook(lambda module, inputs, logits: logits + bias),
    ):
        expected = tiny.generate(ids, max_new_tokens=6)[0, 1:].tolist()
        assert hf.generate(tiny, tokenizer, "A", max_tokens=6).tokens == expected


def test_an_mlx_sampler_picks_the_tokens_alone(mlx_tiny, wrapper):
    def last_allowed(logprobs):
        return mx.argmax(mx.where(mx.isinf(logprobs), -1, mx.arange(logprobs.shape[-1])), axis=-1)

    results = mlx.generate(mlx_tiny, wrapper, ["A", "B"], lx.regex("[0-9]{2}"), sampler=last_allowed)
    assert [result.text for result in results] == ["99", "99"]
    with pytest.raises(lx.BackendError, match="min_p would have no effect"):
        mlx.generate(mlx_tiny, wrapper, "A", DIGITS, sampler=last_allowed, min_p=0.1)
