"""`llamacpp-ext llama-server`."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from llamacpp_ext._cli import llama_server
from tests.support.servers import server_program

LOADED = "llamacpp-ext plugin: loaded."


@pytest.fixture
def executed(monkeypatch):
    """What the command would replace the process with."""
    calls = []
    monkeypatch.setattr(os, "execve", lambda *call: calls.append(call))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setenv("PATH", f"{Path(server_program()).parent}{os.pathsep}{os.environ['PATH']}")
    return calls


def test_the_server_takes_the_commands_place_with_its_own_arguments_and_exit_code():
    environment = os.environ | {"PATH": str(Path(server_program()).parent)}
    command = [sys.executable, "-m", "llamacpp_ext", "llama-server", "--no-such-flag"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.count(LOADED) == 1 and "--no-such-flag" in done.stderr


def test_help_is_the_servers_and_other_preloads_stay(cli, executed, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    cli("llama-server", "--help", "--", "a b")
    ((_, arguments, environment),) = executed
    assert arguments[1:] == ["--help", "--", "a b"]
    assert environment["LD_PRELOAD"] == f"{llama_server.PLUGIN}:libm.so.6"


def test_the_path_may_hold_a_space(cli, executed, monkeypatch, tmp_path):
    (folder := tmp_path / "My Files").mkdir()
    monkeypatch.setattr(llama_server, "PLUGIN", Path(shutil.copy(llama_server.PLUGIN, folder)))
    assert (cli("llama-server").err, len(executed)) == ("", 1)


def test_the_printed_path_works_as_the_bare_variable(cli):
    code, path, _ = cli("llama-server", "--plugin-path")
    environment = os.environ | {"LD_PRELOAD": path.strip()}
    assert code == 0
    assert (
        LOADED
        in subprocess.run([server_program(), "--version"], env=environment, capture_output=True, text=True).stderr
    )
    assert subprocess.run(["ls"], env=environment, capture_output=True, check=True).stderr == b""


def test_the_library_needs_no_python_and_replaces_two_functions():
    symbols = subprocess.run(["nm", "-D", llama_server.PLUGIN], capture_output=True, text=True, check=True).stdout
    assert re.findall(r" T (\w+)", symbols) == ["llama_model_free", "llama_sampler_init_grammar"]
    assert not re.search(r" U (_?Py|llama_)", symbols)


def test_a_server_with_no_shared_libllama_is_refused(cli, executed, monkeypatch, tmp_path):
    shutil.copy(shutil.which("true"), tmp_path / "llama-server")
    monkeypatch.setenv("PATH", str(tmp_path))
    code, _, error = cli("llama-server", "-m", "model.gguf")
    assert (code, executed) == (3, [])
    assert "the plugin cannot be loaded" in error and "static build" in error


def test_a_library_that_the_loader_refuses_is_reported(cli, executed, monkeypatch, tmp_path):
    (damaged := tmp_path / "plugin.so").write_text("not a library")
    monkeypatch.setattr(llama_server, "PLUGIN", damaged)
    code, _, error = cli("llama-server")
    assert (code, executed) == (3, [])
    assert "cannot be preloaded" in error


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda patch: patch.setenv("PATH", ""), "no llama-server on PATH"),
        (lambda patch: patch.setattr(llama_server, "PLUGIN", Path("gone.so")), "missing from this installation"),
        (lambda patch: patch.setattr(sys, "platform", "win32"), "Windows has no way"),
    ],
)
def test_what_is_lacking_is_named(cli, monkeypatch, change, message):
    with monkeypatch.context() as patch:
        change(patch)
        code, _, error = cli("llama-server")
    assert code == 3 and message in error


def test_macos_has_its_own_variable(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        environment = llama_server.environment_with(Path("/a b/plugin.dylib"))
    assert environment["DYLD_INSERT_LIBRARIES"] == "/a b/plugin.dylib"
