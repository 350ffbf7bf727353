"""The start token and the shared options, on a real llama-server with a tiny random model whose token b is byte b."""

import math
import threading

import pytest
from gguf import TokenType

import llamacpp_ext as lx
from llamacpp_ext._client import connection
from llamacpp_ext._engine.gguf_vocabulary import _CHARACTERS
from tests.support.models import write_gguf
from tests.support.servers import MockServer, completion, failure, real_server

MESSAGES = [{"role": "user", "content": "Hi"}]
LETTERS = dict.fromkeys(range(ord("a"), ord("z") + 1), 100)
END = 257


@pytest.fixture(scope="module", params=[True, False], ids=["adds a start token", "adds none"])
def url(request, tmp_path_factory):
    tokens = [(spelling, TokenType.NORMAL) for spelling in _CHARACTERS]
    tokens += [(spelling, TokenType.CONTROL) for spelling in ("<s>", "<|im_end|>", "<|im_start|>")]
    tokenizer = {"pre": "gpt-2", "merges": ["a b"], "bos_token_id": 256, "eos_token_id": END}
    path = tmp_path_factory.mktemp("models") / "tiny.gguf"
    write_gguf(path, tokens, weights=True, add_bos_token=request.param, **tokenizer)
    template = "{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}{{ mood }}"
    with real_server("--jinja", "--chat-template", template, model=path) as running:
        yield running.url


@pytest.fixture
def server(url):
    with lx.Server(url) as client:
        yield client


@pytest.fixture
def events(monkeypatch):
    """All that the server says. The last event of a completion repeats the prompt as the model got it."""
    seen, send = [], connection.Connection.events

    def recording(*arguments):
        for event in send(*arguments):
            seen.append(event)
            yield event

    monkeypatch.setattr(connection.Connection, "events", recording)
    return seen


@pytest.mark.parametrize(("prompt", "expected"), [("<s>Hi", "<s>Hi"), ("<s>", "<s>"), (MESSAGES, "<s>Hi")])
def test_the_start_token_stands_once(server, events, prompt, expected):
    server.generate(prompt, lx.choice(["a"]))
    assert events[-1]["prompt"] == expected


def test_the_template_gets_its_variables(server, events):
    server.generate(MESSAGES, lx.choice(["a"]), chat_template_kwargs={"mood": ", gladly"})
    assert events[-1]["prompt"] == "<s>Hi, gladly"


def test_logit_bias(server):
    code = lx.regex("[a-f]{3}-[0-9]{2}")
    assert server.generate("Hi", code, logit_bias={ord("c"): 100, str(ord("7")): 100, ord("z"): 999}).text == "ccc-77"
    assert server.generate("Hi", lx.regex("x{1,4}"), logit_bias={END: -math.inf}).text == "xxxx"
    with pytest.raises(ValueError, match="outside the vocabulary of 259"):
        server.generate("Hi", logit_bias={259: 1})


@pytest.mark.parametrize("penalty", [{"presence_penalty": 90}, {"frequency_penalty": 90}, {"repeat_penalty": 9}])
def test_a_penalty_counts_the_whole_answer(server, penalty):
    bias = dict.fromkeys(range(33, 127), 100)
    assert len(set(server.generate(" ", max_tokens=90, logit_bias=bias).text)) < 90
    assert len(set(server.generate(" ", max_tokens=90, logit_bias=bias, **penalty).text)) == 90


@pytest.mark.parametrize("narrowing", [{"top_p": 0.9}, {"min_p": 0.1}])
def test_the_temperature_comes_before_the_filters(server, narrowing):
    options = {"max_tokens": 40, "seed": 1, "logit_bias": {ord("a"): 10_000, ord("b"): 9_970}, **narrowing}
    assert set(server.generate("Hi", temperature=1, **options).text) == {"a"}
    assert set(server.generate("Hi", temperature=300, **options).text) == {"a", "b"}


def test_a_stop_string_ends_free_text(server):
    options = {"max_tokens": 20, "logit_bias": LETTERS, "presence_penalty": 50}
    whole = server.generate("1", **options).text
    *partial, last = server.stream("1", stop=[whole[5:8], whole[2] + "!"], **options)
    assert last == lx.Result(whole[:5], whole[:5], list(whole[:5].encode()), "stop")
    assert [result.text for result in partial] == [whole[:length] for length in (1, 2, 4, 5)]
    assert server.generate("1", stop=whole[5:8], **options) == last


def test_a_stop_string_ends_a_constrained_text_only_where_it_is_complete(server):
    result = server.generate("Hi", lx.regex("x--y(--z)*"), stop="--", logit_bias={END: -100})
    assert result == lx.Result("x--y", "x--y", list(b"x--y"), "stop")
    assert server.generate("Hi", lx.choice(["x-"]), stop="--").text == "x-"


def test_a_list_runs_parallel_requests_at_once_and_a_failure_stays_alone():
    together = threading.Barrier(3, timeout=30)

    def answer(body):
        together.wait()
        return failure(400, "no") if body["prompt"] == "bad" else completion(body["prompt"].upper())

    with MockServer(answer) as mock, lx.Server(mock.url) as server:
        assert [result.text for result in server.generate(list("abcdef"), None, parallel=3)] == list("ABCDEF")
        with pytest.raises(lx.BackendError, match="That was prompt 1") as raised:
            server.generate(["a", "bad", "c"])
        assert [getattr(result, "text", None) for result in raised.value.results] == ["A", None, "C"]
        assert server.generate([]) == []
