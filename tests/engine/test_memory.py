"""Masks that depend on what was written, against references that try every token."""

import json
import random
from functools import cache

import pytest

import llamacpp_ext as lx
from llamacpp_ext._native_core import lib
from llamacpp_ext._schema.lower import unique_items
from tests.support.masks import allowed, byte_vocabulary
from tests.support.reference import Reference
from tests.support.stubborn import offline_validator

FRAGMENTS = [
    '"',
    '"',
    '"',
    ",",
    ",",
    "a",
    "b",
    "ab",
    "1",
    "2",
    "0",
    ".0",
    "[",
    "]",
    "{",
    "}",
    ":",
    "true",
    "\\u00",
    "e9",
]


def crossing_vocabulary(seed):
    rng = random.Random(seed)
    texts = {"".join(rng.choices(FRAGMENTS, k=rng.randint(2, 5))) for _ in range(500)}
    texts |= {
        '","',
        '"a"',
        'a","a"',
        'a","a',
        '"a","a"]',
        '":1,"a"',
        ',"a":',
        "1,1",
        "1,2,",
        "é",
        '"é"',
        '\\u0061"',
        '"},{"',
    }
    return byte_vocabulary(*sorted(text.encode() for text in texts))


VOCABULARY = crossing_vocabulary(0)
(END,) = VOCABULARY.end_tokens


def unique(items, **more):
    return {"type": "array", "items": items, "uniqueItems": True, **more}


def record(**properties):
    return {"type": "object", "properties": properties}


def without_repeated_keys(pairs):
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a repeated key")
    return dict(pairs)


def is_valid(schema, text):
    try:
        return offline_validator(schema).is_valid(json.loads(text, object_pairs_hook=without_repeated_keys))
    except ValueError:
        return False


def pick(rng, tokens):
    """Mostly a token that goes on with the few letters in which repeats are likely."""
    likely = [token for token in tokens if 256 <= token < END or chr(token) in '"ab,1:']
    return rng.choice(likely if likely and rng.random() < 0.95 else tokens)


def assert_advance_agrees(matcher, tokens, candidates):
    for token in candidates:
        if token in tokens:
            matcher.advance(token)
            matcher.rollback(1)
        else:
            with pytest.raises(lx.TokenError):
                matcher.advance(token)


def texts_of(reference):
    """Every text of a finite grammar."""
    stack = [(b"", reference.start)]
    following = cache(lambda state: [(byte, to) for byte in range(256) if (to := reference.read(state, [byte]))])
    while stack:
        text, state = stack.pop()
        if reference.accepts(state):
            yield text
        stack += ((text + bytes([byte]), to) for byte, to in following(state))


ONE_OR_TWO = {"enum": [1, 2]}
FINITE = [
    unique({"enum": ["a", "ab", "b"]}, maxItems=4),
    unique({"enum": ["a", "ab", "b"]}, minItems=3, maxItems=4),
    unique({"type": "string", "pattern": "^[aé]$"}, maxItems=3),
    unique({"type": "integer", "enum": [1, 2, 12, 10]}, minItems=2, maxItems=5),
    unique({"enum": [1, 2, True, "1"]}, maxItems=3),
    unique(record(a={"type": "boolean"}, b={"const": "a"}) | {"required": ["b"]}, minItems=2, maxItems=4),
    unique(unique({"enum": ["a", "b"]}, maxItems=2), maxItems=3),
    {
        "anyOf": [
            unique({"enum": ["a", "b"]}, maxItems=3),
            {"type": "array", "items": {"const": "a"}, "minItems": 3, "maxItems": 4},
        ]
    },
    {
        "type": "object",
        "propertyNames": {"pattern": "^ab?$"},
        "additionalProperties": {"const": "a"},
        "maxProperties": 3,
    },
]


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize("schema", FINITE)
def test_masks_equal_the_prefixes_of_all_valid_texts(schema, key_order, as_text, monkeypatch):
    """Values that can be listed become the parts of a list. With `as_text` they are compared as free-form ones are."""
    if as_text:
        monkeypatch.setattr(unique_items, "_MAX_DEPTH", -1)
    constraint = lx.json_schema(schema | {"title": str(as_text)}, whitespace="compact", key_order=key_order)
    valid = {text for text in texts_of(Reference(constraint._root)) if is_valid(schema, text)}
    prefixes = {text[:end] for text in valid for end in range(len(text) + 1)}
    tables, rng = constraint.compile(VOCABULARY), random.Random(0)
    for _ in range(12):
        matcher, text = tables.matcher(), b""
        while text not in valid:
            tokens = allowed(matcher, VOCABULARY).tolist()
            assert tokens == [
                token for token, piece in enumerate(VOCABULARY.pieces) if piece and text + piece in prefixes
            ], text
            assert_advance_agrees(matcher, tokens, [*b'",]1ab', *rng.sample(range(256, END), 10)])
            matcher.advance(token := pick(rng, tokens))
            text += VOCABULARY.pieces[token]
        assert allowed(matcher, VOCABULARY).tolist() == [END]
        assert constraint.matches(text.decode())


def closes_a_repeat(text):
    """For a beginning of JSON in which all keys, and all strings that are items, must differ in their container."""
    seen, closers, decoder, at = [], [], json.JSONDecoder(), 0
    while at < len(text):
        if text[at] == '"':
            try:
                string, end = decoder.raw_decode(text, at)
            except ValueError:
                return False
            if not text[:at].rstrip().endswith(":"):
                if string in seen[-1]:
                    return True
                seen[-1].add(string)
            at = end
            continue
        if text[at] in "[{":
            seen.append(set())
        elif text[at] in "]}":
            closers.append(seen.pop())
        at += 1
    return False


STRINGS = unique({"type": "string"})
ENDLESS = [
    STRINGS,
    unique({"type": "string", "pattern": "^[ab,]+$"}, minItems=3),
    {"type": "object", "additionalProperties": {"const": 1}},
    {"type": "object", "additionalProperties": STRINGS},
    record(a=STRINGS, ab={"const": 1}) | {"additionalProperties": {"const": "a"}, "required": ["ab"]},
]


@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize("schema", ENDLESS)
def test_where_strings_cannot_run_out_only_a_token_that_closes_a_repeat_is_refused(schema, key_order):
    constraint = lx.json_schema(schema, key_order=key_order)
    tables, reference, rng, refused = constraint.compile(VOCABULARY), Reference(constraint._root), random.Random(0), 0
    for _ in range(6):
        matcher, state, text = tables.matcher(), reference.start, b""
        for _ in range(25):
            forgetful = reference.allowed(state, VOCABULARY)
            expected = [
                token
                for token in forgetful
                if b'"' not in (piece := VOCABULARY.pieces[token] or b"")
                or not closes_a_repeat((text + piece).decode(errors="replace"))
            ]
            assert allowed(matcher, VOCABULARY).tolist() == expected, text
            assert_advance_agrees(matcher, expected, set(forgetful) - set(expected))
            refused += len(forgetful) - len(expected)
            if expected == [END]:
                break
            short = [token for token in expected if set(VOCABULARY.pieces[token] or b"?") <= set(b'"a,:1[{')]
            matcher.advance(token := rng.choice(short) if short and rng.random() < 0.9 else pick(rng, expected))
            state, text = reference.read(state, VOCABULARY.pieces[token]), text + VOCABULARY.pieces[token]
    assert refused


FREE = [
    *ENDLESS,
    unique({}),
    unique({}, minItems=6),
    unique({"type": "string"}, minItems=5),
    unique({"type": "string", "maxLength": 1}, minItems=2),
    unique({"type": "integer"}, minItems=12),
    unique({"type": "number", "minimum": 0}, minItems=3),
    unique(record(a={"type": "integer"}, b={"type": "string"}) | {"required": ["a", "b"]}, minItems=3),
    unique({"type": "string"}, contains={"const": "a"}),
    unique({"type": "string"}, prefixItems=[{"const": "a"}, {"type": "string"}], minItems=3),
    unique({"type": "string", "pattern": "^(a|b{30}a*)$"}),
    {"anyOf": [STRINGS, {"type": "array", "items": {"const": "a"}, "minItems": 9}]},
    {"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 11},
    record(a=unique({"type": "string"}, minItems=4), b=STRINGS) | {"required": ["a"]},
    {"type": "object", "not": {"additionalProperties": {"type": "integer"}}},
]


@pytest.mark.parametrize("key_order", ["declared", "any"])
@pytest.mark.parametrize("schema", FINITE + FREE)
def test_every_walk_ends_validly_within_its_budget_however_small_the_cache(schema, key_order):
    constraint, rng = lx.json_schema(schema, key_order=key_order), random.Random(0)
    cramped = crossing_vocabulary(0)
    lib.lx_vocabulary_set_cache_limit(cramped._pointer, 0)
    tables = constraint.compile(VOCABULARY)
    for spare in (0, 3, 24):
        budget = tables.min_tokens + spare
        matcher, free = tables.matcher(max_tokens=budget), tables.matcher()
        flushed = constraint.compile(cramped).matcher(max_tokens=budget) if spare == 3 and key_order == "any" else None
        for _ in range(budget):
            tokens = allowed(matcher, VOCABULARY).tolist()
            unlimited = allowed(free, VOCABULARY).tolist()
            assert tokens and set(tokens) <= set(unlimited)
            assert matcher._budget_binds() or tokens == unlimited
            assert flushed is None or allowed(flushed, cramped).tolist() == tokens
            assert_advance_agrees(matcher, tokens, rng.choices(unlimited, k=4))
            token = pick(rng, tokens)
            for each in filter(None, (matcher, free, flushed)):
                each.advance(token)
            if token == END:
                break
        assert token == END
        assert offline_validator(schema).is_valid(json.loads(matcher.text)), matcher.text
        assert constraint.matches(matcher.text)


def can_follow(text, members, is_ordered):
    """Whether `text` begins a run of different members with commas between."""
    *whole, last = text.split(b",")
    if len(set(whole)) < len(whole) or not all(member in members for member in whole):
        return False
    places = [members[member] for member in whole]
    if is_ordered and places != sorted(places):
        return False
    left = list(members)[places[-1] + 1 :] if is_ordered and places else members.keys() - whole
    return any(member.startswith(last) for member in left)


NAMES = [f"{first}{n}" for first in "ab" for n in range(150)]
LONG_LISTS = [
    (unique({"enum": NAMES}), "declared", [f'"{name}"' for name in NAMES]),
    (unique({"type": "integer", "minimum": 1, "maximum": 300}), "declared", list(map(str, range(1, 301)))),
    *(
        (record(**{name: {"const": "a"} for name in NAMES}), key_order, [f'"{name}":"a"' for name in NAMES])
        for key_order in ("declared", "any")
    ),
]


@pytest.mark.parametrize(("schema", "key_order", "texts"), LONG_LISTS)
def test_masks_of_a_long_list_equal_a_check_of_every_token(schema, key_order, texts):
    is_ordered, rng = "properties" in schema and key_order == "declared", random.Random(0)
    members = {text.encode(): place for place, text in enumerate(texts)}
    matcher = lx.json_schema(schema, whitespace="compact", key_order=key_order).compile(VOCABULARY).matcher()
    picks = sorted(rng.sample(list(members), 270), key=members.get if is_ordered else lambda _: 0)
    text = b",".join(picks)
    tokens = [token for token, piece in enumerate(VOCABULARY.pieces) if piece and set(piece) <= set(text)]
    matcher.advance(ord("{" if "properties" in schema else "["))
    for end, byte in enumerate(text):
        if rng.random() < 12 / len(text) or (text[end - 1 : end] == b"," and rng.random() < 0.03):
            expected = [
                token for token in tokens if can_follow(text[:end] + VOCABULARY.pieces[token], members, is_ordered)
            ]
            assert sorted(set(allowed(matcher, VOCABULARY).tolist()) & set(tokens)) == expected
        assert byte in allowed(matcher, VOCABULARY)
        matcher.advance(byte)


def test_json_is_followed_after_text_with_stray_quotes_and_brackets():
    tags = lx.json_schema(STRINGS)
    for start in ["", '"', '["', "\\", '"\\', '["a",', '{"]']:
        both = lx.sequence(lx.regex(r"[^=]*"), "=", tags)
        assert both.matches(start + '=["a","b"]')
        assert not both.matches(start + '=["a","a"]')
