"""The process: usage, exit codes, consoles and pipes."""

import os
import re
import subprocess
import sys

import pytest

from llamacpp_ext._cli import gbnf, main
from llamacpp_ext._cli.exits import Exit
from llamacpp_ext._extras import install_advice
from tests.support.data import ROOT

MANUAL = (ROOT / "docs" / "cli.md").read_text("utf-8")


@pytest.mark.parametrize("command", ["generate", "gbnf", "check", "compile", "explain"])
def test_the_manual_has_every_option(cli, command):
    code, out, _ = cli(command, "--help")
    assert code == 0
    assert command in cli("--help").out
    options = set(re.findall(r"--[a-z]+(?:-[a-z]+)*(?=[ ,\]])", out.partition("\n\n")[0]))
    assert options and options - set(re.findall(r"--[a-z-]+", MANUAL)) == set()


def test_the_manual_has_every_exit_code():
    assert sorted(map(int, re.findall(r"^\| (\d+) \|", MANUAL, re.MULTILINE))) == sorted(Exit)


@pytest.mark.parametrize("arguments", [[], ["gbfn"], ["gbnf", "--nope"], ["--", "gbnf"]])
def test_wrong_usage_shows_the_right_one(cli, arguments):
    code, out, err = cli(*arguments)
    assert (code, out, err[:19]) == (2, "", "usage: llamacpp-ext")


def test_a_bug_is_not_taken_for_a_mismatch(monkeypatch, capsys):
    monkeypatch.setattr(gbnf, "run", lambda arguments: 1 / 0)
    assert main(["gbnf"]) == 70
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_output_is_utf8_under_an_ascii_locale(spawn):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": "ascii"}
    process = spawn("explain", "--choice", "日本", **ascii_locale)
    out, err = process.communicate()
    assert (process.returncode, err) == (0, b"")
    assert out.endswith("日本\n".encode())


def test_a_closed_pipe_ends_the_command_quietly(spawn):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("gbnf", "person.json", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@pytest.mark.parametrize(
    ("backend", "package", "model"),
    [("llamacpp", "llama_cpp", "m.gguf"), ("transformers", "torch", "m"), ("mlx", "mlx", "m")],
)
def test_a_missing_extra_gives_the_install_command(backend, package, model):
    script = f"import sys; sys.modules[{package!r}] = None; from llamacpp_ext._cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "generate", "--backend", backend, "--model", model, "--prompt", "p"]
    finished = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": str(ROOT)})
    assert finished.returncode == 3
    assert install_advice(backend) in finished.stderr
    assert "Traceback" not in finished.stderr
