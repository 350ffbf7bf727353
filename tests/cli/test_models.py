"""The commands that need a real model."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

import llamacpp_ext as lx
from tests.support.models import smollm_gguf

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def gguf():
    return ["--model", smollm_gguf()]


def validate(text):
    jsonschema.validate(json.loads(text), json.loads(Path("person.json").read_text()))


def test_compile_saves_tables_that_load_and_explain_agrees(cli, gguf):
    assert cli("compile", "person.json", *gguf, "--output", "person.tables")[:2] == (0, "")
    vocabulary = lx.Vocabulary.from_gguf(smollm_gguf())
    needed = lx.json_schema(Path("person.json")).compile(vocabulary).min_tokens
    assert lx.TokenTables.load("person.tables", vocabulary).min_tokens == needed
    assert f"min_tokens: {needed}," in cli("explain", "person.json", *gguf).out


@pytest.mark.parametrize("command", [["generate", "-p", "p"], ["compile", "-o", "tables"], ["explain"]])
@pytest.mark.parametrize("model", ["absent.gguf", "damaged.gguf"])
def test_a_bad_model_file_is_named(cli, command, model):
    Path("damaged.gguf").write_bytes(b"GGUF\x03\0\0\0")
    code, out, err = cli(*command, "person.json", "--model", model)
    assert (code, out, model in err) == (3, "", True)


def test_generate_finishes_within_the_budget_or_refuses(cli, gguf):
    pytest.importorskip("llama_cpp")
    command = ["generate", "person.json", *gguf, "--threads", 1, "--prompt", "A person:"]
    code, out, err = cli(*command, "--max-tokens", 2)
    assert (code, out) == (4, "")
    code, out, _ = cli(*command, "--stream", "--max-tokens", re.search(r"needs (\d+)", err)[1])
    assert code == 0
    validate(out)


def test_a_local_batch_records_a_row_that_does_not_fit(cli, gguf):
    pytest.importorskip("llama_cpp")
    rows = ["Ann is 7.", "word " * 600, {"messages": [{"role": "user", "content": "Bob is 9."}]}]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = ["--threads", 1, "--context", 256, "--max-tokens", 20]
    code, out, _ = cli("generate", "person.json", *gguf, *options, "--input", "rows.jsonl")
    first, failed, last = map(json.loads, out.splitlines())
    assert (code, "context" in failed["error"]) == (1, True)
    for answer in (first, last):
        validate(answer["text"])
        assert answer["value"] == json.loads(answer["text"])


@pytest.mark.parametrize(("backend", "package"), [("transformers", "transformers"), ("mlx", "mlx_lm")])
def test_the_bridges_are_backends(cli, backend, package):
    pytest.importorskip(package)
    choices = ["--choice", "Paris", "--choice", "Rome", "--leading-space"]
    finished = cli("generate", *choices, "--backend", backend, "--model", SMOLLM, "-p", "The capital of France is")
    assert finished[:2] == (0, " Paris\n")


def test_an_image_reaches_the_bridge(cli):
    pytest.importorskip("transformers")
    pytest.importorskip("PIL.Image").new("RGB", (8, 8)).save("card.png")
    code, _, err = cli("generate", "--backend", "transformers", "--model", SMOLLM, "-p", "p", "--image", "card.png")
    assert (code, "text-only" in err) == (3, True)
