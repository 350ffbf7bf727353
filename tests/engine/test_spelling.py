"""Vocabularies that cannot spell every character have no dead ends, and withhold nothing."""

import random

import pytest

import llamacpp_ext as lx
from tests.support.masks import allowed

FRAGMENTS = [
    b"a",
    b"b",
    b"ab",
    b"ba",
    b"bab",
    b"\xc3",
    b"\xa9",
    b"\xc3\xa9",
    b"\xe7\x8c",
    b"\xab",
    b"\xe7\x8c\xab",
    b"\xa9a",
]


def vocabulary_of(*pieces):
    return lx.Vocabulary([*pieces, None], end_tokens=[len(pieces)])


def is_spelled_by_units(data, pieces):
    units = [piece for piece in pieces if all(byte & 0xC0 == 0x80 for byte in piece[1:])]
    return not data or any(data.startswith(unit) and is_spelled_by_units(data[len(unit) :], pieces) for unit in units)


@pytest.mark.parametrize("make", [lx.choice, lambda texts: lx.regex(f"(?:{'|'.join(texts)})(?![x])")])
def test_a_token_is_allowed_exactly_when_spellable_characters_can_complete_it(make):
    rng = random.Random(0)
    for _ in range(400):
        pieces = rng.sample(FRAGMENTS, rng.randint(2, 9))
        texts = ["".join(rng.choices("abé猫", k=rng.randint(1, 3))) for _ in range(4)]
        options, vocabulary, text = [each.encode() for each in texts], vocabulary_of(*pieces), b""

        def viable(start, options=options, pieces=pieces):
            return any(one.startswith(start) and is_spelled_by_units(one[len(start) :], pieces) for one in options)

        if not any(map(viable, pieces)):
            with pytest.raises(lx.ConstraintError, match="can spell no text"):
                make(texts).compile(vocabulary)
            continue
        tables = make(texts).compile(vocabulary)
        assert len(allowed(tables.matcher(max_tokens=tables.min_tokens), vocabulary))
        matcher = tables.matcher()
        while True:
            expected = [token for token, piece in enumerate(pieces) if viable(text + piece)]
            assert allowed(matcher, vocabulary).tolist() == expected + [len(pieces)] * (text in options)
            if not expected:
                break
            token = rng.choice(expected)
            matcher.advance(token)
            text += pieces[token]
        assert text in options


def test_json_needs_its_braces():
    vocabulary = vocabulary_of(*(bytes([byte]) for byte in range(32, 127) if byte != ord("{")))
    with pytest.raises(lx.ConstraintError, match="can spell no text"):
        lx.json_schema({"type": "object"}).compile(vocabulary)
    either = lx.json_schema({"type": ["object", "null"]}, whitespace="compact").compile(vocabulary)
    assert [vocabulary.pieces[token] for token in allowed(either.matcher(), vocabulary)] == [b"n"]


def test_tokens_with_the_same_bytes_are_both_allowed():
    vocabulary = vocabulary_of(b"a", b"b", b"a")
    assert allowed(lx.choice(["a"]).compile(vocabulary).matcher(), vocabulary).tolist() == [0, 2]
