"""Whole masks on real vocabularies, against a check of every token."""

import random

import pytest
import regex

import llamacpp_ext as lx
from examples.character import Character
from tests.support.data import real_vocabulary
from tests.support.masks import allowed
from tests.support.reference import Reference

RECORD = {
    "type": "object",
    "properties": {
        "a_": {"type": "string", "pattern": r"^[a-zé][\w -]*\.\S{2,9}$"},
        "ids": {"type": "array", "items": {"type": "number", "maximum": 40.5}, "minItems": 1, "maxItems": 3},
        "名前": {"type": "string", "minLength": 12, "maxLength": 20},
    },
    "required": ["名前"],
}
# Each walk begins with a text that splits characters and escapes, and goes on at random.
WALKS = {
    "character": (lambda: lx.json_schema(Character), r'{ "name":"\u00e9🦉\ud83e\udd89\n'),
    "record": (lambda: lx.json_schema(RECORD, extra_keys=True), '{"a_":"é x.\\"𠮷","ids":[4.05],\n "名前":"\\"'),
    "extra keys": (lambda: lx.json_schema({"properties": {"a_": {}, "": {}}}, extra_keys=True), '{"a_":[],"a_'),
    "counted words": (lambda: lx.regex(r"[a-z ]{3,12}[A-Z]\w*(, .{1,9})?"), "ab cD, 𠮷"),
    "search": (lambda: lx.json_schema({"type": "string", "pattern": "the", "maxLength": 14}), '"🦉t'),
    "choice": (lambda: lx.choice(["café", "caf", "猫の手", "🦉 at dusk", "=" * 70]), "🦉"),
    "grammar": (lambda: lx.gbnf('root ::= word (" " root)? | "(" root ")" [a-z]?\nword ::= [a-zα-ω]+'), "(α"),
}


def awkward_tokens(vocabulary):
    def is_awkward(piece):
        return b"\\" in piece or b'"' in piece or piece.decode(errors="ignore").encode() != piece

    return {token for token, piece in enumerate(vocabulary.pieces) if piece and is_awkward(piece)}


@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize("name", ["phi-3", "llama-bpe"])
def test_masks_equal_a_check_of_every_token(name, walk):
    vocabulary, rng = real_vocabulary(name), random.Random(walk)
    make, opening = WALKS[walk]
    constraint, awkward = make(), awkward_tokens(vocabulary)
    reference, matcher = Reference(constraint._root), constraint.compile(vocabulary).matcher()
    state, rest, random_steps = reference.start, opening.encode(), 14
    while random_steps:
        tokens = allowed(matcher, vocabulary).tolist()
        assert tokens == reference.allowed(state, vocabulary), matcher.text
        tokens = [token for token in tokens if token not in vocabulary.end_tokens]
        if not tokens:
            break
        if rest:
            tokens = [token for token in tokens if rest.startswith(vocabulary.pieces[token])]
        else:
            random_steps -= 1
            tokens = sorted(awkward.intersection(tokens)) * (rng.random() < 0.6) or tokens
        token = rng.choice(tokens)
        matcher.advance(token)
        state, rest = reference.read(state, vocabulary.pieces[token]), rest[len(vocabulary.pieces[token]) :]
    assert not rest


@pytest.mark.parametrize("pattern", [r"[a-z ]{1,30}", r"(ab|[A-Z][a-z]+ ){2,5}[0-9]{4}", r"[ -~]{0,6}\.json"])
def test_masks_equal_partial_matches_of_the_regex_module(pattern):
    vocabulary, rng = real_vocabulary("phi-3"), random.Random(pattern)
    matcher, compiled, text = lx.regex(pattern).compile(vocabulary).matcher(), regex.compile(pattern.encode()), b""
    for _ in range(8):
        pieces = enumerate(vocabulary.pieces)
        expected = [token for token, piece in pieces if piece and compiled.fullmatch(text + piece, partial=True)]
        ends = list(vocabulary.end_tokens) if compiled.fullmatch(text) else []
        assert allowed(matcher, vocabulary).tolist() == sorted(expected + ends)
        if not expected:
            break
        token = rng.choice(expected)
        matcher.advance(token)
        text += vocabulary.pieces[token]
