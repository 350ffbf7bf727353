import itertools
import json
import random
import re
import string
from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import BaseModel, Field

import llamacpp_ext as lx
from llamacpp_ext._quotes import bind, is_quote, spans_of
from tests.support.masks import byte_vocabulary

SOURCE = 'Ann said "ship it"\non 3 May.\tCost: $249.99 \\ 東京へ 😀'


def substrings(source):
    return {source[start:end] for start, end in itertools.combinations(range(len(source) + 1), 2)}


def bound(spec, source, **options):
    return bind(lx.json_schema(spec), source, **options)


def test_a_quote_is_exactly_a_substring():
    rng = random.Random(0)
    texts = ["".join(letters) for size in range(6) for letters in itertools.product("abé", repeat=size)]
    for _ in range(30):
        source = "".join(rng.choices("abé", k=rng.randrange(1, 14)))
        constraint = lx.quote(source)
        assert {text for text in texts if constraint.matches(text)} == substrings(source) & set(texts)


def test_in_a_field_it_is_written_as_json_writes_it():
    field = bound(lx.Quote, SOURCE)
    for text in random.Random(0).sample(sorted(substrings(SOURCE)), 200):
        assert field.parse(json.dumps(text)) == field.parse(json.dumps(text, ensure_ascii=False)) == text
    assert not any(map(field.matches, ['""', '"ann"', '"Ann  said"', '"it"\non"', '"it\\"\non"']))


@pytest.mark.parametrize(
    ("annotations", "condition"),
    [
        ([Field(max_length=3)], lambda text: len(text) <= 3),
        ([Field(min_length=4, max_length=6)], lambda text: 4 <= len(text) <= 6),
        ([Field(pattern=r"^[0-9.]+$")], lambda text: re.fullmatch(r"[0-9.]+", text)),
        ([lx.regex("[A-Z][a-z]+")], lambda text: re.fullmatch("[A-Z][a-z]+", text)),
        ([lx.choice(["May", "June"])], lambda text: text == "May"),
    ],
)
def test_other_conditions_hold_too(annotations, condition):
    field = bound(Annotated[(lx.Quote, *annotations)], SOURCE)
    candidates = substrings(SOURCE) | {"June", "1", "abcd"}
    expected = {text for text in substrings(SOURCE) if condition(text)}
    assert {text for text in candidates if field.matches(json.dumps(text))} == expected != set()


class Order(BaseModel):
    who: lx.Quote
    note: str
    kind: Literal["May", "June"]
    price: lx.Quote | None = None
    parts: list[lx.Quote] = []
    inner: "Order | None" = None


def test_spans_name_the_quotes_alone():
    inner = {"who": "東京", "note": "Ann", "kind": "May"}
    text = json.dumps({"who": "Ann", "note": "said", "kind": "May", "price": None, "parts": ['it"\n'], "inner": inner})
    plain, verbatim = bound(Order, SOURCE), bound(Order, SOURCE, verbatim=True)
    quoted = {pointer: SOURCE[slice(*span)] for pointer, span in spans_of(plain, text).items()}
    assert quoted == {"/who": "Ann", "/parts/0": 'it"\n', "/inner/who": "東京"}
    assert spans_of(verbatim, text).keys() == {*quoted, "/note", "/inner/note"}
    assert plain.matches(text.replace("said", "wrote")) and not verbatim.matches(text.replace("said", "wrote"))
    prefix = text[: text.index("said") + 2]
    assert [is_quote(plain, prefix, place) for place in plain._places(prefix)[1:]] == [True, False]


def test_verbatim_leaves_keys_and_patterns_alone():
    schema = {"properties": {"code": {"pattern": "^x$"}, "short": {"maxLength": 3}}, "additionalProperties": True}
    constraint = bound(schema, SOURCE, verbatim=True)
    assert constraint.matches('{"code": "x", "short": "Ann", "any key": {"k": ["May", 7]}}')
    assert not constraint.matches('{"short": "said"}') and not constraint.matches('{"any key": ["June"]}')


def test_a_span_is_whole_words_if_it_can_be_and_repeats_move_on():
    source = "concatenate the cat, then the other cat"
    assert spans_of(lx.quote(source), "cat") == {"": (16, 19)}
    assert spans_of(lx.quote(source), "cate") == {"": (3, 7)}
    spans = spans_of(bound(list[lx.Quote], source), '["cat", "cat", "concatenate"]')
    assert spans == {"/0": (16, 19), "/1": (36, 39), "/2": (0, 11)}


def test_each_quote_has_its_own_source_and_compositions_keep_them():
    pair = lx.json_schema(tuple[Annotated[str, lx.quote("a b")], Annotated[str, lx.quote("b a")]])
    assert spans_of(pair, '["b", "b"]') == {"/0": (2, 3), "/1": (0, 1)}
    assert spans_of(lx.sequence(lx.regex("[^|]*"), "|", lx.quote("a b")), "a|b") == {"/2": (2, 3)}
    thinking = bind(lx.thinking(list[lx.Quote]), "a b")
    assert spans_of(thinking, '<think>"a"</think>["b"]') == {"/0": (2, 3)}
    assert thinking.parse('<think></think>["b"]') == ["b"] and not thinking.matches('<think></think>["c"]')


def test_a_quote_without_a_source_is_refused_wherever_it_is_used():
    for constraint in (lx.json_schema(Order), lx.sequence("x", lx.json_schema(Order))):
        uses = (constraint.to_gbnf, lambda c=constraint: c.compile(byte_vocabulary()))
        for use in (*uses, lambda c=constraint: c.matches("{}"), lambda c=constraint: c.parse("{}")):
            with pytest.raises(lx.ConstraintError, match="Quote, and no source"):
                use()


def test_bad_sources_are_named():
    with pytest.raises(lx.ConstraintError, match="source is empty"):
        lx.quote("")
    with pytest.raises(lx.ConstraintError, match="as a str, got b'x'"):
        lx.quote(b"x")
    with pytest.raises(lx.LimitError, match="500,001 characters"):
        lx.quote("a" * 500_001)
    digits = Annotated[lx.Quote, lx.regex("[0-9]+")]
    with pytest.raises(lx.ConstraintError, match="No part of the source 'none'"):
        bound(digits, "none")
    assert bound(digits | None, "none").matches("null")
    assert bound(lx.Quote, "").parse('""') == ""


def test_quote_is_a_plain_str_to_pydantic():
    assert Order(who="anyone", note="", kind="May").who == "anyone"
    assert Order.model_json_schema()["$defs"]["Order"]["properties"]["who"] == {"title": "Who", "type": "string"}


@pytest.mark.parametrize("filler", [0, 8000], ids=["dense table", "sparse table"])
def test_masks_allow_exactly_the_tokens_that_stay_in_the_source(filler):
    source = "the cat sat on the 東京 mat" + "".join(random.Random(0).choices(string.printable, k=filler))
    words = [b"the", b" the", b"at s", b"cat", b"cut", b" m", "東".encode()[:2], "京 ".encode()]
    pieces = words + [bytes([byte]) for byte in range(256)]
    matcher = lx.quote(source).compile(lx.Vocabulary([*pieces, None], end_tokens=[len(pieces)])).matcher()
    mask, written = np.zeros(9, np.int32), b""
    starts = {source[at : at + 20].encode()[:size] for at in range(len(source)) for size in range(20)}
    for byte in "n the 東京".encode():
        matcher.fill_mask(mask)
        allowed = [piece for token, piece in enumerate(pieces) if mask[token // 32] >> token % 32 & 1]
        assert allowed == [piece for piece in pieces if written + piece in starts]
        matcher.advance(len(words) + byte)
        written += bytes([byte])


@pytest.mark.parametrize(
    "alphabet", ['abcdefgh  "\n\\é', "".join(map(chr, range(0x4E00, 0x5600))) + '"\n😀'], ids=["Latin", "CJK"]
)
def test_a_source_of_100_000_characters_in_any_script(alphabet):
    rng = random.Random(0)
    source = "".join(rng.choices(alphabet, k=100_000))
    field = bound(Annotated[lx.Quote, Field(max_length=60)], source)
    tables = field.compile(byte_vocabulary())
    for start in (0, 50_000, 99_950):
        text, matcher = json.dumps(source[start : start + 50], ensure_ascii=False), tables.matcher(max_tokens=400)
        for byte in text.encode():
            matcher.advance(byte)
        assert matcher.is_complete and spans_of(field, text) == {"": (start, start + 50)}
        matcher.rollback(len(text.encode()))
        with pytest.raises(lx.TokenError):
            for byte in json.dumps(source[start : start + 50][::-1], ensure_ascii=False).encode():
                matcher.advance(byte)
