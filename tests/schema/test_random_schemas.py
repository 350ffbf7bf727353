"""Random schemas of four drafts, against `jsonschema`."""

import json
import random
from itertools import islice, permutations, product

import pytest

import llamacpp_ext as lx
from tests.support.masks import byte_vocabulary, random_text
from tests.support.random_schemas import DRAFTS, KEYS, random_schema, random_value, validator_for

# Repeated pieces make random outputs close their brackets, and repeat their keys, more often.
VOCABULARY = byte_vocabulary(*[f'"{key}"'.encode() for key in KEYS] * 6, *[b"}", b"]", b'"', b","] * 8)
SCHEMAS_PER_SEED = 30


def in_every_key_order(value):
    if isinstance(value, dict):
        for keys in permutations(value):
            for members in product(*(in_every_key_order(value[key]) for key in keys)):
                yield dict(zip(keys, members, strict=True))
    elif isinstance(value, list):
        yield from map(list, product(*map(in_every_key_order, value)))
    else:
        yield value


def compiled_schemas(seed, draft, **options):
    """Yields None for the constraint of an impossible schema, and leaves out those that are refused."""
    rng, refused = random.Random(f"{seed} {draft}"), 0
    for _ in range(SCHEMAS_PER_SEED):
        schema = random_schema(rng, draft)
        try:
            yield schema, lx.json_schema(schema, **options), rng
        except lx.Error as error:
            if "is impossible" in str(error):
                yield schema, None, rng
            else:
                assert isinstance(error, lx.LimitError) or "cannot be enforced" in str(error)
                refused += 1
    assert refused <= SCHEMAS_PER_SEED // 5


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize(
    ("seed", "extra_keys", "key_order"),
    [(0, False, "declared"), (1, False, "declared"), (2, True, "declared"), (3, False, "any"), (6, True, "any")],
)
def test_every_output_is_valid(seed, draft, extra_keys, key_order):
    for schema, constraint, rng in compiled_schemas(seed, draft, extra_keys=extra_keys, key_order=key_order):
        for _ in range(3 if constraint else 0):
            text = random_text(constraint, VOCABULARY, rng, spare_tokens=25)
            assert validator_for(schema).is_valid(json.loads(text)), (schema, text)


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("seed", [4, 5])
def test_a_value_matches_in_some_key_order_exactly_if_it_is_valid(seed, draft):
    for schema, constraint, rng in compiled_schemas(seed, draft, extra_keys=True):
        validator = validator_for(schema)
        counts_keys = "minProperties" in str(schema) or "maxProperties" in str(schema)
        for value in (random_value(rng) for _ in range(25)):
            matches = constraint and any(constraint.matches(json.dumps(each)) for each in in_every_key_order(value))
            if matches or not counts_keys:  # Extra keys with the same first and last letter count as one.
                assert bool(matches) == validator.is_valid(value), (schema, value)


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("seed", [4, 7])
def test_with_keys_in_any_order_a_value_matches_exactly_if_it_is_valid(seed, draft):
    for schema, constraint, rng in compiled_schemas(seed, draft, extra_keys=True, key_order="any"):
        validator = validator_for(schema)
        for value in (random_value(rng) for _ in range(25)):
            for each in islice(in_every_key_order(value), 6):
                assert bool(constraint and constraint.matches(json.dumps(each))) == validator.is_valid(value), (
                    schema,
                    each,
                )


@pytest.mark.parametrize(("seed", "key_order"), [(8, "declared"), (9, "declared"), (10, "any")])
def test_a_repeated_key_never_makes_an_invalid_value(seed, key_order):
    for schema, constraint, rng in compiled_schemas(seed, "2020", extra_keys=True, key_order=key_order):
        for _ in range(50 if constraint else 0):
            keys = rng.choices(KEYS[:3], k=rng.randint(2, 3))
            text = "{" + ", ".join(f'"{key}": {json.dumps(random_value(rng, 1))}' for key in keys) + "}"
            assert not constraint._can_read(text) or validator_for(schema).is_valid(json.loads(text)), (schema, text)
