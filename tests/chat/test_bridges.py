"""Thoughts and calls on transformers and MLX, in the shared loop and in each host's own."""

import copy

import pytest

from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf
from tests.chat.conftest import ARGUMENTS, CALLS, COUNT, MESSAGES, PLAIN, QWEN_3_5, TOOLS, source_of
from tests.support.bridge_hosts import tiny_host
from tests.support.bridges import SMOLLM, tokenizer_named
from tests.support.templates import saying


@pytest.fixture(scope="module")
def tokenizers():
    thinking = copy.deepcopy(tokenizer_named(SMOLLM))
    thinking.chat_template = source_of(QWEN_3_5)
    thinking.add_special_tokens({"additional_special_tokens": ["<think>", "</think>", "<tool_call>", "</tool_call>"]})
    return {PLAIN: tokenizer_named(SMOLLM), QWEN_3_5: thinking}


@pytest.fixture(
    params=[(hf, {}), (hf, {"num_beams": 1, "use_cache": True}), (mlx, {}), (mlx, {"prefill_step_size": 512})],
    ids=["transformers", "transformers' loop", "mlx", "mlx's loop"],
)
def host(request, tokenizers):
    """Gives the last of a stream's results, on a tiny model with the template of a name."""
    bridge, own = request.param

    def last(name, *arguments, **options):
        tiny = tiny_host(bridge, tokenizers[name], max_position_embeddings=2048)
        return list(tiny.stream(*arguments, **options, **own))[-1]

    return last


def test_the_answer_stands_outside_the_thoughts(host):
    with saying('{"answer": 7}') as transcript:
        assert host(QWEN_3_5, MESSAGES, COUNT, max_tokens=20).value == {"answer": 7}
    assert transcript.prompt.endswith("<think>\n\n</think>\n\n")


@pytest.mark.parametrize("name", [PLAIN, QWEN_3_5])
def test_thoughts_end_when_the_model_has_finished(host, name):
    with saying("All done."):
        result = host(name, MESSAGES, bool, thinking=True, max_tokens=60)
    assert result.reasoning == "All done." and isinstance(result.value, bool)


@pytest.mark.parametrize("name", [PLAIN, QWEN_3_5])
def test_a_call_feeds_back(host, name):
    with saying(CALLS[name]):
        result = host(name, MESSAGES, tools=TOOLS, max_tokens=99)
    assert [(call.name, call.arguments) for call in result.tool_calls] == [("forecast", ARGUMENTS)]
    if name != PLAIN:
        return  # Its prompt is long, and is rendered in the same way.
    messages = [*MESSAGES, result.message, {"role": "tool", "tool_call_id": result.tool_calls[0].id, "content": "Rain"}]
    with saying("Wet.") as transcript:
        assert host(name, messages, tools=TOOLS, max_tokens=9).value == "Wet."
    assert "Rain" in transcript.prompt.partition("7 hills")[2]
