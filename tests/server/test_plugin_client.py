"""lx.Server on a real llama-server that has the plugin."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

import llamacpp_ext as lx
from llamacpp_ext._cli import main
from llamacpp_ext._client import endpoints
from tests.support.servers import MockServer, Reply, completion, failure, real_server, streamed

LETTERS = lx.regex(r"[a-z]{3,}\.")
# The model never ends a word by itself, and never takes the token "ab", so each letter is a token.
NO_FULL_STOP = {"logit_bias": {ord("."): -100, 260: -100}}
MESSAGES = [{"role": "user", "content": "p"}]
CONTEXT = 256
TAGS = {"type": "array", "items": {"enum": [*"abcdefghijklmnopqrstuvwxyz"]}, "uniqueItems": True, "minItems": 20}


@pytest.fixture(scope="module", params=[(), ("--special",)], ids=["plain", "special"])
def url(request, tiny_model):
    with real_server(*request.param, model=tiny_model, plugin=True) as running:
        yield running.url


@pytest.fixture
def server(url):
    with lx.Server(url) as client:
        yield client


def both_ways(server, *arguments, **options):
    """The result of `generate`, which a stream must end with and never go beyond."""
    result = server.generate(*arguments, **options)
    *partial, last = server.stream(*arguments, **options)
    assert last == result
    assert all(result.text.startswith(part.text) for part in partial)
    return result


@pytest.mark.parametrize("prompt", ["p", MESSAGES], ids=["raw", "chat"])
def test_the_budget_is_kept_and_reported(server, prompt):
    result = both_ways(server, prompt, LETTERS, max_tokens=9, **NO_FULL_STOP)
    assert re.fullmatch(r"[a-z]{7}\.", result.text)
    assert (result.tokens, result.finish_reason, result.hurried) == (list(result.text.encode()), "budget", [""])


def test_an_answer_that_just_fits_is_not_hurried(server):
    result = both_ways(server, "p", LETTERS, max_tokens=5, logit_bias={ord("."): 100, 260: -100})
    assert (len(result.text), result.finish_reason, result.hurried) == (4, "stop", [])


def test_an_answer_with_tokens_to_spare_can_be_hurried(server):
    result = both_ways(server, "p", lx.choice(["a" * 30, "b"]), max_tokens=20, logit_bias={ord("a"): 100})
    assert (result.text, result.finish_reason) == ("b", "budget")


def test_only_the_shaped_values_are_named(server):
    class Note(BaseModel):
        first: bool
        text: str

    bias = {ord("t"): 50, ord("x"): 100, ord(" "): -100, ord("\n"): -100}
    result = both_ways(server, "p", Note, max_tokens=32, logit_bias=bias)
    assert (result.value, result.hurried) == (Note(first=True, text="x" * 7), ["/text"])


@pytest.mark.parametrize("text", ["~", "a~12,3", "~!2", "~~", "~1x", "é~", ""])
def test_an_answer_that_looks_like_a_report_is_kept_whole(server, text):
    constraint = lx.regex(re.escape(text))
    assert server.generate("p", constraint).tokens == list(text.encode())
    *_, last = server.stream("p", constraint)
    assert (last.text, last.finish_reason) == (text, "stop")


@pytest.mark.parametrize("max_tokens", [None, 200, 10_000])
def test_the_budget_is_cut_to_the_room_in_the_context(server, max_tokens):
    result = both_ways(server, "p" * 230, LETTERS, max_tokens=max_tokens, **NO_FULL_STOP)
    assert (len(result.text), result.finish_reason) == (CONTEXT - 230 - 2, "budget")


def test_the_chat_endpoint_has_the_room_too(server, monkeypatch):
    monkeypatch.setattr(endpoints, "_templated", lambda *_: None)
    result = both_ways(server, [{"role": "user", "content": "p" * 220}], LETTERS, **NO_FULL_STOP)
    assert LETTERS.matches(result.text) and 25 < len(result.text) < CONTEXT - 220
    assert result.finish_reason == "budget"


@pytest.mark.parametrize(
    ("prompt", "max_tokens", "message"),
    [("p", 4, "needs 5 tokens"), ("p" * 252, 9, "needs 5 tokens.*takes 252 of .* 256"), ("p" * 300, 9, "room for 0")],
    ids=["max_tokens", "a nearly full context", "a full context"],
)
def test_too_little_room_is_refused_before_the_model_runs(server, prompt, max_tokens, message):
    with pytest.raises(lx.BudgetError, match=message):
        server.generate(prompt, LETTERS, max_tokens=max_tokens)


def test_what_gbnf_cannot_say_is_exact(server):
    constraint = lx.json_schema(TAGS)
    with pytest.raises(lx.LimitError):
        constraint.to_gbnf()
    options = {"max_tokens": 100, "logit_bias": {ord("a"): 100}}
    # The budget shapes this answer, so `generate` has a second try and differs from the stream.
    for result in (server.generate("p", constraint, **options), list(server.stream("p", constraint, **options))[-1]):
        assert len(set(result.value)) == len(result.value) >= 20


def test_tokens_may_be_named_by_id(server):
    result = server.generate("p", lx.gbnf('root ::= <[97]> <[258]> "b"'))
    assert (result.text, result.tokens) == ("a<|im_start|>b", [97, 258, 98])


def test_thoughts_have_their_own_limit(server):
    constraint = lx.thinking(lx.choice(["y"]), max_tokens=3)
    result = server.generate("p", constraint, max_tokens=100, logit_bias={ord("x"): 100, ord("<"): 50})
    assert result.text.count("x") <= 3 and result.text.endswith("y")


def test_dynamic_is_still_refused_and_a_lacking_token_is_named(server):
    with pytest.raises(lx.ConstraintError, match="dynamic"):
        server.generate("p", lx.dynamic(lambda text: None))
    with pytest.raises(lx.ConstraintError, match="can spell no text"):
        server.generate("p", lx.gbnf("root ::= <[9999]>"))


def test_slots_keep_their_own_budgets(server):
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda size: server.generate("p", LETTERS, max_tokens=size, **NO_FULL_STOP).text, range(5, 25))
    assert [len(text) for text in texts] == list(range(4, 24))


def test_the_command_line_uses_it(url, capsys):
    arguments = ["--regex", r"[a-z]{3,}\.", "--server", url, "--prompt", "p", "--max-tokens", "6"]
    assert main(["generate", *arguments, "--logit-bias", "46-100", "--logit-bias", "260-100"]) == 0
    assert re.fullmatch(r"[a-z]{4}\.\n", capsys.readouterr().out)


def test_a_restart_with_or_without_the_plugin_is_noticed(tiny_model):
    with real_server(model=tiny_model) as running:
        server, port = lx.Server(running.url), int(running.url.rpartition(":")[2])
        with pytest.raises(lx.BudgetError, match="cut off"):
            server.generate("p", LETTERS, max_tokens=9, **NO_FULL_STOP)
        with pytest.raises(lx.LimitError):
            server.generate("p", TAGS)
    with real_server(model=tiny_model, plugin=True, port=port, wait=False):
        assert server.generate("p", LETTERS, max_tokens=9, **NO_FULL_STOP).finish_reason == "budget"


def test_a_model_that_is_freed_and_loaded_again_keeps_the_budget(tiny_model):
    with real_server("--sleep-idle-seconds", "1", model=tiny_model, plugin=True) as running:
        server = lx.Server(running.url)
        first = server.generate("p", LETTERS, max_tokens=9, **NO_FULL_STOP)
        while not server._connection.probe("/props")[1]["is_sleeping"]:
            time.sleep(0.1)
        assert server.generate("p", LETTERS, max_tokens=9, **NO_FULL_STOP) == first


PROPERTIES = {"/props": Reply({"default_generation_settings": {"n_ctx": 4096}})}


def test_a_server_is_tried_once_and_gets_no_rules():
    with MockServer([completion("~~"), completion("abc.")], **PROPERTIES) as mock:
        server = lx.Server(mock.url)
        assert [server.generate("p", LETTERS, max_tokens=9).text for _ in range(2)] == ["abc."] * 2
    assert [body["grammar"].partition("\n")[2] for body in mock.bodies()] == ['root ::= ""\n'] * 3


@pytest.mark.parametrize("reply", [completion, streamed], ids=["generate", "stream"])
def test_a_server_that_loses_the_plugin_unseen_is_asked_again_with_rules(reply):
    """The empty text would match, but it is not the model's answer."""
    with MockServer([completion("~~"), reply(""), completion(""), reply("aa")], **PROPERTIES) as mock:
        server, constraint = lx.Server(mock.url), lx.regex("a*")
        call = server.generate if reply is completion else lambda *given, **more: [*server.stream(*given, **more)][-1]
        assert call("p", constraint, max_tokens=9).text == "aa"
    assert mock.bodies()[-1]["grammar"] == constraint.to_gbnf()


@pytest.mark.parametrize(
    ("reply", "error", "message"),
    [
        (completion("abc~!2"), lx.LimitError, "broke off.*limits"),
        (completion("abc.~!6"), lx.BackendError, "broke off.*does not allow"),
        (failure(400, "Failed: llamacpp-ext plugin, error 2: too slow."), lx.LimitError, "too slow"),
        (failure(400, "Failed: llamacpp-ext plugin, error 4: malformed."), lx.BackendError, "older llamacpp-ext"),
        (completion("ABC"), lx.BackendError, "does not match"),
    ],
)
def test_the_plugins_failures_keep_their_kind(reply, error, message):
    with MockServer([completion("~~"), reply], **PROPERTIES) as mock, pytest.raises(error, match=message):
        lx.Server(mock.url).generate("p", LETTERS, max_tokens=9)
