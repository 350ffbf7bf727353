"""Addresses, keys, retries and broken connections."""

import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

import llamacpp_ext as lx
from llamacpp_ext._client import connection
from tests.support.data import ROOT
from tests.support.servers import HANG_UP, MockServer, Reply, completion, failure, streamed


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses, which take no time but move its clock."""
    taken = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken)))
    return taken


def test_importing_the_package_imports_no_http_client():
    script = "import sys, llamacpp_ext as lx, llamacpp_ext._cli; lx.Server; sys.exit('httpx' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


@pytest.mark.parametrize("form", ["http://{}", "http://{}/", "http://{}/v1", "http://{}/v1/", "{}", " {}\n"])
def test_an_address_may_be_written_in_the_usual_ways(form):
    with MockServer(completion("a")) as mock:
        assert lx.Server(form.format(mock.url.removeprefix("http://"))).generate("p").text == "a"


def test_a_path_prefix_is_kept():
    with MockServer(**{"/llm/completion": completion("a")}) as mock:
        assert lx.Server(f"{mock.url}/llm/v1").generate("p").text == "a"


@pytest.mark.parametrize("url", ["", "ftp://127.0.0.1", "http://", "http://127.0.0.1:port", "http://127.0.0.1:99999"])
def test_what_is_no_address_is_refused(url):
    with pytest.raises(ValueError, match="not the address of a server"):
        lx.Server(url)


@pytest.mark.parametrize("options", [{"timeout": 0}, {"retries": -1}, {"api_key": "secret\n"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))) as raised:
        lx.Server("http://127.0.0.1:8080", **options)
    assert "secret" not in str(raised.value)


def test_credentials_are_sent_and_never_shown():
    with MockServer(failure(401, "Invalid API Key")) as mock:
        for server in (lx.Server(mock.url, api_key="secret"), lx.Server(mock.url.replace("//", "//me:secret@"))):
            with pytest.raises(lx.BackendError, match=r"401.*API key") as raised:
                server.generate("p")
            assert "secret" not in f"{raised.value} {server!r}"
    assert [headers["Authorization"] for headers in mock.headers] == ["Bearer secret", "Basic bWU6c2VjcmV0"]


def test_a_proxy_in_the_environment_is_not_used_for_loopback(monkeypatch):
    with MockServer(completion("a")) as mock, MockServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert lx.Server(mock.url).generate("p").text == "a"
    assert proxy.requests == []


def test_a_loading_or_busy_server_is_waited_for(pauses):
    replies = [failure(503, "Loading model"), HANG_UP, failure(429, "busy", [("Retry-After", "3")]), completion("a")]
    with MockServer(replies) as mock:
        assert lx.Server(mock.url).generate("p").text == "a"
    assert pauses == [0.25, 0.5, 3]


@pytest.mark.parametrize(("options", "requests"), [({}, 9), ({"retries": 0}, 1), ({"retries": 99, "timeout": 2}, 4)])
def test_waiting_ends(pauses, options, requests):
    with MockServer(failure(503, "Loading model")) as mock, pytest.raises(lx.BackendError, match="Loading model"):
        lx.Server(mock.url, **options).generate("p")
    assert len(mock.requests) == requests


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        (failure(400, "too long"), 1, "HTTP 400: too long"),
        (failure(500, "broken"), 1, "HTTP 500: broken"),
        (Reply(b"Bad Gateway", 502), 3, "HTTP 502: Bad Gateway"),
        (HANG_UP, 3, "connection was lost"),
        (None, 1, "Is this the address of a llama-server"),
        (Reply(b"<html>"), 1, "expected a JSON object"),
        (Reply({"answer": 1}), 1, "not a llama-server's answer"),
        (Reply({"content": None}), 1, "not a llama-server's answer"),
    ],
)
def test_other_failures_are_reported_soon(pauses, reply, requests, message):
    with MockServer(reply) as mock, pytest.raises(lx.BackendError, match=message):
        lx.Server(mock.url).generate("p")
    assert len(mock.requests) == requests


def test_a_server_that_is_gone_is_named(pauses):
    with MockServer() as mock:
        server = lx.Server(mock.url)
    with pytest.raises(lx.BackendError, match=f"{mock.url}: cannot connect"):
        server.generate("p")


def test_a_silent_server_times_out_and_is_not_asked_again():
    with MockServer(lambda _: mock.closing.wait() and HANG_UP) as mock:
        with pytest.raises(lx.BackendError, match=r"timed out after 0\.3 s"):
            lx.Server(mock.url, timeout=0.3).generate("p")
        while not mock.requests:
            time.sleep(0.01)
        assert len(mock.requests) == 1


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ([], "lost before the answer ended"),
        ([{"error": {"message": "oom"}}], "oom"),
        ([b'error: {"message": "oom"}'], "oom"),
    ],
)
def test_a_stream_that_breaks_off_is_an_error_and_is_not_repeated(ending, message):
    with MockServer(Reply(streamed("a", stop_type=None).body + ending)) as mock:
        results = lx.Server(mock.url).stream("p", lx.choice(["a", "ab"]))
        assert next(results).text == "a"
        with pytest.raises(lx.BackendError, match=message):
            next(results)
    assert len(mock.bodies()) == 1


def test_only_a_line_feed_ends_an_event():
    with MockServer(Reply([b": keep-alive", *streamed("a\u2028b\x85", "c").body])) as mock:
        assert [result.text for result in lx.Server(mock.url).stream("p")][-1] == "a\u2028b\x85c"


def test_a_closed_server_says_so():
    with MockServer(completion("a")) as mock:
        with lx.Server(mock.url) as server:
            server.generate("p")
        with pytest.raises(lx.BackendError, match="closed"):
            server.generate("p")
