"""Thoughts and calls on a real llama-server, with and without the plugin. Its tiny models write at random."""

import jsonschema
import pytest

import llamacpp_ext as lx
from llamacpp_ext._client import endpoints
from llamacpp_ext._client.connection import Connection
from scripts.check_templates import SCHEMAS, TOOLS, rendered_calls, squeezed
from tests.chat.conftest import ARGUMENTS, CALLS, GEMMA_4, GPT_OSS, PLAIN, QWEN_3_5, forecast, source_of
from tests.support.servers import MockServer, Reply, completion, real_server
from tests.support.templates import write_model

MESSAGES = [{"role": "user", "content": "What is the weather like?"}]
YES = lx.choice(["yes"])
# What stands before an answer, before thoughts, and between the two.
DELIMITERS = {
    QWEN_3_5: ("<think>\n\n</think>\n\n", "<think>\n", "\n</think>\n\n"),
    GPT_OSS: (
        "assistant<|channel|>final<|message|>",
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    GEMMA_4: ("<|channel>thought\n<channel|>", "<|channel>thought\n", "<channel|>"),
    PLAIN: ("<|im_start|>", "Let me think step by step.\n", "\n\nFinal answer:\n"),
}


@pytest.fixture(scope="module", params=[(name, plugin) for name in DELIMITERS for plugin in (False, True)], ids=str)
def served(request, tmp_path_factory):
    name, plugin = request.param
    path = write_model(tmp_path_factory.mktemp("models") / "model.gguf", source_of(name))
    with real_server("-c", "16384", model=path, plugin=plugin) as running, lx.Server(running.url) as server:
        yield name, plugin, server


@pytest.fixture
def prompts(monkeypatch):
    """Those of the requests that generate."""
    sent, events = [], Connection.events

    def recording(connection, path, body):
        if path == "/completion" and body["prompt"] != "a":
            sent.append(body["prompt"])
        return events(connection, path, body)

    monkeypatch.setattr(Connection, "events", recording)
    return sent


def saying_x(most):
    """Options under which free text is `x` over and over."""
    return {"logit_bias": {ord("x"): 100}, "max_tokens": most}


def test_the_answer_stands_outside_the_thoughts(served, prompts):
    name, _, server = served
    result = server.generate(MESSAGES, YES, max_tokens=4)
    assert (result.text, result.reasoning) == ("yes", None)
    assert prompts[-1].endswith(DELIMITERS[name][0])


def test_thoughts_have_their_limit_and_leave_room(served, prompts):
    name, _, server = served
    *partial, result = server.stream(MESSAGES, YES, thinking=5, **saying_x(200))
    assert (result.text, result.reasoning, partial[0].reasoning) == ("yes", "xxxxx", "x")
    _, opening, closing = DELIMITERS[name]
    assert prompts[-2].endswith(opening) and squeezed(prompts[-1]).endswith(squeezed(f"{opening}xxxxx{closing}"))
    result = server.generate(MESSAGES, YES, thinking=True, **saying_x(100))
    assert result.text == "yes" and 40 < len(result.reasoning) < 75
    assert server.generate(MESSAGES, YES, thinking=True, **saying_x(4)).message == {
        "role": "assistant",
        "content": "yes",
    }


def test_a_model_that_ends_its_turn_in_its_thoughts_goes_on_to_the_answer(served):
    name, _, server = served
    (end,) = endpoints.tokenize(server._connection, "<turn|>" if name == GEMMA_4 else "</s>", None)
    result = server.generate(MESSAGES, YES, thinking=True, logit_bias={end: 100})
    assert (result.text, result.reasoning) == ("yes", "")


def test_calls_are_the_templates_own_and_feed_back(served, prompts):
    name, _, server = served
    for seed in range(2):
        options = {"tool_choice": "required", "parallel_tool_calls": False, "temperature": 5, "seed": seed}
        *_, result = server.stream(MESSAGES, tools=TOOLS, thinking=3 * seed, max_tokens=2000, **options)
        (call,) = result.tool_calls
        jsonschema.validate(call.arguments, SCHEMAS[call.name])
        assert "forecast_all" in prompts[-1]
        again = rendered_calls(source_of(name), result.message["tool_calls"])
        # Gemma's template sorts the arguments.
        assert name in (PLAIN, GEMMA_4) or any(squeezed(result.text) in squeezed(text) for text in again)
    messages = [*MESSAGES, result.message, {"role": "tool", "tool_call_id": call.id, "content": "Rain"}]
    result = server.generate(messages, tools=TOOLS, tool_choice="none", **saying_x(9))
    assert "Rain" in prompts[-1].partition("like?")[2].partition(call.name)[2]
    assert (set(result.text), result.finish_reason) == ({"x"}, "length")


def test_a_tool_with_many_arguments_needs_no_plugin(served):
    properties = {letter: {"type": "boolean"} for letter in "abcdefghijklmnopqrst"}
    tool = {"name": "set", "parameters": {"properties": properties, "required": ["a", "t"]}}
    (call,) = served[2].generate(MESSAGES, tools=[tool], tool_choice="set", max_tokens=3000).tool_calls
    assert {"a", "t"} <= call.arguments.keys() <= properties.keys()


def test_a_templates_markers_stay_out_of_strings(served):
    name, _, server = served
    if name == GPT_OSS:
        (marker,) = endpoints.tokenize(server._connection, "<|channel|>", None)
        result = server.generate(MESSAGES, lx.regex(".{11}"), logit_bias={marker: 100})
        assert marker not in result.tokens


def test_the_chat_endpoint_writes_what_the_prompt_lacks(served, monkeypatch):
    monkeypatch.setattr(endpoints, "_templated", lambda *_: None)
    name, has_plugin, server = served
    if name == GPT_OSS:
        return  # It reads no images, so its prompts never go that way.
    assert server.generate(MESSAGES, YES, **saying_x(60)).text == "yes"
    if has_plugin:
        *_, result = server.stream(MESSAGES, YES, thinking=3, **saying_x(200))
        assert (result.text, result.reasoning) == ("yes", "xxx")


@pytest.mark.parametrize("name", CALLS)
def test_each_family_is_read_without_a_vocabulary(name):
    properties = Reply({"chat_template": source_of(name), "bos_token": "<s>", "eos_token": "</s>"})
    routes = {"/props": properties, "/apply-template": Reply({"prompt": "Weather?"})}
    with MockServer(completion(CALLS[name]), **routes) as mock, lx.Server(mock.url) as server:
        (call,) = server.generate(MESSAGES, tools=[forecast]).tool_calls
    assert (call.name, call.arguments) == ("forecast", ARGUMENTS)
    assert lx.gbnf(mock.bodies()[-1]["grammar"]).matches(CALLS[name])


def test_mistakes_raise_before_any_request():
    with MockServer() as mock, lx.Server(mock.url) as server, pytest.raises(ValueError, match="tools needs messages"):
        server.stream("Hi", tools=TOOLS)
