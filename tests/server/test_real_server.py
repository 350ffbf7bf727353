"""A real llama-server with SmolLM2."""

import json
from typing import Literal

import httpx
import pytest
from PIL import Image
from pydantic import BaseModel, Field

import llamacpp_ext as lx
from llamacpp_ext._cli import main
from llamacpp_ext._client import endpoints
from llamacpp_ext._client import server as server_module
from tests.support.servers import real_server

KEY = "test-key"
MESSAGES = [{"role": "user", "content": "Describe a knight as JSON."}]


class Character(BaseModel):
    name: str = Field(min_length=3, max_length=10)
    age: int
    armor: Literal["leather", "chainmail", "plate"]
    weapon: Literal["sword", "axe", "mace", "spear", "bow", "crossbow"]
    strength: int


@pytest.fixture(scope="module")
def url():
    with real_server("--api-key", KEY) as running:
        yield running.url


@pytest.fixture
def server(url):
    with lx.Server(url, api_key=KEY) as client:
        yield client


def complete_with_exported_file(url, source, prompt):
    """No lx.Server here: only the exported file reaches llama-server."""
    exported = source.with_suffix(".gbnf")
    assert main(["gbnf", str(source), "--output", str(exported)]) == 0
    body = {"prompt": prompt, "grammar": exported.read_text("utf-8"), "n_predict": 200, "temperature": 0}
    headers = {"Authorization": f"Bearer {KEY}"}
    return httpx.post(f"{url}/completion", json=body, headers=headers, timeout=300, trust_env=False).json()["content"]


def test_an_exported_schema_gives_a_valid_character(url, tmp_path):
    (source := tmp_path / "character.json").write_text(json.dumps(Character.model_json_schema()))
    assert 3 <= len(Character.model_validate_json(complete_with_exported_file(url, source, "A knight:")).name) <= 10


def test_an_exported_list_gives_one_of_a_thousand_choices(url, tmp_path):
    options = [f'My mood is "good" ({points} points of 1000)' for points in range(1000)]
    (source := tmp_path / "moods.txt").write_text("\n".join(options))
    assert complete_with_exported_file(url, source, "How are you?\n") in options


def test_a_chat_streams_a_character(server):
    *partial, last = server.stream(MESSAGES, Character, max_tokens=200)
    assert last.value == Character.model_validate_json(last.text)
    assert last.finish_reason == "stop"
    assert len(partial) == len(last.tokens)
    assert all(last.text.startswith(result.text) and result.finish_reason is None for result in partial)


def test_a_seed_repeats_a_sample(server):
    texts = [server.generate("Once", lx.regex("[a-z ]{12}"), temperature=2, seed=seed).text for seed in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize("prompt", ["Answer:", MESSAGES], ids=["raw", "chat"])
@pytest.mark.parametrize("text", ["  yes \n", "龘😀", "<think>a</think> b"])
def test_the_text_is_what_the_grammar_accepted(server, prompt, text):
    assert server.generate(prompt, lx.choice([text])).text == text
    assert list(server.stream(prompt, lx.choice([text])))[-1].text == text


@pytest.mark.parametrize(
    "grammar", ['root ::= "a" <|im_start|> "b"', 'root ::= "<|im_start|>" "b"'], ids=["as a token", "as text"]
)
def test_a_control_token_stays_in_the_text(server, grammar):
    # After this prompt the model's likeliest token is the control token itself.
    prompt, constraint = "<|im_start|>user\nHi<|im_end|>\n", lx.gbnf(grammar)
    for result in (server.generate(prompt, constraint), list(server.stream(prompt, constraint))[-1]):
        assert result.text.endswith("<|im_start|>b")
        assert 1 in result.tokens


def test_the_chat_endpoint_keeps_spaces_and_reasoning_too(server, monkeypatch):
    monkeypatch.setattr(endpoints, "_templated", lambda *_: None)
    text = " <think>a</think> b "
    assert server.generate(MESSAGES, lx.choice([text])).text == text
    assert list(server.stream(MESSAGES, lx.choice([text])))[-1].text == text
    with pytest.raises(lx.BudgetError):
        server.generate(MESSAGES, lx.choice([text]), max_tokens=2)


def test_a_grammar_that_the_server_cannot_load_is_an_error(server, monkeypatch):
    monkeypatch.setattr(server_module, "grammar_fields", lambda *_: {"grammar": "root ::= ("})
    with pytest.raises(lx.BackendError):
        server.generate("Hello", Character, max_tokens=4)
    with pytest.raises(lx.BackendError):
        list(server.stream("Hello", Character))


def test_a_cut_answer_raises_with_the_text_so_far(server):
    with pytest.raises(lx.BudgetError) as raised:
        server.generate("A knight:", Character, max_tokens=4)
    assert raised.value.text.lstrip().startswith("{")


def test_a_cut_inside_a_character_is_no_mismatch(server):
    with pytest.raises(lx.BudgetError) as raised:
        server.generate("Hi", lx.choice([" 龘"]), max_tokens=2)
    assert raised.value.text == " "


def test_the_end_token_counts_and_is_not_among_the_tokens(server):
    constraint = lx.choice([" no"])
    count = len(server.generate("Say", constraint).tokens)
    reasons = [server.generate("Say", constraint, max_tokens=count + extra).finish_reason for extra in (0, 1)]
    assert reasons == ["budget", "stop"]


def test_the_servers_refusals_keep_their_cause(server, url):
    with pytest.raises(lx.BackendError, match="context size"):
        server.generate("a " * 600)
    with pytest.raises(lx.BackendError, match="mmproj"):
        server.generate("What is this?", images=Image.new("RGB", (8, 8)))
    with pytest.raises(lx.BackendError, match="API key"):
        lx.Server(url).generate("Hello")


def test_a_server_that_is_still_loading_and_has_awkward_defaults():
    with real_server("--special", "--ignore-eos", wait=False) as running:
        server = lx.Server(running.url, retries=20)
        assert server.generate("Say", lx.choice([" no"])).text == " no"
        assert list(server.stream("Say", lx.choice([" no"])))[-1].text == " no"
