"""The command: its flags, its key, its queue, clients that leave, lost servers, and shutdown."""

import json
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import httpx
import openai
import pytest

from llamacpp_ext._cli import main
from llamacpp_ext._serve import compiling
from llamacpp_ext._serve.constraints import compiled
from llamacpp_ext._serve.errors import ApiError
from scripts import check_serve
from tests.serve.test_api import AS_PET, answered, events, is_pet, text_of
from tests.serve.test_refusals import picture, refusal, with_image
from tests.support.servers import HANG_UP, MockServer, Reply, real_server, streamed
from tests.support.serving import BACK_ENDS, chat_body, front_of, serving, wait_until

# The real model needs minutes for this.
ENDLESS = {"structured_outputs": {"regex": "[a-z ]+"}, "logit_bias": {"2": -100, "0": -100}, "max_tokens": 8000}
# Each pattern and its complement become an automaton of thousands of states.
COSTLY = {"properties": {f"p{n}": {"type": "string", "not": {"pattern": f"{n}a[ab]{{11}}$"}} for n in range(2000)}}


@contextmanager
def pending(front, **fields):
    """A client that has sent its request, and leaves at the end of the block."""
    address, body = urlsplit(front.url), json.dumps(chat_body(**fields)).encode()
    with socket.create_connection((address.hostname, address.port)) as client:
        client.sendall(
            b"POST /v1/chat/completions HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % len(body) + body
        )
        yield client


def complete(front, **fields):
    return front.http.post("/v1/completions", json={"prompt": "a", **fields})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--model"),
        (["--server", "127.0.0.1:1", "--threads", "1"], "--threads cannot be used with --server"),
        (["--model", "m.gguf", "--timeout", "1"], "only with --server"),
        (["--model", "m.gguf", "--api-key", ""], "not empty"),
        (["--model", "m.gguf", "--port", "70000"], "from 0 to 65535"),
        (["--server", "ftp://a", "--port", "0"], "not the address of a server"),
    ],
)
def test_bad_flags(arguments, words, capsys):
    assert main(["serve", *arguments]) == 2
    assert words in capsys.readouterr().err


def test_a_taken_port_is_reported_before_the_model_loads(capsys):
    with MockServer() as other:
        assert main(["serve", "--model", "absent.gguf", "--port", str(other.server_port)]) == 2
    assert "already in use" in capsys.readouterr().err


def test_it_listens_on_loopback_and_keeps_each_key_to_its_side():
    with (
        MockServer(streamed("ok")) as server,
        serving("--server", server.url, "--api-key", "outer", LLAMA_API_KEY="inner") as front,
    ):
        assert urlsplit(front.url).hostname == "127.0.0.1"
        assert front.http.get("/health").status_code == 200
        assert refusal(complete(front), 401)["code"] == "invalid_api_key"
        for key in (b"inner", b"oute", b"\xe9"):
            refusal(front.http.get("/v1/models", headers={"Authorization": b"Bearer " + key}), 401)
        client = openai.OpenAI(base_url=front.url, api_key="outer")
        assert client.completions.create(model="local", prompt="a").choices[0].text == "ok"
        assert {headers["Authorization"] for headers in server.headers} == {"Bearer inner"}


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_full_queue_refuses_and_a_client_that_leaves_frees_its_place(back_end, real_model):
    with front_of(back_end, real_model, 8192, "--parallel", 1, "--queue", 1) as front:
        for stream in (False, True):
            with pending(front, **ENDLESS, stream=stream):
                front.wait_for_requests(1)
                with pending(front, **ENDLESS):
                    front.wait_for_requests(2)
                    response = front.chat()
                    assert (refusal(response, 429)["code"], response.headers["Retry-After"]) == ("queue_full", "1")
                front.wait_for_requests(1)
            front.wait_for_requests(0)
        assert text_of(front.chat(structured_outputs={"choice": ["Hi"]})) == "Hi"


def test_slow_schemas_hold_up_no_other_request(tiny):
    with ExitStack() as clients:
        for number in range(3):
            clients.enter_context(pending(tiny, json_schema=COSTLY | {"title": str(number)}))
        tiny.wait_for_requests(3)
        for number in range(10):
            assert text_of(tiny.chat(json_schema={"const": f"a{number}"})).strip() == f'"a{number}"'
        assert tiny.http.get("/health").json()["requests"] == 3
    tiny.wait_for_requests(0)


@pytest.mark.parametrize(
    ("param", "source"),
    [
        ("json_schema", COSTLY),
        ("grammar", "root ::= " + " | ".join(f'"w{number}" root?' for number in range(20_000))),
        ("structured_outputs.grammar", "start: /[ab]*a[ab]{12}/ /[ab]*b[ab]{12}/"),
    ],
    ids=["schema", "GBNF", "Lark"],
)
def test_compiling_has_a_limit_of_time(param, source, monkeypatch):
    monkeypatch.setattr(compiling, "MOST_SECONDS", 0.01)
    monkeypatch.setattr(compiling, "check_cancelled", lambda: None)
    with pytest.raises(ApiError, match=f"{param} takes more than 0.01 s") as caught:
        compiled(param, source)
    assert (caught.value.status, compiling._slow_lane.locked()) == (400, False)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_finishes_what_is_running_or_waiting(number):
    def when_released(body):
        released.wait()
        return streamed("a", "b")

    released = threading.Event()
    with MockServer(when_released) as server, serving("--server", server.url) as front, ThreadPoolExecutor() as threads:
        try:
            whole, stream = threads.submit(complete, front), threads.submit(complete, front, stream=True)
            front.wait_for_requests(2)
            front.process.send_signal(number)
            with pytest.raises(httpx.TransportError):
                front.wait_for_requests(0)
        finally:
            released.set()
        assert whole.result().json()["choices"][0]["text"] == "ab"
        assert "".join(chunk["choices"][0]["text"] for chunk in events(stream.result())) == "ab"
        assert front.process.wait(60) == 0


def test_a_second_ctrl_c_does_not_wait(real_model):
    with front_of("model", real_model, 8192) as front, pending(front, **ENDLESS, stream=True) as client:
        assert b"200 OK" in client.recv(100)
        front.process.send_signal(signal.SIGINT)
        wait_until(lambda: "Ctrl-C again" in front.log.read_text())
        front.process.send_signal(signal.SIGINT)
        assert front.process.wait(60) == 130


def test_it_survives_the_loss_of_a_server_and_takes_it_back(tiny_model):
    with ExitStack() as stack, ThreadPoolExecutor(4) as threads:
        doomed, survivor = (stack.enter_context(real_server(model=tiny_model, plugin=True)) for _ in range(2))
        front = stack.enter_context(serving("--server", doomed.url, "--server", survivor.url))
        replies = [threads.submit(front.chat, response_format=AS_PET) for _ in range(40)]
        replies[3].result()
        doomed.process.kill()
        assert all(is_pet(text_of(reply.result())) for reply in replies)
        survivor.process.kill()
        assert refusal(front.chat(), 502)["type"] == "server_error"
        assert refusal(front.chat(), 503)["code"] == refusal(front.http.get("/health"), 503)["code"] == "no_server"
        stack.enter_context(real_server(model=tiny_model, plugin=True, port=urlsplit(doomed.url).port))
        wait_until(lambda: front.http.get("/health").status_code == 200)
        assert is_pet(text_of(front.chat(response_format=AS_PET)))


def test_a_broken_answer_is_asked_for_again_unless_some_of_it_was_sent():
    with MockServer(streamed("a", stop_type=None)) as broken, MockServer(streamed("b")) as sound:
        with serving("--server", broken.url, "--server", sound.url) as front:
            assert complete(front).json()["choices"][0]["text"] == "b"
            response = complete(front, stream=True)
            error = events(response)[-1] if response.status_code == 200 else response.json()
            assert "lost before the answer ended" in error["error"]["message"]
        assert (len(broken.bodies()), len(sound.bodies())) == (2, 1)


def test_a_server_that_starts_later_is_found():
    routes = {"/props": [HANG_UP, Reply({"model_path": "/a/m.gguf"})]}
    with MockServer(streamed("b"), **routes) as late, serving("--server", late.url) as front:
        assert f"{late.url} does not answer" in front.log.read_text()
        wait_until(lambda: front.http.get("/health").status_code == 200)
        assert complete(front).status_code == 200
        assert front.http.get("/v1/models").json()["data"][0]["id"] == "m.gguf"


def test_without_the_plugin_a_cut_answer_is_an_error(tiny_model):
    with real_server(model=tiny_model) as server, serving("--server", server.url) as front:
        assert text_of(front.chat(structured_outputs={"choice": ["yes", "no"]})) in ("yes", "no")
        assert refusal(front.chat(structured_outputs={"regex": "a{50}"}))["code"] == "budget_exceeded"


def test_an_image_goes_to_a_server_as_data():
    timings = {"cache_n": 10, "prompt_n": 60, "predicted_n": 2}
    chunks = [{"choices": [{"delta": {"content": "Black"}, "finish_reason": "stop"}], "timings": timings}]
    with MockServer(**{"/v1/chat/completions": Reply(chunks)}) as server, serving("--server", server.url) as front:
        reply = answered(front.chat(**with_image(picture(format="JPEG"))))
    assert (reply.choices[0].message.content, reply.usage.prompt_tokens) == ("Black", 70)
    image, text = server.bodies("/v1/chat/completions")[0]["messages"][0]["content"]
    assert (image["image_url"]["url"][:22], text["text"]) == ("data:image/png;base64,", "What is it?")


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_sample_of_the_load_check(back_end):
    tally = check_serve.run(back_end, requests=150, clients=50)
    assert not tally.faults
    assert min(tally.counts[kind] for kind in ("valid", "refused", "left")) > 0
