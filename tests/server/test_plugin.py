"""The plugin in a real llama-server, through plain HTTP."""

import json
import re
from array import array
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

import llamacpp_ext as lx
from llamacpp_ext._cli import main
from llamacpp_ext._grammar.export.embedded import embed
from tests.server.test_real_server import Character
from tests.support.models import smollm_q8
from tests.support.servers import real_server

LETTERS = lx.regex(r"[a-z]{3,}\.")
GRAMMAR = LETTERS.to_gbnf(max_tokens=8)
# The model never ends a word by itself, and never takes the token "ab", so each letter is a token.
BIAS = [[ord("."), -100], [260, -100]]


@pytest.fixture(scope="module")
def running(tiny_model):
    with (
        real_server(model=tiny_model, plugin=True) as server,
        httpx.Client(base_url=server.url, trust_env=False) as http,
    ):
        http.timeout = 300
        yield http, server.process


def ask(http, grammar, **fields):
    body = {"prompt": "p", "grammar": grammar, "n_predict": 40, "logit_bias": BIAS, **fields}
    return http.post("/completion", json=body)


def assert_still_serves(http):
    assert re.fullmatch(r"[a-z]{6}\.", ask(http, GRAMMAR).json()["content"])


def test_twenty_characters_of_twenty_are_valid_at_32_tokens(tmp_path):
    model = smollm_q8(tmp_path)
    (source := tmp_path / "character.json").write_text(json.dumps(Character.model_json_schema()))
    exported = tmp_path / "character.gbnf"
    assert main(["gbnf", str(source), "--max-tokens", "32", "--output", str(exported)]) == 0
    prompt = "A knight, as JSON:"

    with real_server("-np", "4", "-c", "1024", model=model, plugin=True) as running, ThreadPoolExecutor(4) as pool:
        server = lx.Server(running.url)

        def through_the_client(seed):
            return server.generate(prompt, Character, max_tokens=32, temperature=0.8, seed=seed)

        def through_http(seed):
            body = {"prompt": prompt, "grammar": exported.read_text("utf-8"), "n_predict": 32, "seed": seed}
            return httpx.post(f"{running.url}/completion", json=body, timeout=300, trust_env=False).json()

        results, replies = list(pool.map(through_the_client, range(20))), list(pool.map(through_http, range(20, 40)))
    assert all(isinstance(result.value, Character) and 0 < len(result.tokens) < 32 for result in results)
    assert sum(reply["tokens_predicted"] >= 30 for reply in replies) > 10  # The budget is what ends them.
    assert [reply["stop_type"] for reply in replies] == ["eos"] * 20
    assert len({Character.model_validate_json(reply["content"]).name for reply in replies}) > 1


def test_a_server_without_the_plugin_runs_the_rules_of_the_same_file(tiny_model):
    with real_server(model=tiny_model) as server, httpx.Client(base_url=server.url, trust_env=False) as http:
        assert re.fullmatch("[a-z]{40}", ask(http, GRAMMAR).json()["content"])


def test_the_chat_endpoint_has_the_budget_too(running):
    body = {"messages": [{"role": "user", "content": "p"}], "grammar": GRAMMAR, "logit_bias": BIAS}
    (choice,) = running[0].post("/v1/chat/completions", json=body).json()["choices"]
    assert re.fullmatch(r"[a-z]{6}\.", choice["message"]["content"])
    assert choice["finish_reason"] == "stop"


@pytest.mark.parametrize(
    "grammar",
    [
        LETTERS.to_gbnf(),
        f"# llamacpp-ext 0.1 made this\n{LETTERS.to_gbnf()}",
        LETTERS.to_gbnf() + GRAMMAR.split("\n")[0],
    ],
    ids=["plain", "another comment", "the comment after a rule"],
)
def test_other_grammars_go_to_llama_cpp(running, grammar):
    assert re.fullmatch("[a-z]{40}", ask(running[0], grammar).json()["content"])


def test_the_servers_own_schemas_go_to_llama_cpp(running):
    reply = running[0].post("/completion", json={"prompt": "p", "json_schema": {"const": "a"}, "n_predict": 4}).json()
    assert reply["content"].strip() == '"a"'


@pytest.mark.parametrize(
    "grammar",
    [GRAMMAR.replace("\n", "\r\n"), "\ufeff" + GRAMMAR, GRAMMAR.strip(), f"\n# Mine.\n  {GRAMMAR}\n# End.\n"],
    ids=["CRLF", "BOM", "no last line end", "comments"],
)
def test_a_file_runs_as_people_save_it(running, grammar):
    assert re.fullmatch(r"[a-z]{6}\.", ask(running[0], grammar).json()["content"])


def test_a_client_may_change_the_budget(running):
    assert len(ask(running[0], GRAMMAR.replace("max_tokens=8", "max_tokens=21")).json()["content"]) == 20


def test_the_first_version_of_the_format_still_runs(running):
    stored = Path(__file__).with_name("version-1.gbnf").read_text("utf-8")
    reply = ask(running[0], stored, n_predict=200, logit_bias=[[ord('"'), -100]]).json()
    assert reply["tokens_predicted"] <= 30
    assert set(json.loads(reply["content"])) == {"name"}


def words(*values):
    return array("I", values).tobytes()


def slow_program():
    """It allocates little: each of many lexemes names the same large automaton, which is compared each time."""
    count, states = 100_000, 100_000
    edges = [word for state in range(1, states) for word in (0, 1, 97, 97, state)]
    lexemes = [1, 0, 0, 0, 0, 0xFFFFFFFF, 0] * count
    return words(count + 1, 1, 0, 5, count, *range(1, count + 1), *lexemes, states, *edges, 1, 0)


def large_program():
    """A sequence of four literals is inlined two million times."""
    count = 2_000_000
    return words(3, 0, 1, 4, count) + words(1) * count + words(4, 4, 2, 2, 2, 2, 0, 1) + b"a"


RULES = 'root ::= "a"\n'
REFUSED = {
    "cut short": (lambda: GRAMMAR[:100], "damaged"),
    "a changed digit": (lambda: GRAMMAR.replace("base64=", "base64=B", 1), "damaged"),
    "edited rules": (lambda: GRAMMAR.replace("[a-z]", "[a-y]"), "rules were edited"),
    "no budget": (lambda: GRAMMAR.replace("=8", "=-8", 1), "max_tokens is not a whole number"),
    "a newer format": (lambda: GRAMMAR.replace(":1 ", ":2 ", 1), "newer format"),
    "a malformed program": (lambda: embed(words(1, 0, 0, 4, 1, 7), RULES, 8), "malformed"),
    "too small a budget": (lambda: LETTERS.to_gbnf(max_tokens=4), "max_tokens=4 is too small.* needs 5 tokens"),
    "no such token": (lambda: lx.gbnf("root ::= <[9999]>").to_gbnf(max_tokens=8), "can spell no text"),
    "oversized": (lambda: GRAMMAR.replace("base64=", f"base64={b64encode(bytes(17 << 20)).decode()}"), "over 16 MB"),
    "too much memory": (lambda: embed(large_program(), RULES, 8), "more than 256 MB"),
    "too much time": (lambda: embed(slow_program(), RULES, 8), "more than 3 s of CPU time"),
}


@pytest.mark.parametrize(("make", "message"), REFUSED.values(), ids=REFUSED)
def test_a_bad_program_is_an_error_of_its_request_alone(running, make, message):
    response = ask(running[0], make())
    assert response.status_code == 400
    assert re.search(message, response.json()["error"]["message"])
    assert_still_serves(running[0])


def test_a_refusal_leaves_the_other_slot_running(running):
    http = running[0]
    body = {"prompt": "p", "grammar": LETTERS.to_gbnf(200), "logit_bias": BIAS, "stream": True}
    with http.stream("POST", "/completion", json=body) as response:
        assert ask(http, GRAMMAR[:100]).status_code == 400
        events = [json.loads(line[6:]) for line in response.iter_lines() if line]
    assert re.fullmatch(r"[a-z]{198}\.", "".join(event["content"] for event in events))


def test_banning_the_end_token_does_not_free_the_model(running):
    """Stock b9222 aborts here, and newer servers refuse the request."""
    response = ask(running[0], GRAMMAR, ignore_eos=True)
    assert response.status_code == 400 or response.json()["tokens_predicted"] <= 9
    assert_still_serves(running[0])


def test_the_memory_of_kept_tables_is_bounded(running):
    http, process = running

    def resident_megabytes_after(numbers):
        for number in numbers:
            grammar = embed(lx.choice([f"{number}", "a" * 30_000])._program.data, RULES, 8)
            assert ask(http, grammar).json()["content"] == f"{number}"
        return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) / 256

    before = resident_megabytes_after(range(70))
    assert resident_megabytes_after(range(70, 210)) - before < 20
