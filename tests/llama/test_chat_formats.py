"""`lx.Llama` against the plain class, in each of llama-cpp-python's own chat formats."""

import json

import llama_cpp
import pytest
from llama_cpp.llama_chat_format import LlamaChatCompletionHandlerRegistry

import llamacpp_ext as lx
from tests.llama.conftest import ONE_THREAD

# The later functionary formats need their model's own tokenizer.
FORMATS = [
    None,
    *sorted(LlamaChatCompletionHandlerRegistry._chat_handlers.keys() - {"functionary-v1", "functionary-v2"}),
]
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
PARAMETERS = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
FUNCTION = {"name": "lamp", "description": "Switches it.", "parameters": PARAMETERS}
TOOL = {"type": "function", "function": FUNCTION}


@pytest.fixture(scope="module")
def both(tiny_path):
    return [kind(tiny_path, n_ctx=2048, **ONE_THREAD) for kind in (llama_cpp.Llama, lx.Llama)]


def favour(text):
    """A processor that likes the bytes of `text`, the earlier the better."""

    def processor(input_ids, scores):
        for place, byte in enumerate(text.encode()):
            scores[byte] += 100 * (len(text) - place)
        return scores

    return llama_cpp.LogitsProcessorList([processor])


def outcome(llm, chat_format, **options):
    """The reply, without its random ids and without the borders between its chunks."""
    llm.chat_format = chat_format or "chat_template.default"
    llm.set_seed(1)
    reply = llm.create_chat_completion(MESSAGES, **{"max_tokens": 24, "temperature": 0, **options})
    choices = [chunk["choices"][0] for chunk in ([reply] if isinstance(reply, dict) else reply)]
    parts = [choice.get("message") or choice["delta"] for choice in choices]
    calls = [call["function"] for part in parts for call in part.get("tool_calls") or []]
    return {
        "content": "".join(part.get("content") or "" for part in parts),
        "names": {call["name"] for call in calls},
        "arguments": "".join("".join(call["arguments"] for call in calls).split()),
        "finish_reason": choices[-1]["finish_reason"],
    }


@pytest.mark.parametrize("chat_format", FORMATS)
def test_each_format_answers_as_on_the_plain_class(both, chat_format):
    grammar = llama_cpp.LlamaGrammar.from_string("root ::= [a-z]{8}", verbose=False)
    cases = [{}, {"temperature": 1.0, "seed": 3}, {"grammar": grammar}, {"stop": ["e"]}]
    cases += [{"tools": [TOOL], "tool_choice": TOOL, "logits_processor": favour('}"{:t')}]
    for options in cases:
        for stream in (False, True):
            if chat_format != "functionary" or not (stream and "tools" in options):
                plain, ours = (outcome(llm, chat_format, stream=stream, **options) for llm in both)
                assert ours == plain, options


@pytest.mark.parametrize(
    "tools", [{"tools": [TOOL], "tool_choice": "auto"}, {"functions": [FUNCTION], "function_call": "auto"}]
)
def test_a_tool_that_the_model_chooses_is_called(both, tools):
    options = {**tools, "logits_processor": favour('}"{:tf<')}
    plain, ours = (outcome(llm, "chatml-function-calling", **options) for llm in both)
    assert ours == plain
    assert (ours["names"], json.loads(ours["arguments"])) == ({"lamp"}, {"on": True})


@pytest.mark.parametrize("stream", [False, True])
def test_the_handlers_own_stop_string_is_not_content(both, stream):
    options = {"tools": [TOOL], "tool_choice": "auto", "logits_processor": favour("m<"), "stream": stream}
    plain, ours = (outcome(llm, "chatml-function-calling", **options) for llm in both)
    assert ours == plain
    assert ours["content"] == ""


@pytest.mark.parametrize("flat", [FUNCTION, {"type": "function", **FUNCTION}])
def test_flat_tools(both, flat):
    for choice in (None, "auto", "none"):
        nested, ours = (outcome(both[1], None, tools=[tool], tool_choice=choice) for tool in (TOOL, flat))
        assert ours == nested
    for choice in (TOOL, {"type": "function", "name": "lamp"}):
        named = outcome(both[1], None, tools=[flat], tool_choice=choice)
        assert (named["names"], json.loads(named["arguments"]).keys()) == ({"lamp"}, {"on"})
