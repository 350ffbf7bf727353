"""A bad request gets OpenAI's error object, with the cause and the field."""

import base64
import io
import json

import PIL.Image
import pytest

from tests.support.servers import MockServer
from tests.support.serving import chat_body, serving

TOOL = {"type": "function", "function": {"name": "f"}}


def refusal(response, status=400):
    assert response.status_code == status, response.text
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error


def picture(size=(4, 4), format="PNG", mode="RGB"):
    PIL.Image.new(mode, size).save(file := io.BytesIO(), format)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def with_image(url):
    return {"content": [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is it?"}]}


@pytest.mark.parametrize(
    ("fields", "param", "words"),
    [
        ({"messages": None}, "messages", "is required"),
        ({"messages": []}, "messages", "at least 1 item"),
        ({"messages": ["Hello"]}, "messages.0", "dictionary"),
        ({"messages": [{"role": "robot", "content": ""}]}, "messages.0.role", "'robot'"),
        ({"messages": [{"role": "user"}]}, "messages.0.content", "must be a string"),
        ({"messages": [{"role": "assistant", "tool_calls": [{}]}]}, None, "Message 0, tool call 0"),
        ({"messages": [{"role": "assistant", "tool_calls": [{"id": 5}]}]}, "messages.0.tool_calls.0.id", "string"),
        ({"content": "long " * 20_000}, None, "context"),
        ({"logit_bias": {"1": 101}}, "logit_bias", "100"),
        ({"response_format": {"type": "json_object", "json_schema": {"schema": {}}}}, "response_format", "its type"),
        ({"content": [{"type": "input_audio"}]}, "messages.0.content.0", "input_audio"),
        ({"content": "long " * 1000}, None, "context"),
        (with_image("data:image/png;base64,AAAA"), "messages.0.content.0.image_url", "not a whole PNG"),
        (with_image(picture()[:-30]), "messages.0.content.0.image_url", "not a whole PNG"),
        (with_image(picture(format="TIFF")), "messages.0.content.0.image_url", "not a whole PNG"),
        (with_image(picture()), None, "image"),
        ({"temperature": "0.5"}, "temperature", "must be a valid number, not '0.5'"),
        ({"temperature": -1}, "temperature", "greater than or equal to 0"),
        ({"max_tokens": 0}, "max_tokens", "greater than or equal to 1"),
        ({"max_tokens": True}, "max_tokens", "integer"),
        ({"max_completion_tokens": 5}, "max_tokens", "disagree"),
        ({"n": 129}, "n", "128"),
        ({"stop": 5}, "stop", "a valid string or a valid list"),
        ({"stop": ["a"] * 65}, "stop", "up to 64"),
        ({"stop": ""}, None, "empty"),
        ({"logit_bias": {"99999": 1}}, None, "outside the vocabulary"),
        ({"logit_bias": {"word": 1}}, None, "logit_bias"),
        ({"logprobs": True}, "logprobs", "not supported"),
        ({"mirostat": 2}, "mirostat", "not supported"),
        ({"modalities": ["audio"]}, "modalities", "not supported"),
        ({"functions": [{"name": "f"}]}, "functions", "Use tools"),
        ({"guided_json": {}}, "guided_json", "Use structured_outputs.json"),
        ({"structured_outputs": {"whitespace_pattern": " "}}, "structured_outputs.whitespace_pattern", "not supported"),
        ({"structured_outputs": {"regex": "(a"}}, "structured_outputs.regex", "("),
        ({"structured_outputs": {"choice": []}}, "structured_outputs.choice", "options"),
        ({"structured_outputs": {"regex": "a", "choice": ["a"]}}, "structured_outputs.regex", "one constraint"),
        ({"grammar": "root ::= a"}, "grammar", "line 1"),
        ({"grammar": 'root ::= "a"', "json_schema": {}}, "json_schema", "one constraint"),
        ({"json_schema": {"properties": {"a": {"type": "strng"}}}}, "json_schema", "#/properties/a"),
        ({"json_schema": {"const": "x" * 100}}, None, "too small"),
        ({"response_format": {"type": "yaml"}}, "response_format", "yaml"),
        ({"response_format": {"type": "json_schema", "json_schema": {}}}, "response_format", "schema"),
        ({"response_format": {"type": "json_object", "schema": 5}}, "response_format", "5"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": None}}}, "response_format", "schema"),
        ({"tools": [{"type": "web_search"}]}, "tools", "web_search"),
        ({"tools": [TOOL, TOOL]}, "tools", "two tools"),
        ({"tools": [TOOL], "tool_choice": {"type": "function", "function": {"name": "g"}}}, None, "'f'"),
        ({"tool_choice": "required"}, None, "needs tools"),
        ({"reasoning_effort": "some"}, "reasoning_effort", "'medium'"),
        ({"chat_template_kwargs": {"messages": []}}, "chat_template_kwargs", "cannot set messages"),
        ({"chat_template_kwargs": {"chat_template": "x"}}, "chat_template_kwargs", "cannot set chat_template"),
    ],
)
def test_a_bad_field_is_named(tiny, fields, param, words):
    for stream in (False, True):
        error = refusal(tiny.chat(**fields, stream=stream))
        assert (error["type"], error["param"]) == ("invalid_request_error", param)
        assert words in error["message"]


@pytest.mark.parametrize(
    "fields", [{"prompt": []}, {"prompt": [1, 2]}, {"suffix": "x"}, {"best_of": 2}, {"logprobs": 0}]
)
def test_completions_refuse_what_they_cannot_do(tiny, fields):
    assert [refusal(tiny.http.post("/v1/completions", json={"prompt": "a", **fields}))["param"]] == list(fields)


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b'{"n": NaN}', b'{"a": "\\ud800"}', b"[" * 100_000])
def test_a_body_that_is_no_json_object(tiny, body):
    assert refusal(tiny.http.post("/v1/chat/completions", content=body))["code"] == "invalid_json"


def test_other_routes(tiny):
    assert "/v1/chat/completions" in refusal(tiny.http.post("/v1/responses"), 404)["message"]
    assert refusal(tiny.http.get("/v1/completions"), 405)["code"] == "unknown_url"


def test_sizes_have_limits(tiny):
    large = json.dumps(chat_body("x" * (16 << 20))).encode()
    for content in (large, iter([large])):
        assert refusal(tiny.http.post("/v1/chat/completions", content=content), 413)["code"] == "request_too_large"
    assert "pixels" in refusal(tiny.chat(**with_image(picture((7000, 7000), mode="1"))), 413)["message"]
    assert refusal(tiny.chat(structured_outputs={"choice": ["x" * (2 << 20)]}))["code"] == "constraint_too_costly"


def test_a_request_opens_no_file_module_or_url(tiny_model, tmp_path):
    (schema := tmp_path / "secret.json").write_text('{"const": "SECRET"}')
    (tmp_path / "secret.lark").write_text('start: WORD\nWORD: "SECRET"')
    (tmp_path / "secret.gbnf").write_text('root ::= "SECRET"')
    (tmp_path / "secret.py").write_text("print('SECRET'); Thing = int")
    PIL.Image.new("RGB", (4, 4)).save(image := tmp_path / "secret.png")
    with MockServer() as site, serving("--model", tiny_model, "--threads", 1, cwd=tmp_path) as front:
        for name in (f"{site.url}/secret.json", schema.as_uri(), str(schema), schema.name, "secret:Thing"):
            function = {"name": "f", "parameters": {"properties": {"a": {"$ref": name}}}}
            for fields in (
                {"json_schema": {"$ref": name}},
                {"json_schema": {"$id": f"{tmp_path.as_uri()}/", "$ref": name}},
                {"structured_outputs": {"json": name}},
                {"response_format": {"type": "json_object", "schema": name}},
                {"tools": [{"type": "function", "function": function}]},
            ):
                assert "SECRET" not in refusal(front.chat(**fields))["message"]
        for grammar in ("secret.lark", "secret.gbnf", *(f"start: WORD\n%import {dot}secret.WORD" for dot in ("", "."))):
            refusal(front.chat(grammar=grammar))
            refusal(front.chat(structured_outputs={"grammar": grammar}))
        for name in (f"{site.url}/secret.png", image.as_uri(), str(image)):
            assert "fetches no URL" in refusal(front.chat(**with_image(name)))["message"]
            refusal(front.chat([{"type": "image", "path": name, "url": name}]))
        assert (site.requests, "SECRET" in front.log.read_text()) == ([], False)
