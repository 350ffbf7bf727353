import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from llamacpp_ext._cli import main
from tests.support.data import ROOT

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string", "maxLength": 8}, "age": {"type": "integer", "minimum": 0, "maximum": 99}},
    "required": ["name", "age"],
}


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty working directory, but for person.json."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("person.json").write_text(json.dumps(PERSON, indent=2))


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        finished = Finished(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert "Traceback" not in finished.err, finished.err
        return finished

    return run


@pytest.fixture
def spawn():
    """Starts the command as a process of its own, with pipes for its output."""
    processes = []
    # A shell ignores SIGINT in a background job. Children inherit that, but not a handler.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)

    def start(*arguments, stdout=subprocess.PIPE, **variables):
        environment = {**os.environ, "PYTHONPATH": str(ROOT), **variables}
        command = [sys.executable, "-m", "llamacpp_ext", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, env=environment))
        return processes[-1]

    yield start
    signal.signal(signal.SIGINT, previous)
    for process in processes:
        with process:
            process.kill()
