"""The commands that need a real model."""

import json
import math
import re
from pathlib import Path

import jsonschema
import pytest

import llamacpp_ext as lx
from llamacpp_ext._cli import models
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


def test_text_needs_no_image_processor(cli):
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    text = {"vocab_size": len(tokenizer), "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    text |= {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 16}
    text |= {"linear_key_head_dim": 4, "linear_value_head_dim": 4}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 16}
    config = transformers.Qwen3_5Config(text_config=text, vision_config=vision)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained("qwen")
    tokenizer.save_pretrained("qwen")
    processor = {"processor_class": "Qwen3VLProcessor", "image_processor_type": "Qwen2VLImageProcessorFast"}
    Path("qwen/preprocessor_config.json").write_text(json.dumps(processor))
    finished = cli("generate", "--choice", "yes", "--backend", "transformers", "-m", "qwen", "-p", "p", "--chat")
    assert finished[:2] == (0, "yes\n"), finished.err


def test_mlx_runs_a_models_own_code_only_when_trusted(cli):
    pytest.importorskip("mlx_lm")
    Path("own").mkdir()
    Path("own/config.json").write_text('{"model_type": "own", "model_file": "own.py"}')
    Path("own/own.py").write_text("raise RuntimeError('the code ran')")
    pytest.importorskip("mlx.core").save_safetensors("own/model.safetensors", {})
    command = ["generate", "--backend", "mlx", "-m", "own", "-p", "p"]
    assert "the code ran" not in cli(*command).err
    assert "the code ran" in cli(*command, "--trust-remote-code").err


def test_the_shared_options_reach_the_model_and_the_batch_record(cli, monkeypatch):
    class Model:
        def generate(self, prompts, spec, **options):
            calls.extend({"prompt": prompt, **options} for prompt in prompts)
            return [lx.Result(text="x", value="x", tokens=(), finish_reason="stop") for _ in prompts]

    calls = []
    monkeypatch.setattr(models, "load", lambda *arguments: Model())
    Path("rows.txt").write_text("p")
    flags = "--min-p 0.1 --repeat-penalty 1.1 --presence-penalty -0.5 --frequency-penalty 2 -l 7+1.5 --logit-bias 8-inf"
    flags += ' --stop a --reverse-prompt b --chat-template-kwargs {"x":false} -m m.gguf -i rows.txt -o answers'
    assert (cli("generate", *flags.split()).code, cli("generate", *flags.split()).code) == (0, 0)
    assert calls == [
        {"prompt": [{"role": "user", "content": "p"}], "chat_template_kwargs": {"x": False}, "stop": ["a", "b"]}
        | {"min_p": 0.1, "repeat_penalty": 1.1, "presence_penalty": -0.5, "frequency_penalty": 2}
        | {"logit_bias": {"7": 1.5, "8": -math.inf}}
    ]
    assert "--stop changed" in cli("generate", *flags.split(), "--stop", "c").err


def test_stop_and_logit_bias_steer_a_real_model(cli, gguf):
    pytest.importorskip("llama_cpp")
    command = ["generate", *gguf, "--threads", 1, "--context", 64, "--max-tokens", 8, "-p", "1, 2, 3,"]
    assert cli(*command, "--stop", ", 5").out == " 4\n"
    token = lx.Vocabulary.from_gguf(smollm_gguf()).pieces.index(b"z")
    assert cli(*command, "--logit-bias", f"{token}+100").out == "z" * 8 + "\n"
