"""`lx.Llama.create_chat_completion` in a model's own format."""

import json

import llama_cpp
import pytest
from pydantic import BaseModel

import llamacpp_ext as lx
from tests.chat.conftest import CALLS, GPT_OSS, JSON_CALL, MESSAGES, PLAIN, QWEN_3, QWEN_3_5, TOOLS, joined
from tests.support.templates import Wishing

pytestmark = pytest.mark.filterwarnings("ignore:The answer did not fit")

DEFINITIONS = lx.tools(TOOLS).definitions
ARGUMENTS = {"day": "2030-05-17", "city": "7 hills"}
NAMED = {"type": "function", "function": {"name": "forecast"}}
ONE_THREAD = {"n_threads": 1, "n_threads_batch": 1, "verbose": False, "n_ctx": 4096}


class Count(BaseModel):
    answer: int


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def ask(request):
    """Gives the one choice of a reply, and the prompt."""

    def ask(llm, wish, messages=MESSAGES, **options):
        wishing = Wishing(lx.vocabulary(llm), wish)
        options = {"max_tokens": 400, "logits_processor": [wishing], "stream": request.param, **options}
        reply = llm.create_chat_completion(messages, **options)
        choice = joined([chunk["choices"][0] for chunk in reply]) if request.param else reply["choices"][0]
        return choice, wishing.prompt

    return ask


def called(choice):
    functions = [call["function"] for call in choice["message"].get("tool_calls", ())]
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_comes_back_as_tool_calls_and_feeds_back(model, ask, name):
    choice, prompt = ask(model(name), CALLS[name], tools=DEFINITIONS)
    assert "The weather." in prompt
    assert called(choice) == [("forecast", ARGUMENTS)]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)

    result = {"role": "tool", "tool_call_id": choice["message"]["tool_calls"][0]["id"], "content": "Rain"}
    wish = "<|channel|>final<|message|>" * (name == GPT_OSS) + "It rains."
    choice, prompt = ask(model(name), wish, [*MESSAGES, choice["message"], result], tools=DEFINITIONS)
    assert "Rain" in prompt.partition("7 hills")[2]
    assert (choice["finish_reason"], choice["message"]) == ("stop", {"role": "assistant", "content": "It rains."})


def test_required_and_none(model, ask):
    assert called(ask(model(PLAIN), "Prose.", tools=DEFINITIONS, tool_choice="required")[0])
    assert not called(ask(model(PLAIN), JSON_CALL, tools=DEFINITIONS, tool_choice="none", max_tokens=30)[0])


def test_cut_text_beside_tools_ends_with_length(model, ask):
    choice, _ = ask(model(QWEN_3), "x" * 99, tools=DEFINITIONS, max_tokens=9)
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", "x" * 8)


def test_thoughts_come_back_as_reasoning_content(model, ask):
    choice, _ = ask(model(QWEN_3_5), 'hm\n</think>\n\n{"answer": 7}', response_format=Count, thinking=True)
    assert choice["message"] == {"role": "assistant", "content": '{"answer": 7}', "reasoning_content": "hm"}
    choice, _ = ask(model(QWEN_3), f"hm</think>{JSON_CALL}\n{JSON_CALL}", tools=DEFINITIONS, thinking=9)
    assert (len(called(choice)), choice["message"]["reasoning_content"]) == (2, "hm")


@pytest.mark.parametrize("name", [QWEN_3, GPT_OSS, PLAIN])
def test_thoughts_end_in_time_and_when_the_model_has_finished(model, ask, name):
    for wish, lengths in [("Done.", [5]), ("x" * 200, range(30, 75))]:
        choice, _ = ask(model(name), wish, response_format=Count, thinking=True, max_tokens=100)
        assert len(choice["message"]["reasoning_content"]) in lengths
        Count.model_validate_json(choice["message"]["content"])


@pytest.mark.parametrize(("name", "ending"), [(QWEN_3_5, "</think>\n\n"), (GPT_OSS, "<|channel|>final<|message|>")])
def test_every_kind_of_constraint_goes_past_the_thoughts(model, ask, name, ending):
    llm = model(name)
    for options in (
        {"response_format": Count},
        {"grammar": lx.sampler(llm, Count)},
        {"grammar": lx.json_schema(Count)},
    ):
        choice, prompt = ask(llm, '{"answer": 7}', **options)
        assert prompt.endswith(ending) and choice["message"]["content"] == '{"answer": 7}'


def test_a_call_with_no_constraint_is_the_hosts_own(model):
    ours = model(QWEN_3_5)
    plain = llama_cpp.Llama(ours.model_path, **ONE_THREAD)
    replies = [llm.create_chat_completion(MESSAGES, max_tokens=9, temperature=0) for llm in (ours, plain)]
    assert replies[0]["choices"] == replies[1]["choices"] and replies[0]["usage"] == replies[1]["usage"]


@pytest.mark.parametrize("name", [QWEN_3, QWEN_3_5])
@pytest.mark.parametrize(
    "options",
    [
        {"tools": DEFINITIONS, "tool_choice": NAMED},
        {"functions": [each["function"] for each in DEFINITIONS], "function_call": {"name": "forecast"}},
    ],
)
def test_a_named_tool_keeps_the_hosts_shape(model, name, options):
    llm, written = model(name), json.dumps(ARGUMENTS)
    # Where arguments are JSON, the prompt holds the name and the budget is theirs alone.
    wish, max_tokens = (f" {written}", len(written) + 2) if name == QWEN_3 else (CALLS[name], 200)

    def reply(**more):
        wishing = Wishing(lx.vocabulary(llm), wish)
        return llm.create_chat_completion(MESSAGES, logits_processor=wishing, max_tokens=max_tokens, **options, **more)

    message = reply()["choices"][0]["message"]
    assert (
        message["function_call"] == message["tool_calls"][0]["function"] == {"name": "forecast", "arguments": written}
    )
    deltas = [chunk["choices"][0]["delta"] for chunk in reply(stream=True)]
    functions = [delta["tool_calls"][0]["function"] for delta in deltas if delta["tool_calls"]]
    assert functions == [delta["function_call"] for delta in deltas if delta["function_call"]]
    assert {function["name"] for function in functions} == {"forecast"}
    assert "".join(function["arguments"] for function in functions) == written


def test_every_tokens_log_probability_is_streamed(model):
    llm = lx.Llama(model(QWEN_3).model_path, logits_all=True, **ONE_THREAD)
    options = {"tools": DEFINITIONS, "logprobs": True, "top_logprobs": 1, "max_tokens": 200}
    chunks = llm.create_chat_completion(
        MESSAGES, logits_processor=Wishing(lx.vocabulary(llm), JSON_CALL), stream=True, **options
    )
    entries = [entry for chunk in chunks for entry in (chunk["choices"][0]["logprobs"] or {"content": []})["content"]]
    assert "7 hills" in "".join(entry["token"] for entry in entries)


def test_a_built_in_format_gets_the_fallback(model, ask):
    llm = lx.Llama(model(QWEN_3).model_path, chat_format="alpaca", **ONE_THREAD)
    choice, prompt = ask(llm, JSON_CALL, tools=DEFINITIONS)
    assert "The weather." in prompt and called(choice) == [("forecast", ARGUMENTS)]


def test_mistakes_are_named(model):
    llm = model(QWEN_3)
    with pytest.raises(ValueError, match="The tools are 'forecast', 'clock'"):
        llm.create_chat_completion(MESSAGES, tools=DEFINITIONS, tool_choice={"function": {"name": "rain"}})
    with pytest.raises(TypeError, match="messages must be a list"):
        llm.create_chat_completion("Hi", tools=DEFINITIONS)
    with pytest.raises(lx.BudgetError):
        llm.create_chat_completion(MESSAGES, tools=DEFINITIONS, tool_choice="required", max_tokens=5)
    with pytest.raises(lx.BackendError, match="its own way of calling tools"):
        own_way = lx.Llama(llm.model_path, chat_format="chatml-function-calling", **ONE_THREAD)
        own_way.create_chat_completion(MESSAGES, thinking=True)
