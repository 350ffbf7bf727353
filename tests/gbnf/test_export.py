"""Exports of the public constraints, on each engine that should load them."""

import json
import os
import random
import subprocess
import sys
from enum import Enum
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, constr

import llamacpp_ext as lx
from scripts import check_gbnf
from scripts.fuzz import gbnf_target
from tests.support.data import ROOT, read_rows
from tests.support.gbnf_checks import check_export, mutate, oracle_vocabulary
from tests.support.gbnf_oracle import ask_in_another_process, engine, server_library
from tests.support.masks import random_text
from tests.support.random_grammars import ALL_TEXTS, RandomGrammar


class Armor(str, Enum):
    leather = "leather"
    chainmail = "chainmail"
    plate = "plate"


class Character(BaseModel):
    name: constr(min_length=3, max_length=10)
    age: int
    armor: Armor
    friends: list["Character"] = []


HOSTILE = [
    'a"b',
    "a\\",
    "[x]",
    "a\nroot ::= .*",
    "# no",
    "(1 of 10)|",
    "\x01a",
    "é😀\u2028",
    "<[1]>",
    "-",
    "^",
    "]",
    "",
]
CONSTRAINTS = {
    "model": lambda: lx.json_schema(Character),
    "any value": lambda: lx.json_schema(True),
    "hostile choices": lambda: lx.choice(HOSTILE),
    "hostile keys": lambda: lx.json_schema({"properties": {key: {"const": key} for key in HOSTILE}}, extra_keys=True),
    "many optional": lambda: lx.json_schema({"properties": {f"k{at}": {"type": "null"} for at in range(400)}}),
    "long string": lambda: lx.json_schema({"type": "string", "maxLength": 5000}),
    "long array": lambda: lx.json_schema({"type": "array", "items": {"type": "boolean"}, "maxItems": 2500}),
    "pattern with length": lambda: lx.json_schema({"type": "string", "pattern": "^[a-z]+(-[a-z]+)*$", "maxLength": 9}),
    "date-time": lambda: lx.json_schema({"type": "string", "format": "date-time"}),
    "number": lambda: lx.json_schema({"type": "number", "minimum": -2.5, "maximum": 1000, "multipleOf": 0.25}),
    "picks": lambda: lx.json_schema({"type": "array", "items": {"enum": list("abcde")}, "uniqueItems": True}),
    "regex": lambda: lx.regex(r"(?i)(?=.*\d)[-^\]a-fé\d]{2,8}( (a*|b?)*)?"),
    "nested counts": lambda: lx.regex("(a{0,50}b){0,50}"),
    "left recursion": lambda: lx.gbnf('root ::= root "+" root | "(" root ")" | x\nx ::= x? [0-9]'),
    "language": lambda: lx.gbnf(ROOT / "scripts" / "benchmarks" / "data" / "language.gbnf"),
    "thinking": lambda: lx.thinking(
        lx.any_of(lx.tools([round]), lx.sequence("Answer: ", lx.regex("[0-9]+"))), start="<t>"
    ),
}


@pytest.fixture(scope="module")
def samples():
    """For each constraint: its export, some texts, and whether each matches."""
    rng = random.Random(1)
    made = {}
    for name, make in CONSTRAINTS.items():
        constraint = make()
        texts = [random_text(constraint, oracle_vocabulary(), rng) for _ in range(5)]
        texts = [text for text in texts + [mutate(text, rng) for text in texts] if "\0" not in text]
        made[name] = constraint.to_gbnf(), texts, list(map(constraint.matches, texts))
    return made


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_agrees_with_llama_cpp_and_with_its_own_import(name):
    check_export(CONSTRAINTS[name](), random.Random(0), HOSTILE, walks=4, mutations=30)


def test_agrees_with_the_llama_cpp_of_llama_server(samples):
    library = server_library() or pytest.skip("no libllama beside llama-server; set LLAMACPP_EXT_LLAMA_SERVER")
    verdicts = ask_in_another_process(library, [(grammar, texts) for grammar, texts, _ in samples.values()])
    assert dict(zip(samples, verdicts, strict=True)) == {name: sample[2] for name, sample in samples.items()}


def test_agrees_with_xgrammar(samples):
    import xgrammar

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)
    for name, (grammar, texts, expected) in samples.items():
        compiled = compiler.compile_grammar(xgrammar.Grammar.from_ebnf(grammar))
        matchers = [xgrammar.GrammarMatcher(compiled, terminate_without_stop_token=True) for _ in texts]
        verdicts = [
            each.accept_string(text) and each.is_terminated() for each, text in zip(matchers, texts, strict=True)
        ]
        assert verdicts == expected, name


def test_random_grammars_keep_their_language():
    short = ALL_TEXTS[:4]  # On very ambiguous grammars, the work of llama.cpp explodes with the length.
    rng = random.Random(2)
    for _ in range(200):
        grammar = RandomGrammar(rng)
        if language := grammar.language():
            exported = lx.gbnf(grammar.text).to_gbnf()
            assert set(filter(lx.gbnf(exported).matches, ALL_TEXTS)) == language, grammar.text
            assert set(filter(engine().load(exported).accepts, short)) == language & set(short)


def test_a_sample_of_maskbench():
    options = SimpleNamespace(closed=False, walks=1, mutations=4, reimport=True)
    outcomes = [check_gbnf.check_row(row, options)[0] for row in read_rows("maskbench.jsonl.gz")[::60]]
    assert outcomes.count(check_gbnf.EXACT) >= 0.93 * len(outcomes)


def test_choices_are_a_trie():
    options = ["Good", "Good enough", "Goose", "Bad", "Bad"]
    assert lx.choice(options).to_gbnf() == 'root ::= "Bad" | "Goo" ("d" " enough"? | "se")\n'
    moods = [f"My mood is {mood} ({points} points of 10)" for mood in range(1000) for points in range(10)]
    grammar = check_export(lx.choice(moods), random.Random(3))
    assert grammar.count("My mood is") == 1
    assert lx.any_of(*moods[:100], lx.regex("[0-9]+")).to_gbnf().count("My mood is") == 1
    check_export(lx.choice("a" * size for size in range(1, 1200)), random.Random(4), ["a" * 1199, "a" * 1200])


def test_rules_are_named_after_the_schema():
    names = {line.partition(" ::=")[0].lower() for line in lx.json_schema(Character).to_gbnf().splitlines()}
    assert {"root", "character", "armor", "name"} <= names


def test_left_recursion_becomes_a_loop():
    grammar = lx.gbnf('root ::= root "+" term | term\nterm ::= "x"').to_gbnf()
    assert grammar == 'root ::= term ("+" term)*\nterm ::= "x"\n'


def test_the_same_text_in_every_process():
    schema = {"properties": {key: {"enum": HOSTILE} for key in "abc"}, "patternProperties": {"^x": {"format": "uuid"}}}
    code = "import sys, llamacpp_ext as lx; print(ascii(lx.json_schema(sys.argv[1], extra_keys=True).to_gbnf()))"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code, json.dumps(schema)], cwd=ROOT, env=environment)
    assert printed.decode().strip() == ascii(lx.json_schema(schema, extra_keys=True).to_gbnf())


def test_what_is_too_large_names_its_path():
    tags = {"type": "array", "items": {"enum": [f"tag {at}" for at in range(40)]}, "uniqueItems": True}
    constraint = lx.json_schema({"type": "object", "properties": {"tags": tags}})
    with pytest.raises(lx.LimitError, match="#/properties/tags"):
        constraint.to_gbnf()
    grammar = constraint.to_gbnf(approximate=True)
    assert grammar.startswith("# Approximate") and "#/properties/tags" in grammar.splitlines()[1]
    assert engine().load(grammar).accepts('{"tags": ["tag 1", "tag 39"]}')
    assert lx.json_schema(Character).to_gbnf(approximate=True) == lx.json_schema(Character).to_gbnf()


@pytest.mark.parametrize("approximate", [False, True])
def test_dynamic_is_refused(approximate):
    with pytest.raises(lx.ConstraintError, match="dynamic"):
        lx.sequence("a", lx.dynamic(lambda text: None if text else ["b"])).to_gbnf(approximate=approximate)


def test_the_fuzz_target_passes_its_seeds_and_their_mutations():
    rng = random.Random(5)
    for seed in gbnf_target.SEEDS:
        assert lx.gbnf(seed.decode()).to_gbnf()
        for data in (seed, *(mutate(seed.decode(), rng).encode() for _ in range(20))):
            gbnf_target.run_one(data)
