import json
import random
from functools import cache

import numpy as np
import pytest

import llamacpp_ext as lx
from examples.character import Character
from tests.support.data import data_path, read_rows, real_vocabulary
from tests.support.masks import allowed, byte_vocabulary
from tests.support.models import smollm_gguf
from tests.support.stubborn import StubbornModels, offline_validator

TREE = {
    "type": "object",
    "properties": {"id": {"type": "integer", "minimum": 1000}, "kids": {"type": "array", "items": {"$ref": "#"}}},
    "required": ["id", "kids"],
}
TRAP = {"type": "object", "properties": {"essay": {"type": "string", "minLength": 5000}, "n": {"type": "number"}}}
SCHEMAS = [
    Character.model_json_schema(),
    TREE,
    TRAP,
    True,
    {"type": "array", "items": {"type": "string", "pattern": "^[é-ë]{2}\n$"}, "minItems": 2},
    {"type": "array", "items": {"enum": ["ash", "elm", "elmwood", "oak"]}, "uniqueItems": True, "minItems": 3},
    {"type": "number", "exclusiveMinimum": 0.00001, "maximum": 0.00002},
    {"type": "object", "properties": {"": {"type": "null"}, "a": {}}, "additionalProperties": True, "minProperties": 3},
]


@cache
def models_on(name):
    """SmolLM2 has no token for 21 of the bytes."""
    return StubbornModels(lx.Vocabulary.from_gguf(smollm_gguf()) if name == "smollm" else real_vocabulary(name))


def assert_all_end_validly(schema, tables, models, spares, rng):
    for name in models.NAMES:
        for budget in (tables.min_tokens + spare for spare in spares):
            text = models.run(name, tables.matcher(max_tokens=budget), budget, rng)
            assert text is not None, (name, budget)
            offline_validator(schema).validate(json.loads(text))


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("name", ["smollm", "phi-3", "llama-bpe"])
def test_stubborn_models_end_in_time(name, schema):
    models = models_on(name)
    tables = lx.json_schema(schema).compile(models.vocabulary)
    assert_all_end_validly(schema, tables, models, (0, 1, 2, 3, 10, 60), random.Random(0))


@pytest.mark.parametrize("key_order", ["declared", "any"])
def test_stubborn_models_end_in_time_on_real_schemas(key_order):
    models, rng, compiled = models_on("phi-3"), random.Random(key_order), 0
    for row in rng.sample(read_rows("maskbench.jsonl.gz"), 30):
        try:
            tables = lx.json_schema(row["schema"], extra_keys=True, key_order=key_order).compile(models.vocabulary)
        except lx.Error:
            continue
        assert_all_end_validly(row["schema"], tables, models, (0, rng.randint(1, 40)), rng)
        compiled += 1
    assert compiled > 25


@pytest.mark.parametrize("name", ["phi-3", "llama-bpe", "qwen2"])
def test_min_tokens_is_near_the_tokenizers_count_for_the_shortest_document(name):
    from llama_cpp import Llama

    tokenizer = Llama(str(data_path(f"vocab/{name}.gguf")), vocab_only=True, verbose=False)
    documents = [
        (Character, '{"name":"aaa","age":0,"armor":"plate","weapon":"axe","strength":0}'),
        (TREE, '{"id":1000,"kids":[]}'),
        ({"type": "string", "minLength": 500}, json.dumps("a" * 500)),
        ({"type": "string", "format": "uuid"}, '"00000000-0000-0000-0000-000000000000"'),
        ({"type": "array", "items": {"type": "string"}, "minItems": 40}, "[" + ",".join(['""'] * 40) + "]"),
    ]
    for row in read_rows("maskbench.jsonl.gz")[::50]:
        try:
            documents.append((row["schema"], lx.json_schema(row["schema"], whitespace="compact")._scanner.shortest()))
        except lx.Error:
            continue
    for schema, document in documents:
        count = len(tokenizer.tokenize(document.encode(), add_bos=False))
        assert lx.json_schema(schema).compile(real_vocabulary(name)).min_tokens <= 1.25 * count + 2, document


def test_a_small_budget_is_refused_with_the_number_needed():
    tables = lx.choice(["abcd"]).compile(byte_vocabulary(b"bc"))
    assert tables.min_tokens == 4
    for budget in (3, 0, -1):
        with pytest.raises(lx.BudgetError, match=f"max_tokens={budget} is too small.*needs 4 tokens"):
            tables.matcher(max_tokens=budget)


def test_an_ample_budget_changes_no_mask():
    vocabulary, rng = models_on("smollm").vocabulary, random.Random(0)
    tables = lx.json_schema(Character).compile(vocabulary)
    # 130 is less than the bytes that the bound allows for, but more tokens than any walk needs.
    free, *limited = (tables.matcher(max_tokens=budget) for budget in (None, 130, 10**30))
    for _ in range(30):
        tokens = allowed(free, vocabulary)
        token = int(rng.choice(tokens))
        free.advance(token)
        for matcher in limited:
            assert np.array_equal(allowed(matcher, vocabulary), tokens)
            matcher.advance(token)


@pytest.mark.parametrize(("budget", "may_begin_essay"), [(5000, False), (5020, True)])
def test_a_token_is_withheld_when_the_field_that_it_enters_is_too_long(budget, may_begin_essay):
    vocabulary = byte_vocabulary()
    matcher = lx.json_schema(TRAP).compile(vocabulary).matcher(max_tokens=budget)
    for byte in b'{"':
        matcher.advance(byte)
    assert bytes(allowed(matcher, vocabulary).tolist()) == (b"en" if may_begin_essay else b"n")


def test_a_completion_too_long_to_spell_out_costs_a_token_a_byte():
    tables = lx.regex("a{1000000}").compile(byte_vocabulary(b"aa"))
    assert tables.min_tokens == 1_000_001
    assert allowed(tables.matcher(max_tokens=1_000_001), tables._vocabulary).tolist() == [ord("a"), 256]


def test_the_budget_never_leaves_half_a_character():
    vocabulary = byte_vocabulary()
    matcher = lx.regex("(?s).*").compile(vocabulary).matcher(max_tokens=3)
    assert allowed(matcher, vocabulary).tolist() == [*range(0x80), *range(0xC2, 0xE0), 256]
    matcher.advance(0xC3)
    assert allowed(matcher, vocabulary).tolist() == list(range(0x80, 0xC0))


def test_rollback_and_fork_give_the_tokens_back():
    vocabulary = byte_vocabulary()
    matcher = lx.regex("a*").compile(vocabulary).matcher(max_tokens=3)
    matcher.advance(ord("a"))
    matcher.advance(ord("a"))
    spent = matcher.fork()
    matcher.rollback(1)
    assert allowed(matcher, vocabulary).tolist() == [ord("a"), 256]
    assert allowed(spent, vocabulary).tolist() == [256]
    with pytest.raises(lx.TokenError, match="1 tokens left"):
        spent.advance(ord("a"))


@pytest.mark.parametrize(("wish", "is_steered"), [(ord("n"), False), (ord("y"), True), (ord("?"), False)])
def test_a_matcher_is_steered_only_if_the_budget_removes_the_models_best_legal_token(wish, is_steered):
    matcher = lx.choice(["no", "yes"]).compile(byte_vocabulary()).matcher(max_tokens=3)
    logits = np.zeros(257, np.float32)
    logits[ord("n")], logits[wish] = 1, 2
    matcher._mask_logits(logits)
    matcher.advance(ord("n"))
    assert matcher._was_steered == is_steered
    matcher.rollback(1)
    assert not matcher._was_steered


@pytest.mark.parametrize(
    "schema",
    [
        {
            "anyOf": [
                {"properties": {f"k{n}": {"type": "string", "minLength": 50_000}}, "required": [f"k{n}"]}
                for n in range(200)
            ],
            "type": "object",
        },
        {"type": "array", "items": {"enum": [f"item {n}" for n in range(2000)]}, "uniqueItems": True, "minItems": 60},
    ],
)
def test_many_long_completions_that_share_nothing_stay_within_the_limits(schema):
    models = models_on("llama-bpe")
    tables = lx.json_schema(schema).compile(models.vocabulary)
    text = models.run(
        "random", tables.matcher(max_tokens=tables.min_tokens + 5), tables.min_tokens + 5, random.Random(0)
    )
    offline_validator(schema).validate(json.loads(text))
