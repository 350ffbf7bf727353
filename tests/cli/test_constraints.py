"""Every way to name a constraint, through `gbnf` and `explain`."""

import json
import sys
from pathlib import Path

import pytest

import llamacpp_ext as lx

MODELS = """
import llamacpp_ext as lx
from pydantic import BaseModel, field_validator

class Pet(BaseModel):
    age: int

    @field_validator("age")
    @classmethod
    def is_plausible(cls, age):
        assert age < 100, "too old"
        return age

class Answers:
    ANSWER = lx.choice(["yes", "no"])
"""


@pytest.fixture
def models():
    Path("pets.py").write_text(MODELS)
    yield
    sys.modules.pop("pets", None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(
    ("name", "text", "make"),
    [
        ("a.JSON", '{"enum":\n["é", 1]}', lambda: lx.json_schema({"enum": ["é", 1]})),
        ("a.gbnf", '# é\nroot ::= "é" b\nb ::= [0-9]+', lambda: lx.gbnf('root ::= "é" b\nb ::= [0-9]+\n')),
        ("a.txt", "café (1) \n\n \n# two", lambda: lx.choice(["café (1)", "# two"])),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(cli, encoding, name, text, make):
    for saved in (text, f"\n{text}\n\n".replace("\n", "\r\n")):
        Path(name).write_bytes(saved.encode(encoding))
        assert cli("gbnf", name) == (0, make().to_gbnf(), "")


def test_a_schema_or_grammar_may_be_piped(cli):
    assert cli("gbnf", "-", stdin=Path("person.json").read_bytes()) == cli("gbnf", "person.json")
    assert cli("gbnf", "-", stdin=b'root ::= "a"').out == lx.gbnf('root ::= "a"').to_gbnf()


def test_inline_constraints(cli):
    assert cli("gbnf", "--regex", "a|b+").out == lx.regex("a|b+").to_gbnf()
    expected = lx.choice(["a,b", "c", "d"], leading_space=True).to_gbnf()
    assert cli("gbnf", "--choice", "a,b", "--leading-space", "--choice", "c", "d").out == expected


@pytest.mark.parametrize("module", ["pets", "./pets.py"])
def test_a_python_object(cli, models, module):
    assert cli("gbnf", f"{module}:Answers.ANSWER").out == lx.choice(["yes", "no"]).to_gbnf()
    assert cli("check", f"{module}:Pet", "--text", '{"age": 3}').code == 0
    refused = cli("check", f"{module}:Pet", "--text", '{"age": 300}')
    assert (refused.code, "too old" in refused.err) == (1, True)


def test_schema_options_are_flags(cli):
    schema = {"properties": {"a": {"type": "integer"}, "b": {"type": "array", "uniqueItems": True}}}
    Path("s.json").write_text(json.dumps(schema))
    flags = ["--whitespace", "compact", "--extra-keys", "--max-digits", "3", "--ignore", "uniqueItems,format"]
    options = {"whitespace": "compact", "extra_keys": True, "max_digits": 3, "ignore": ["uniqueItems", "format"]}
    assert cli("gbnf", "s.json", *flags).out == lx.json_schema(schema, **options).to_gbnf()


def test_approximate_is_a_flag(cli):
    Path("s.json").write_text(json.dumps({"type": "array", "items": {"enum": list(range(40))}, "uniqueItems": True}))
    assert cli("gbnf", "s.json").code == 2
    assert cli("gbnf", "s.json", "--approximate").out == lx.json_schema(Path("s.json")).to_gbnf(approximate=True)
    assert "Not exact" in cli("explain", "s.json").out


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.json", b'{\n"type": "object",\n}', ["a.json, line 2", "trailing comma"]),
        ("a.json", b'{"properties": {\n"a": {\n"type": "strnig"}}}', ["a.json", "line 3", "strnig"]),
        ("a.json", b'{"name": "Ann", "age": 3}', ["a.json", "keyword"]),
        ("a.json", b"[" * 50_000, ["a.json", "nested too deeply"]),
        ("a.gbnf", b'root ::= a\na ::= "x" (', ["a.gbnf", "line 2"]),
        ("a.txt", b"\r\n \r\n", ["a.txt", "no options"]),
        ("a.txt", b"tea\ncaf\xe9", ["a.txt, line 2", "UTF-8"]),
        ("a.toml", b"type = 1", ["a.toml", "what kind"]),
        ("broken.py", b"1 / 0", ["broken.py:Class"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_named_with_the_cause(cli, name, content, words):
    Path(name).write_bytes(content)
    code, out, err = cli("gbnf", name)
    assert (code, out) == (2, "")
    assert [word for word in words if word not in err] == [], err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "a constraint is needed"),
        (["absent.json"], "absent.json: cannot be read"),
        (["."], "cannot be read"),
        (["absent:Model"], "cannot import absent"),
        (["absent.py:Model"], "no such file"),
        (["pets:Absent"], "defines no Absent"),
        (["pets:lx"], "pets:lx"),
        (["--regex", "("], "--regex"),
        (["person.json", "--regex", "a"], "give one constraint"),
        (["--regex", "a", "--extra-keys"], "--extra-keys applies only to"),
        (["person.json", "--leading-space"], "--leading-space applies only to"),
        (["person.json", "--max-digits", "0"], "at least 1"),
        (["person.json", "-o", "person.json"], "would overwrite"),
        (["person.json", "-o", "absent/a.gbnf"], "no such directory"),
    ],
)
def test_mistaken_arguments(cli, models, arguments, message):
    code, out, err = cli("gbnf", *arguments)
    assert (code, out) == (2, "")
    assert message in err


def test_explain_shows_keywords_defaults_budget_and_an_example(cli):
    code, out, _ = cli("explain", "person.json")
    example = out.splitlines()[-1].strip()
    assert code == 0
    assert lx.json_schema(Path("person.json")).matches(example)
    assert f"min_tokens: at most {len(example) + 1}," in out
    assert [word for word in ("maxLength", "whitespace", "exact") if word.lower() not in out.lower()] == []


def test_explain_serves_other_constraints(cli):
    assert cli("explain", "--regex", "ab{3}c?").out.endswith("\n  abbb\n")
    Path("ids.gbnf").write_text("root ::= <[5]>")
    assert "needs --model" in cli("explain", "ids.gbnf").out


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", '["a, b", "no", 1.10]'),
        ("a.txt", '[\n  "a, b",\n  "no",\n  "1.10"\n]\n'),
        ("a.json", '["a, b", "no", 1.10]'),
        ("a", '["a, b", "no", 1.10]'),
        ("a.yaml", "# Labels\n- a, b\n- no\n- 1.10\n"),
    ],
)
def test_a_file_of_choices_may_hold_an_array(cli, name, text):
    Path(name).write_text(text)
    assert cli("gbnf", name) == (0, lx.choice(["a, b", "no", "1.10"]).to_gbnf(), "")


@pytest.mark.parametrize("lines", [["[PAD]"], ["[PAD]", "[CLS]"], ['["a"]', '["b"]'], ["[1] first", "[2] second"]])
def test_lines_in_brackets_are_choices(cli, lines):
    Path("a.txt").write_text("\n".join(lines))
    assert cli("gbnf", "a.txt").out == lx.choice(lines).to_gbnf()


@pytest.mark.parametrize(
    ("name", "text"), [("a.txt", "['a', 'b']"), ("a.json", '["a", {"b": 1}]'), ("a.yaml", "- a\n- b: 1")]
)
def test_an_array_that_is_no_list_of_strings_is_refused(cli, name, text):
    Path(name).write_text(text)
    finished = cli("gbnf", name)
    assert finished.code and name in finished.err


def test_a_schema_may_be_yaml_or_inside_an_openapi_file(cli):
    Path("api.yaml").write_text("openapi: 3.0.3\ncomponents:\n  schemas:\n    Age: {type: integer, format: int32}")
    Path("age.yml").write_text("type: integer\nformat: int32")
    assert cli("gbnf", "api.yaml#/components/schemas/Age") == cli("gbnf", "age.yml")
    assert cli("gbnf", "age.yml").out == lx.json_schema({"type": "integer", "format": "int32"}).to_gbnf()
    assert "format" in cli("explain", "api.yaml#/components/schemas/Age").out
    assert "#/components/schemas/Age" in cli("gbnf", "api.yaml").err
