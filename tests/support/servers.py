"""llama-servers on loopback: the real one, and a scripted one for what that cannot be made to do."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx
import pytest

from llamacpp_ext._cli.llama_server import PLUGIN, environment_with

from .models import smollm_gguf

END_TOKEN = 256


class RealServer(NamedTuple):
    url: str
    process: subprocess.Popen


def server_program():
    program = os.environ.get("LLAMACPP_EXT_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("llama-server is not on PATH; install it, or set LLAMACPP_EXT_LLAMA_SERVER")
    return program


@contextmanager
def real_server(*options, wait=True, model=None, plugin=False, program=None, port=0):
    """SmolLM2 or `model` on llama-server, with one thread. `plugin` is True, or the path of one."""
    program, model = program or server_program(), model or smollm_gguf()
    if not port:
        with socket.socket() as reservation:
            reservation.bind(("127.0.0.1", 0))
            port = reservation.getsockname()[1]
    command = [program, "-m", model, "--host", "127.0.0.1", "--port", str(port), "-t", "1", "-c", "512", "-np", "2"]
    with tempfile.TemporaryFile() as log:
        environment = environment_with(PLUGIN if plugin is True else plugin) if plugin else None
        process = subprocess.Popen([*command, *options], stdout=log, stderr=log, env=environment)
        try:
            url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 120
            while (status := _health(url)) is None or (wait and status != 200):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"llama-server did not start:\n{log.read().decode(errors='replace')[-2000:]}")
                time.sleep(0.05)
            yield RealServer(url, process)
        finally:
            process.kill()
            process.wait()


def _health(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).status_code
    return None


class Reply(NamedTuple):
    """`body` is an object, raw bytes, or a list of events, each an object or a raw line."""

    body: object
    status: int = 200
    headers: tuple = ()


HANG_UP = Reply(None)


def failure(status, message, headers=()):
    return Reply({"error": {"code": status, "message": message}}, status, headers)


def completion(text, stop_type="eos"):
    """Each byte is a token."""
    tokens = [*text.encode(), *([END_TOKEN] if stop_type == "eos" else [])]
    body = {"content": text, "tokens": tokens, "stop": True, "stop_type": stop_type, "tokens_predicted": len(tokens)}
    return Reply(body)


def streamed(*pieces, stop_type="eos"):
    """Each piece is a token. With `stop_type=None` the stream breaks off."""
    pieces = [*pieces, *([""] if stop_type == "eos" else [])]
    events = [
        {"content": piece, "tokens": [at], "stop": False, "tokens_predicted": at + 1} for at, piece in enumerate(pieces)
    ]
    last = {"content": "", "tokens": [], "stop": True, "stop_type": stop_type, "tokens_predicted": len(pieces)}
    return Reply([*events, last] if stop_type else events)


class MockServer(ThreadingHTTPServer):
    """Answers each path from `routes`: a Reply, a list of them to give in turn, or a function of the request's body."""

    def __init__(self, reply=None, *, slots=1, **routes):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes = {"/completion": reply, "/props": Reply({"total_slots": slots}), **routes}
        self.requests = []
        self.headers = []
        self.is_down = False
        self.closing = threading.Event()

    def bodies(self, path="/completion"):
        return [body for requested, body in self.requests if requested == path]

    def handle_error(self, request, client_address):
        """A client that hangs up early is what several tests are about."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        self.server.requests.append((self.path, body))
        self.server.headers.append(self.headers)
        reply = HANG_UP if self.server.is_down else self.server.routes.get(self.path) or failure(404, "File Not Found")
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if callable(reply):
            reply = reply(body)
        if reply is not HANG_UP:
            self._send(reply)

    do_GET = do_POST

    def _send(self, reply):
        is_stream = isinstance(reply.body, list)
        self.send_response(reply.status)
        for name, value in [("Content-Type", "text/event-stream" if is_stream else "application/json"), *reply.headers]:
            self.send_header(name, value)
        self.end_headers()
        for part in reply.body if is_stream else [reply.body]:
            if not isinstance(part, bytes):
                part = (b"data: " if is_stream else b"") + json.dumps(part, ensure_ascii=False).encode()
            self.wfile.write(part + b"\n\n" * is_stream)

    def log_message(self, *arguments):
        pass
