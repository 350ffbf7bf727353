"""No command destroys a file that it did not write."""

import json
import os
from pathlib import Path

import pytest

import llamacpp_ext as lx
from tests.cli.test_batch import ANSWERS, command, echo, write_prompts
from tests.support.models import smollm_gguf
from tests.support.servers import MockServer, completion

OUT = Path("out")


@pytest.mark.parametrize(
    "content",
    [
        "".join(json.dumps({"id": number, "result": "r", "error": None}) + "\n" for number in range(1000)),
        '{"index": 0, "prompt": "a", "text": "A", "error": null}\n',
        '{"job": 1, "error": "timeout"}\n',
        '{"index": 0, "error": "timeout"}\n',
        '{"index": 7, "prompt": "a", "text": "A"}\n',
        '{"index": 0, "prompt": "a", "error": "timeout"}\nmy notes',
        '{"index": 0, "size": 1}\r{"index": 1, "size": 2}\r',
    ],
    ids=lambda content: content[:50],
)
def test_a_batch_leaves_another_programs_lines(cli, content):
    write_prompts("a")
    ANSWERS.write_bytes(content.encode())
    with MockServer(echo) as server:
        assert (cli(*command(server)).code, ANSWERS.read_bytes()) == (2, content.encode())
    assert sorted(os.listdir()) == ["answers.jsonl", "person.json", "prompts.jsonl"]


@pytest.mark.parametrize("content", ["my CV", "[]", '{"format": "llamacpp-ext batch", "version": 3}'])
def test_a_batch_leaves_a_file_that_has_the_name_of_its_record(cli, content):
    write_prompts("a")
    (record := Path("answers.jsonl.resume")).write_text(content)
    with MockServer(echo) as server:
        code, _, err = cli(*command(server))
    assert (code, record.name in err, record.read_text()) == (2, True, content)


@pytest.fixture(params=["gbnf", "compile", "generate"])
def write(request, cli):
    """Runs a command whose result is made from one word."""
    with MockServer(lambda body: completion(body["prompt"])) as server:

        def write(word, name):
            flags = {"compile": ["-m", smollm_gguf()], "generate": ["--server", server.url, "-p", word]}
            return cli(request.param, "--choice", word, *flags.get(request.param, []), "-o", name)

        yield write


def test_a_foreign_file_is_refused_under_any_name(write):
    os.symlink(OUT, "link")
    for content in (b"my notes\n", b"GGUF\xff\0\n", b'# mine\nroot ::= a\n\n# the letter\na ::= "a"\n'):
        OUT.write_bytes(content)
        for name in (OUT, "link"):
            code, _, err = write("one", name)
            assert (code, "did not write" in err, OUT.read_bytes()) == (2, True, content)


def test_a_command_replaces_its_own_file_and_keeps_a_link(write):
    OUT.touch()
    os.symlink(OUT, "link")
    assert (write("one", OUT).code, write("two", "link").code, write("two", "fresh").code) == (0, 0, 0)
    assert (OUT.read_bytes(), os.path.islink("link")) == (Path("fresh").read_bytes(), True)
    assert list(Path().glob("*~")) == []


def test_a_pipe_is_written_and_not_replaced(write):
    os.mkfifo(OUT)
    with open(os.open(OUT, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert (write("one", OUT).code, write("one", "fresh").code) == (0, 0)
        assert (reader.read(), OUT.is_fifo()) == (Path("fresh").read_bytes(), True)


def test_what_may_be_an_earlier_result_is_copied_first(cli):
    OUT.write_text(grammar := lx.json_schema(Path("person.json")).to_gbnf())
    code, _, err = cli("gbnf", "--choice", "a", "-o", OUT)
    assert (code, "out.~1~" in err, Path("out.~1~").read_text()) == (0, True, grammar)
    OUT.write_text("edited\n")
    with MockServer(completion("free")) as server:
        assert cli("generate", "--server", server.url, "-p", "p", "-o", OUT).code == 0
    assert [Path(name).read_text() for name in ("out", "out.~1~", "out.~2~")] == ["free\n", grammar, "edited\n"]


@pytest.mark.parametrize(("constraint", "name"), [("kinds.py:Kind", "kinds.py"), ("whole.json", "person.json")])
def test_a_file_that_the_constraint_is_read_from_is_refused(cli, constraint, name):
    Path("kinds.py").write_text("Kind = int\n")
    Path("whole.json").write_text('{"$ref": "person.json"}')
    before = Path(name).read_bytes()
    assert (cli("gbnf", constraint, "-o", name).code, Path(name).read_bytes()) == (2, before)
