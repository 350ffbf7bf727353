import json
import random
from functools import cache

import numpy as np
import pytest

import llamacpp_ext as lx
from examples.character import Character
from llamacpp_ext._native_core import lib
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
        {"type": "array", "items": {"type": "number", "minimum": 0, "maximum": 1}, "uniqueItems": True, "minItems": 7},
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


WORDS = [
    *("the", "of", "river", "night", "garden", "last", "winter", "house", "secret"),
    *("little", "war", "queen", "stone", "zyx", "light", "road", "city", "glass"),
]
_rng = random.Random(0)
TITLES = list(dict.fromkeys(" ".join(_rng.choices(WORDS, k=5)).title() for _ in range(500)))


def unique(items, **more):
    return {"type": "array", "items": items, "uniqueItems": True, **more}


def allows(tables, tokens, max_tokens):
    matcher, mask = tables.matcher(max_tokens=max_tokens), np.zeros(tables._vocabulary._mask_words, np.int32)
    for token in tokens:
        matcher.fill_mask(mask)
        if not mask[token >> 5] >> (token & 31) & 1:
            return False
        matcher.advance(token)
    return True


@pytest.fixture(scope="module")
def tokenize():
    from llama_cpp import Llama

    tokenizer = Llama(str(data_path("vocab/llama-bpe.gguf")), vocab_only=True, verbose=False)
    yield lambda text: tokenizer.tokenize(text.encode(), add_bos=False)
    tokenizer.close()


@pytest.mark.parametrize(
    ("schema", "make_value"),
    [
        (unique({"enum": TITLES}, minItems=10, maxItems=10), lambda rng: rng.sample(TITLES, 10)),
        (unique({"enum": TITLES[:100]}, minItems=100), lambda rng: rng.sample(TITLES[:100], 100)),
        (
            unique({"type": "integer", "minimum": 1, "maximum": 100}, minItems=100),
            lambda rng: rng.sample(range(1, 101), 100),
        ),
        (unique({"type": "string"}, minItems=8), lambda rng: rng.sample(WORDS, 8)),
        (unique({"type": "integer"}, minItems=4), lambda rng: rng.sample(range(20), 4)),
        ({"additionalProperties": {"type": "integer"}}, lambda rng: dict.fromkeys(rng.sample(WORDS, 12), 0)),
        (
            {"properties": {title: {"type": "boolean"} for title in TITLES[:60]}, "required": TITLES[:50]},
            lambda rng: dict.fromkeys(rng.sample(TITLES[:55], 55), True),
        ),
        (
            {"type": "array", "items": {"enum": ["xqz", "information"]}, "minItems": 40},
            lambda rng: ["information"] * 40,
        ),
    ],
)
def test_an_output_that_fits_with_a_few_tokens_to_spare_is_never_refused(schema, make_value, tokenize):
    vocabulary, rng = real_vocabulary("llama-bpe"), random.Random(0)
    tables = lx.json_schema(schema, key_order="any").compile(vocabulary)
    for separators in [(",", ":"), (", ", ": ")]:
        text = json.dumps(make_value(rng), separators=separators)
        tokens = [*tokenize(text), min(vocabulary.end_tokens)]
        assert allows(tables, tokens, len(tokens) + 3), text


@pytest.mark.parametrize("key_order", ["declared", "any"])
def test_real_instances_are_allowed_with_a_few_tokens_to_spare(key_order, tokenize):
    vocabulary, tried = real_vocabulary("llama-bpe"), 0
    for row in read_rows("maskbench.jsonl.gz")[7::90]:
        try:
            constraint = lx.json_schema(row["schema"], extra_keys=True, key_order=key_order)
        except lx.Error:
            continue
        for test in row["tests"][:2]:
            if constraint.matches(text := json.dumps(test["data"], ensure_ascii=False, separators=(",", ":"))):
                tokens = [*tokenize(text), min(vocabulary.end_tokens)]
                assert allows(constraint.compile(vocabulary), tokens, len(tokens) + 8), row["name"]
                tried += 1
    assert tried > 25


@pytest.mark.parametrize("kind", ["items", "declared", "any"])
def test_half_of_thousands_of_labels_take_little_work_a_step(kind, tokenize):
    labels = [f"{first} {second} {n}" for first in WORDS for second in WORDS for n in range(16)][:5000]
    schema = unique({"enum": labels}) if kind == "items" else {"properties": {label: {"const": 1} for label in labels}}
    text = json.dumps(labels[::2] if kind == "items" else dict.fromkeys(labels[::2], 1))
    vocabulary = real_vocabulary("llama-bpe")
    tables = lx.json_schema(schema, key_order="any" if kind == "any" else "declared").compile(vocabulary)
    matcher, mask, work = tables.matcher(), np.zeros(vocabulary._mask_words, np.int32), []
    for token in tokenize(text):
        matcher.fill_mask(mask)
        work.append(lib.lx_tables_latest_work(tables._native.pointer))
        matcher.advance(token)
    assert matcher.is_complete and np.mean(work) < 500
