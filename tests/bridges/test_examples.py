import json

from tests.support.bridges import run_example
from tests.support.models import smollm_gguf


def test_repair_json(capsys):
    run_example("repair_json.py")
    assert "yellow ripe bananas" in json.loads(capsys.readouterr().out)["fruits"]


def test_read_card(capsys):
    run_example("read_card.py")
    assert json.loads(capsys.readouterr().out) == {"FirstName": "Ada", "LastName": "Lovelace", "ID": 48213}


def test_three_hosts_write_the_same_greedy_text(capsys):
    run_example("three_hosts.py", smollm_gguf())
    hosts, texts = zip(*(line.split(": ", 1) for line in capsys.readouterr().out.splitlines()), strict=True)
    assert hosts == ("llama.cpp", "transformers", "MLX")
    assert len(set(texts)) == 1 and "Paris" in texts[0]
