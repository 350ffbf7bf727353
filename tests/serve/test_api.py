"""What a reply holds, by the openai package's own types, on a model with random weights."""

import json
import re

import jsonschema
import lark
import openai
import pytest
from openai.types import Completion, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk

import llamacpp_ext as lx
from tests.support.serving import chat_body

PET = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "legs": {"type": "integer", "minimum": 0, "maximum": 8}},
    "required": ["name", "legs"],
}
AS_PET = {"type": "json_schema", "json_schema": {"name": "pet", "strict": True, "schema": PET}}
FEED = {"type": "function", "function": {"name": "feed", "parameters": PET}}
REST = {"type": "function", "function": {"name": "rest"}}
SUMS = 'start: NUMBER ("+" NUMBER)*\nNUMBER: /[0-9]{1,3}/'
LETTERS = {"regex": "[a-z]{20}"}
# Random bytes are not UTF-8, which llama-server fails on.
ONLY_X = {"logit_bias": {"120": 100}}


def answered(response):
    assert response.status_code == 200, response.text
    return ChatCompletion.model_validate(response.json(), strict=True)


def text_of(response):
    return answered(response).choices[0].message.content


def events(response):
    assert response.status_code == 200, response.text
    assert response.headers["content-type"].startswith("text/event-stream")
    *objects, done, rest = response.text.split("\n\n")
    assert (done, rest) == ("data: [DONE]", "")
    return [json.loads(each.removeprefix("data: ")) for each in objects]


def is_pet(text):
    return jsonschema.Draft202012Validator(PET).is_valid(json.loads(text))


def test_models_and_health(tiny):
    listed = tiny.http.get("/v1/models").json()
    assert (listed["object"], [Model.model_validate(each).id for each in listed["data"]]) == ("list", ["tiny.gguf"])
    assert tiny.http.get("/v1/models/tiny.gguf").json() == listed["data"][0]
    assert tiny.http.get("/health").json() == {"status": "ok", "requests": 0}
    assert answered(tiny.chat(**ONLY_X)).model == "tiny.gguf"


@pytest.mark.parametrize(
    ("fields", "is_valid"),
    [
        ({"response_format": AS_PET}, is_pet),
        ({"response_format": {"type": "json_object", "schema": PET}}, is_pet),
        ({"response_format": {"type": "json_object"}}, lambda text: isinstance(json.loads(text), dict)),
        ({"json_schema": PET, "response_format": {"type": "text"}}, is_pet),
        ({"json_schema": {}}, lambda text: [json.loads(text)]),
        ({"grammar": 'root ::= "a"+ "!"'}, re.compile("a+!").fullmatch),
        ({"grammar": lx.json_schema(PET).to_gbnf(max_tokens=40)}, is_pet),
        ({"structured_outputs": {"json": PET}}, is_pet),
        ({"structured_outputs": {"json": json.dumps(PET), "regex": None}}, is_pet),
        ({"structured_outputs": {"json": PET, "disable_any_whitespace": True}}, re.compile(r'\{"name": "').match),
        ({"structured_outputs": {"json_object": True}}, lambda text: isinstance(json.loads(text), dict)),
        ({"structured_outputs": {"regex": r"[0-9]+-é"}}, re.compile("[0-9]+-é").fullmatch),
        ({"structured_outputs": {"choice": ["a|b", "[c]"]}}, ["a|b", "[c]"].__contains__),
        ({"structured_outputs": {"grammar": '# Sums.\nroot ::= [0-9] "+"'}}, re.compile(r"[0-9]\+").fullmatch),
        ({"structured_outputs": {"grammar": SUMS}}, lark.Lark(SUMS).parse),
    ],
)
def test_each_way_to_give_a_constraint_holds_on_both_endpoints(tiny, fields, is_valid):
    reply = answered(tiny.chat(n=3, **fields))
    assert [(each.index, each.finish_reason) for each in reply.choices] == [(0, "stop"), (1, "stop"), (2, "stop")]
    assert all(is_valid(each.message.content) for each in reply.choices)
    completion = tiny.http.post("/v1/completions", json={"prompt": "A pet:", "max_tokens": 40, **fields}).json()
    assert is_valid(Completion.model_validate(completion, strict=True).choices[0].text)


def test_an_answer_that_the_budget_shaped_is_whole_and_says_so(tiny):
    only_letters = {str(token): -100 for token in [*range(97), *range(123, 264)]}
    (choice,) = answered(tiny.chat(response_format=AS_PET, logit_bias=only_letters, max_tokens=30)).choices
    assert (choice.finish_reason, "/name" in choice.hurried, is_pet(choice.message.content)) == ("stop", True, True)
    assert answered(tiny.chat(structured_outputs=LETTERS)).choices[0].hurried == []


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens", "n_predict"])
def test_free_text_is_cut_at_the_limit_and_counted(tiny, name):
    reply = answered(tiny.chat("12345", n=2, **ONLY_X, **{"max_tokens": None, name: 7}))
    assert [(each.message.content, each.finish_reason) for each in reply.choices] == [("x" * 7, "length")] * 2
    # The template adds three control tokens to the five bytes.
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens) == (8, 14, 22)


def test_usage_counts_the_tokens_of_a_split_character(tiny):
    reply = answered(tiny.chat("12345", structured_outputs={"choice": ["é€"]}))
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (8, 5)


def test_sampling_follows_openai(tiny):
    def texts(**fields):
        return [each.message.content for each in answered(tiny.chat(structured_outputs=LETTERS, **fields)).choices]

    assert len(set(texts(n=3))) == 3
    assert len(set(texts(n=3, seed=-5))) == 3
    assert texts(seed=5) == texts(seed=5) != texts(seed=6)
    assert texts(temperature=0) == texts(top_k=1) == texts(top_p=0) == texts(min_p=1)


def test_a_stop_string_ends_free_text(tiny):
    reply = answered(tiny.chat("12345", **ONLY_X, stop=["xxx"]))
    assert (reply.choices[0].message.content, reply.choices[0].finish_reason) == ("", "stop")
    assert reply.usage.prompt_tokens == 8


def test_a_stream_adds_up_to_the_whole_reply(tiny):
    fields = {"structured_outputs": {"regex": "[a-z\u2028é]{12}"}, "n": 2, "temperature": 0}
    whole = answered(tiny.chat(**fields))
    objects = events(tiny.chat(**fields, stream=True, stream_options={"include_usage": True}))
    *chunks, last = (ChatCompletionChunk.model_validate(each, strict=True) for each in objects)
    assert len({chunk.id for chunk in (*chunks, last)}) == 1
    assert [chunk.choices[0].index for chunk in chunks[:2]] == [0, 1]
    assert (last.choices, last.usage, objects[0]["usage"]) == ([], whole.usage, None)
    for index, expected in enumerate(whole.choices):
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == index]
        assert "".join(each.delta.content or "" for each in own) == expected.message.content
        assert [each.finish_reason for each in own] == [None] * (len(own) - 1) + ["stop"]
        assert (own[0].delta.role, own[-1].hurried) == ("assistant", [])
    assert all("usage" not in each and each["choices"] for each in events(tiny.chat(stream=True, **ONLY_X)))


def test_completions_take_a_list_echo_and_stream(tiny):
    client = openai.OpenAI(base_url=tiny.url, api_key="unused")
    fields = {"model": "local", "prompt": ["1", "23"], "n": 2, "echo": True, **ONLY_X}
    expected = [prompt + "x" * 16 for prompt in ("1", "1", "23", "23")]
    reply = client.completions.create(**fields)
    assert ([each.text for each in reply.choices], reply.choices[0].finish_reason) == (expected, "length")
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (3, 64)
    texts = [""] * 4
    for chunk in client.completions.create(**fields, stream=True):
        texts[chunk.choices[0].index] += chunk.choices[0].text
    assert texts == expected


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ("required", {"feed", "rest"}),
        ({"type": "function", "function": {"name": "feed"}}, {"feed"}),
        ({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [REST]}}, {"rest"}),
    ],
)
def test_tool_choice_is_obeyed(tiny, choice, names):
    reply = answered(tiny.chat(tools=[FEED, REST], tool_choice=choice, parallel_tool_calls=False, max_tokens=120, n=4))
    for each in reply.choices:
        (call,) = each.message.tool_calls
        assert (each.finish_reason, call.function.name in names) == ("tool_calls", True)
        arguments = call.function.arguments
        assert is_pet(arguments) if call.function.name == "feed" else json.loads(arguments) == {}
    assert not answered(tiny.chat(tools=[FEED], tool_choice="none", **ONLY_X)).choices[0].message.tool_calls


def test_thoughts_come_apart_from_the_answer(tiny):
    fields = {"reasoning_effort": "minimal", "max_tokens": 200, **ONLY_X}
    reply = answered(tiny.chat(structured_outputs={"choice": ["no"]}, **fields))
    message = reply.choices[0].message
    assert (message.content, set(message.reasoning_content)) == ("no", {"x"})
    assert 60 <= len(message.reasoning_content) <= 64 <= reply.usage.completion_tokens_details.reasoning_tokens
    chunks = events(tiny.chat(structured_outputs={"choice": ["no"]}, stream=True, **fields))
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    assert "".join(delta.get("reasoning_content", "") for delta in deltas) == message.reasoning_content


def test_a_schemas_descriptions_reach_the_model(tiny):
    def prompt_tokens(wrapper, **fields):
        response_format = {"type": "json_schema", "json_schema": wrapper}
        return answered(tiny.chat("12345", response_format=response_format, **fields)).usage.prompt_tokens

    words = "x" * 100
    inner = {"schema": PET | {"properties": PET["properties"] | {"name": {"type": "string", "description": words}}}}
    assert prompt_tokens({"schema": PET}) == prompt_tokens(inner, describe=False) == 8
    listed = prompt_tokens({"schema": PET}, describe=True)
    assert listed > 8
    assert prompt_tokens(inner) >= listed + 100
    assert prompt_tokens({"schema": PET, "description": words}) >= listed + 100


def test_what_clients_send_without_meaning_anything_is_taken(tiny):
    idle = {"user": "u", "logprobs": False, "stop": [], "tools": [], "seed": -1, "suffix": None, "grammar": ""}
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "1"}, {"type": "text", "text": "2"}]},
        {"role": "assistant", "content": "3", "refusal": None, "tool_calls": None, "annotations": [], "audio": None},
        {"role": "user", "content": "4", "name": "Ann"},
    ]
    body = b"\xef\xbb\xbf" + json.dumps(chat_body(messages=messages, **idle, **ONLY_X)).encode()
    assert answered(tiny.http.post("/v1/chat/completions", content=body)).usage.prompt_tokens == 5 + 7
