import csv
import json
from pathlib import Path

import pytest

from tests.support.models import smollm_gguf

MAILS = "id;Body\n1;Ann is 31 years old.\n2;Bob is 9 years old.\n"


@pytest.fixture
def extract(cli):
    return lambda *flags, **options: cli("extract", *flags, "-m", smollm_gguf(), "--threads", 1, **options)


def people():
    with open("people.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_table_becomes_a_table_and_resumes(extract):
    Path("mails.csv").write_text(MAILS)
    flags = ["person.json", "-i", "mails.csv", "--column", "body", "-o", "people.csv", "--verbatim", "--confidence"]
    assert extract(*flags).code == 0
    assert [(row["id"], row["name"], row["age"]) for row in people()] == [("1", "Ann", "31"), ("2", "Bob", "9")]
    assert all(0 < float(row["age_confidence"]) <= 1 and row["spans"] == '{"/name": [0, 3]}' for row in people())
    assert "2 of 2 rows have their answers" in extract(*flags).err
    assert "--instructions changed for 2" in extract(*flags, "--instructions", "Be exact.").err


def test_one_text_with_examples(extract):
    Path("examples.csv").write_text('text,value\nCy is 70.,"{""name"": ""Cy"", ""age"": 70}"\n')
    finished = extract("person.json", "--examples", "examples.csv", stdin=b"Ann is 31.\n")
    assert (finished.code, json.loads(finished.out)) == (0, {"name": "Ann", "age": 31})


def test_choices_classify_each_row(extract):
    Path("rows.json").write_text('[{"a": "A dog", "b": "barks."}]')
    finished = extract("--choice", "dog", "car", "-i", "rows.json", "--prompt", "{a} {b}", "--confidence")
    answer = json.loads(finished.out)
    assert answer["value"] == "dog" and answer["confidence"][""] > 0.5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"text": "Cy"}', 'examples.jsonl, line 1: an example needs a "text" and a "value"'),
        ('{"text": "Cy", "value": {"name": "Cy"}}', "examples.jsonl: extract: the value of example 0 does not fit"),
    ],
)
def test_a_wrong_example_is_named_before_the_model_loads(cli, content, message):
    Path("examples.jsonl").write_text(content)
    finished = cli("extract", "person.json", "-m", "missing.gguf", "--text", "Ann", "--examples", "examples.jsonl")
    assert finished.code == 2 and message in finished.err
