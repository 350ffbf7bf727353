"""`llamacpp-ext serve` as a process of its own, on loopback."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from .data import ROOT
from .servers import real_server

BACK_ENDS = ["model", "server"]


class Front(NamedTuple):
    url: str
    """It ends in /v1."""
    process: subprocess.Popen
    log: Path
    http: httpx.Client

    def chat(self, content="Hello", **fields):
        return self.http.post("/v1/chat/completions", json=chat_body(content, **fields))

    def wait_for_requests(self, count):
        """Until that many are running or waiting."""
        wait_until(lambda: self.http.get("/health").json()["requests"] == count)


def chat_body(content="Hello", **fields):
    return {"model": "local", "messages": [{"role": "user", "content": content}], "max_tokens": 40, **fields}


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


@contextmanager
def serving(*arguments, cwd=None, python=sys.executable, **variables):
    """Fails if the server logs a traceback."""

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"serving .* at (http://\S+)/v1\n", log.read_text())

    command = [python, "-m", "llamacpp_ext", "serve", "--port", "0", *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "log"), "w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, env=environment, cwd=cwd)
        try:
            root = wait_until(address)[1]
            with httpx.Client(base_url=root, timeout=300, trust_env=False) as http:
                yield Front(f"{root}/v1", process, log, http)
        finally:
            process.kill()
            process.wait()
        assert "Traceback" not in log.read_text(), log.read_text()[-3000:]


@contextmanager
def front_of(back_end, model, context, *arguments):
    """`model` in the process, or on a llama-server with the plugin and two slots."""
    if back_end == "model":
        with serving("--model", model, "--threads", 1, "--context", context, *arguments) as front:
            yield front
    else:
        with (
            real_server("-c", str(2 * context), model=model, plugin=True) as server,
            serving("--server", server.url, *arguments) as front,
        ):
            yield front
