"""Tool calls in each family's own format. `scripts/check_templates.py` runs all the templates."""

import copy
import json
import runpy

import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation.openai_choices import Chunks, choice
from tests.chat.conftest import (
    ARGUMENTS,
    CALLS,
    COUNT,
    GEMMA_4,
    GPT_OSS,
    JSON_CALL,
    LLAMA_3,
    MESSAGES,
    PLAIN,
    QWEN_3,
    QWEN_3_5,
    TOOLS,
    joined,
)
from tests.support.data import ROOT
from tests.support.models import smollm_gguf
from tests.support.templates import saying

CLOCK_CALL = '<tool_call>\n{"name": "clock", "arguments": {}}\n</tool_call>'


def called(result):
    return [(call.name, call.arguments) for call in result.tool_calls]


@pytest.mark.parametrize("name", CALLS)
def test_a_call_is_the_models_own_and_feeds_back(model, name):
    with saying(CALLS[name]) as transcript:
        results = list(lx.stream(model(name), MESSAGES, tools=TOOLS, max_tokens=300))
    result, chunks = results[-1], Chunks()
    assert "The weather." in transcript.prompt
    assert (called(result), result.value, result.finish_reason) == ([("forecast", ARGUMENTS)], None, "stop")
    assert result.text == CALLS[name].lstrip()
    assert result.tokens == model(name).tokenize(result.text.encode(), add_bos=False, special=True)
    assert joined([each for result in results for each in chunks(result)]) == choice(result)

    messages = [*MESSAGES, result.message, {"role": "tool", "tool_call_id": result.tool_calls[0].id, "content": "Rain"}]
    before = copy.deepcopy(messages)
    header = "<|channel|>final<|message|>" * (name == GPT_OSS)
    with saying(header + "It rains.") as transcript:
        result = lx.generate(model(name), json.loads(json.dumps(messages)), tools=TOOLS, max_tokens=300)
    assert "Rain" in transcript.prompt.partition("7 hills")[2]
    assert (result.value, result.tool_calls, messages) == ("It rains.", [], before)


@pytest.mark.parametrize("name", [QWEN_3, PLAIN])
def test_the_older_form_of_a_conversation_is_read(model, name):
    call = {"role": "assistant", "content": None, "function_call": {"name": "clock", "arguments": "{}"}}
    with saying() as transcript:
        lx.generate(model(name), [*MESSAGES, call, {"role": "function", "name": "clock", "content": "Noon"}], bool)
    assert "Noon" in transcript.prompt.partition(CLOCK_CALL)[2]


def test_a_call_may_name_its_recipient_after_the_channel(model):
    wish = "hm<|end|><|start|>assistant<|channel|>commentary to=functions.clock json<|message|>{}"
    with saying(wish):
        results = list(lx.stream(model(GPT_OSS), MESSAGES, tools=TOOLS, thinking=True, max_tokens=200))
    assert called(results[-1]) == [("clock", {})]
    assert not any(result.message["content"] for result in results)


@pytest.mark.parametrize("name", [QWEN_3, QWEN_3_5])
def test_text_and_several_calls_follow_thoughts(model, name):
    with saying(f"hm\n</think>\n\nI will look.\n\n{CALLS[name]}\n{CALLS[name]}"):
        results = list(lx.stream(model(name), MESSAGES, tools=TOOLS, thinking=True, max_tokens=600))
    result, chunks = results[-1], Chunks()
    assert called(result) == [("forecast", ARGUMENTS)] * 2
    assert len({call.id for call in result.tool_calls}) == 2
    assert (result.message["content"], result.reasoning) == ("I will look.", "hm")
    assert joined([each for result in results for each in chunks(result)]) == choice(result)


@pytest.mark.parametrize(
    ("options", "wish", "names"),
    [
        ({}, f"{CLOCK_CALL}\n{JSON_CALL}", ["clock", "forecast"]),
        ({"parallel_tool_calls": False}, f"{CLOCK_CALL}\n{JSON_CALL}", ["clock"]),
        ({"tool_choice": "clock"}, JSON_CALL, ["clock"]),
        ({"tool_choice": {"type": "function", "function": {"name": "clock"}}}, JSON_CALL, ["clock"]),
        ({"tool_choice": "required", "tools": TOOLS[1:], "parallel_tool_calls": False}, "No.", ["clock"]),
        ({"tool_choice": "none"}, JSON_CALL, []),
    ],
)
def test_the_choice_of_tools_is_enforced(model, options, wish, names):
    with saying(wish):
        result = lx.generate(model(QWEN_3), MESSAGES, **{"tools": TOOLS, "max_tokens": 200, **options})
    assert [call.name for call in result.tool_calls] == names
    assert ("<tool_call>" in result.text) is bool(names)


def test_a_model_that_may_not_call_does_not_begin_an_imitation(model):
    with saying('<tool_call "clock">'):
        assert "<" not in lx.generate(model(PLAIN), MESSAGES, tools=TOOLS, tool_choice="none", max_tokens=2).text


@pytest.mark.parametrize("name", [QWEN_3, LLAMA_3, PLAIN])
def test_a_spec_is_the_other_way_out(model, name):
    with saying('{"answer": 3}'):
        assert lx.generate(model(name), MESSAGES, COUNT, tools=TOOLS, max_tokens=200).value == {"answer": 3}
    with saying(CALLS[name]):
        assert called(lx.generate(model(name), MESSAGES, COUNT, tools=TOOLS, max_tokens=200))


@pytest.mark.parametrize("name", [QWEN_3, QWEN_3_5, PLAIN])
def test_no_call_begins_that_cannot_finish(model, name):
    outcomes = set()
    for max_tokens in range(1, 180, 16):
        with saying("Well. " + CALLS[name]):
            result = lx.generate(model(name), MESSAGES, tools=TOOLS[:1], max_tokens=max_tokens)
        assert result.tool_calls or "<tool_call>" not in result.text
        assert all(call.arguments.keys() >= {"city", "day"} for call in result.tool_calls)
        outcomes.add(bool(result.tool_calls))
    assert outcomes == {False, True}


@pytest.mark.parametrize("run", [lx.generate, lambda *given, **more: list(lx.stream(*given, **more))[-1]])
def test_an_argument_of_another_type_keeps_its_meaning(model, run):
    with saying(JSON_CALL.replace('"7 hills"', "94103")):
        result = run(
            model(QWEN_3), MESSAGES, tools=TOOLS, parallel_tool_calls=False, max_tokens=200, fast_forward=False
        )
    assert result.tool_calls[0].arguments["city"] == "94103"


@pytest.mark.parametrize(
    ("name", "wish"),
    [
        (GEMMA_4, '<|tool_call>call:tag{tags:[<|"|>a<|"|>,<|"|>b<|"|>,<|"|>a<|"|>]}<tool_call|>'),
        (QWEN_3_5, '<tool_call>\n<function=tag>\n<parameter=tags>\n["a", "b", "a"]'),
    ],
)
def test_a_set_has_no_repeats_in_any_notation(model, name, wish):
    tags = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    with saying(wish):
        tool = {"name": "tag", "parameters": {"properties": {"tags": tags}}}
        (call,) = lx.generate(model(name), MESSAGES, tools=[tool], tool_choice="tag", max_tokens=99).tool_calls
    assert call.arguments["tags"][:2] == ["a", "b"] and call.arguments["tags"].count("a") == 1


@pytest.mark.parametrize(("name", "pointer"), [(QWEN_3, "/0/city"), (QWEN_3_5, "")])
def test_hurried_arguments_are_owned_up_to(model, name, pointer):
    wish, options = CALLS[name].replace("7 hills", "very far " * 12), {"tools": TOOLS, "max_tokens": 140}
    with saying(wish):
        result = lx.generate(model(name), MESSAGES, **options)
        with pytest.raises(lx.BudgetError):
            lx.generate(model(name), MESSAGES, on_budget="raise", **options)
    assert (result.hurried, result.finish_reason) == ([pointer], "budget")
    assert result.tool_calls[0].arguments["city"].startswith("very far")


@pytest.mark.parametrize(
    ("prompt", "options", "error", "message"),
    [
        ("Hi", {"tools": TOOLS}, ValueError, "tools needs messages"),
        (MESSAGES, {"tool_choice": "required"}, ValueError, "needs tools"),
        (MESSAGES, {"tools": TOOLS, "tool_choice": "any"}, ValueError, "The tools are 'forecast', 'clock'"),
        (MESSAGES, {"tools": TOOLS[0]}, lx.ConstraintError, r"Write one tool as \[tool\]"),
        (MESSAGES, {"tools": TOOLS, "parallel_tool_calls": 2}, TypeError, "True or False"),
        (MESSAGES, {"tools": TOOLS, "tool_choice": "required", "max_tokens": 9}, lx.BudgetError, "max_tokens=9"),
        ([{"role": "assistant", "tool_calls": [{"name": "f", "arguments": "{"}]}], {}, ValueError, "Message 0, tool"),
    ],
)
def test_mistakes_are_named(model, prompt, options, error, message):
    with pytest.raises(error, match=message):
        lx.generate(model(QWEN_3), prompt, **options)


def test_the_agent_example_uses_both_tools_and_answers(model, monkeypatch, capsys):
    def call(name, **arguments):
        return f"<tool_call>\n{json.dumps({'name': name, 'arguments': arguments})}\n</tool_call>"

    wishes, prompts, generate = (
        [call("price", fruit="pear"), call("multiply", a=12, b=65), "780 cents."],
        [],
        lx.generate,
    )

    def scripted(*arguments, **options):
        with saying(wishes.pop(0)) as transcript:
            result = generate(*arguments, **options)
        prompts.append(transcript.prompt)
        return result

    monkeypatch.setattr(lx, "generate", scripted)
    example = runpy.run_path(str(ROOT / "examples" / "agent.py"))
    assert example["answer"](model(QWEN_3), example["QUESTION"]) == "780 cents."
    assert capsys.readouterr().out == "price({'fruit': 'pear'}) = 65\nmultiply({'a': 12, 'b': 65}) = 780\n"
    assert "<tool_response>\n780\n</tool_response>" in prompts[-1]


def test_the_agent_example_runs_on_a_model_that_knows_no_tools(capsys):
    llm = lx.Llama(smollm_gguf(), n_ctx=2048, n_threads=1, n_threads_batch=1, verbose=False)
    example = runpy.run_path(str(ROOT / "examples" / "agent.py"))
    assert example["answer"](llm, example["QUESTION"])
    assert capsys.readouterr().out.startswith(("price({'fruit': ", "multiply({"))
