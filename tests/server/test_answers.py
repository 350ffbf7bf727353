"""What is sent, and what is made of the answer."""

import base64
import io

import pytest
from PIL import Image
from pydantic import BaseModel, field_validator

import llamacpp_ext as lx
from llamacpp_ext._engine.scanner import Scanner
from tests.support.servers import MockServer, Reply, completion, streamed

CHAT = "/v1/chat/completions"
MESSAGES = [{"role": "user", "content": "Hello"}]


class Pet(BaseModel):
    name: str
    age: int

    @field_validator("age")
    @classmethod
    def is_plausible(cls, age):
        assert age < 100, "too old"
        return age


def chat_reply(text, reason="stop"):
    return Reply({"choices": [{"message": {"content": text}, "finish_reason": reason}]})


def test_a_request_holds_the_grammar_and_leaves_nothing_to_the_servers_defaults():
    constraint = lx.choice(["yes", "no"], leading_space=True)
    with MockServer(completion(" no")) as mock:
        result = lx.Server(mock.url, model="small").generate('"p"\n', constraint, max_tokens=9, temperature=0.5, seed=3)
    assert result == lx.Result("no", " no", list(b" no"), "stop")
    assert mock.bodies() == [
        {
            **{"prompt": '"p"\n', "grammar": constraint.to_gbnf(), "model": "small", "n_predict": 9},
            **{"temperature": 0.5, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "seed": 3, "ignore_eos": False},
            **{"preserved_tokens": [], "return_tokens": True, "stream": False},
        }
    ]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ({"spec": lx.dynamic(lambda text: None)}, lx.ConstraintError),
        ({"spec": Pet, "max_tokens": 0}, lx.BudgetError),
        ({"temperature": -1}, ValueError),
        ({"min_p": 2}, ValueError),
        ({"chat_template_kwargs": {"mood": "glad"}}, ValueError),
        ({"fast_forward": True}, TypeError),
        ({"typical_p": 0.5}, TypeError),
        ({"prompt": ""}, ValueError),
        ({"prompt": ["p"]}, TypeError),
    ],
)
def test_mistakes_raise_before_any_request(call, error):
    with MockServer() as mock, pytest.raises(error):
        lx.Server(mock.url).stream(**{"prompt": "p", **call})
    assert mock.requests == []


@pytest.mark.parametrize("reply", [completion("Sure!"), completion("Sure", "limit"), completion('{"name": "Rex"')])
def test_an_ignored_grammar_is_an_error(reply):
    with MockServer(reply) as mock, pytest.raises(lx.BackendError, match=r"column \d+: expected.*ignored the grammar"):
        lx.Server(mock.url).generate("p", Pet)


def test_a_stream_shows_nothing_that_breaks_the_constraint():
    shown = []
    with MockServer(streamed("{", "Sure", "!", "!")) as mock, pytest.raises(lx.BackendError, match=r"'\{Sure'"):
        shown += lx.Server(mock.url).stream("p", Pet)
    assert [result.text for result in shown] == ["{"]


def test_a_stream_gives_partial_values_and_then_the_instance():
    with MockServer(streamed('{"name":"R', 'ex",', '"age":3}')) as mock:
        results = list(lx.Server(mock.url).stream("p", Pet))
    assert [(result.value, result.finish_reason) for result in results] == [
        ({"name": "R"}, None),
        ({"name": "Rex"}, None),
        ({"name": "Rex", "age": 3}, None),
        (Pet(name="Rex", age=3), "stop"),
    ]
    assert results[-1].tokens == [0, 1, 2]


def test_a_stream_reads_each_piece_once(monkeypatch):
    sizes, scan = [], Scanner._scan
    monkeypatch.setattr(Scanner, "_scan", lambda self, data: sizes.append(len(data)) or scan(self, data))
    with MockServer(streamed("[", *["1,"] * 300, "1]")) as mock:
        *_, last = lx.Server(mock.url).stream("p", list[int])
    assert last.value == [1] * 301
    assert sum(sizes) <= 3 * len(last.text)


def test_a_validators_refusal_is_a_parse_error():
    with MockServer(completion('{"name":"Rex","age":300}')) as mock, pytest.raises(lx.ParseError, match="too old"):
        lx.Server(mock.url).generate("p", Pet)


@pytest.mark.parametrize("stop_type", ["limit", "word"])
@pytest.mark.parametrize("text", ["", "Go", "Good"])
def test_a_cut_answer_raises_even_if_it_happens_to_match(text, stop_type):
    with MockServer(completion(text, stop_type)) as mock, pytest.raises(lx.BudgetError) as raised:
        lx.Server(mock.url).generate("p", lx.choice(["Good", "Good enough"]))
    assert raised.value.text == text


def test_an_answer_that_lacks_only_its_end_token_is_whole():
    with MockServer(completion("Good enough", "limit")) as mock:
        result = lx.Server(mock.url).generate("p", lx.choice(["Good", "Good enough"]))
    assert (result.value, result.finish_reason) == ("Good enough", "budget")


def test_cut_free_text_is_returned():
    with MockServer(completion("Once", "limit")) as mock:
        assert lx.Server(mock.url).generate("p").finish_reason == "length"


def test_messages_avoid_the_chat_parser_that_moves_reasoning():
    text = "<think>Hm.</think>yes"
    routes = {"/apply-template": Reply({"prompt": "templated"}), CHAT: chat_reply("yes")}
    with MockServer(completion(text), **routes) as mock:
        assert lx.Server(mock.url).generate(MESSAGES, lx.thinking(lx.choice(["yes"]))).text == text
    assert mock.bodies("/apply-template") == [{"messages": MESSAGES}]
    assert [(body["prompt"], body["preserved_tokens"]) for body in mock.bodies()] == [
        ("templated", ["</think>", "<think>"])
    ]


def test_a_gateway_with_only_the_chat_endpoint_serves_messages():
    deltas = [{"role": "assistant", "content": None}, {"content": "y"}, {"content": "es"}]
    events = [*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": []}]
    events += [{"choices": [{"delta": {}, "finish_reason": "stop"}]}, b"data: [DONE]"]
    with MockServer(**{CHAT: [chat_reply("yes"), Reply(events), chat_reply("y", "length"), chat_reply("no")]}) as mock:
        server, constraint = lx.Server(mock.url), lx.choice(["yes"])
        assert server.generate(MESSAGES, constraint, max_tokens=5).value == "yes"
        assert [result.text for result in server.stream(MESSAGES, constraint)] == ["y", "yes", "yes"]
        with pytest.raises(lx.BudgetError):
            server.generate(MESSAGES, constraint)
        with pytest.raises(lx.BackendError, match="does not match"):
            server.generate(MESSAGES, constraint)
    body = mock.bodies(CHAT)[0]
    assert (body["grammar"], body["reasoning_format"], body["max_tokens"]) == (constraint.to_gbnf(), "none", 5)


def test_images_go_in_front_of_the_last_user_message():
    with MockServer(**{CHAT: chat_reply("red")}) as mock:
        lx.Server(mock.url).generate(MESSAGES, lx.choice(["red"]), images=Image.new("RGB", (3, 2), "red"))
    picture, words = mock.bodies(CHAT)[0]["messages"][0]["content"]
    sent = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].partition(",")[2])))
    assert (sent.size, sent.getpixel((0, 0)), words["text"]) == ((3, 2), (255, 0, 0), "Hello")
    assert MESSAGES == [{"role": "user", "content": "Hello"}]


def test_an_approximate_grammar_is_sent_only_on_request_and_its_answer_is_checked():
    labels = [f"label {number}" for number in range(40)]
    schema = {"type": "array", "items": {"enum": labels}, "uniqueItems": True}
    with MockServer([completion('["label 1","label 2"]'), completion('["label 1","label 1"]')]) as mock:
        server = lx.Server(mock.url)
        with pytest.raises(lx.Error, match="approximate"):
            server.generate("p", schema)
        assert server.generate("p", schema, approximate=True).value == ["label 1", "label 2"]
        with pytest.raises(lx.BackendError, match="approximate grammar allows more"):
            server.generate("p", schema, approximate=True)
