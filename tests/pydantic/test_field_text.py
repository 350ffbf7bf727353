import itertools
import json
import random
from datetime import date
from typing import Annotated, Literal

import annotated_types as at
import interegular
import pytest
from pydantic import AfterValidator, Base64Str, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

import llamacpp_ext as lx
from tests.support.masks import byte_vocabulary

ALPHABET = 'a"\\\n('
TEXTS = ["".join(letters) for size in range(5) for letters in itertools.product(ALPHABET, repeat=size)]
NESTED = lx.gbnf(r'root ::= "(" root "\"" | [a\n\\]*')
YEAR = lx.regex("[0-9]{4}")

KINDS = {
    "regex": lx.regex(r'a["\\\n]{1,2}|\(+'),
    "lookahead": lx.regex(r'(?!a)[a"\n]+'),
    "too large to determinise": lx.regex(r'[a"]*a[a"]{20}|\n+'),
    "choice": lx.choice(['a"', "\\", "\n(", ""]),
    "fsm": lx.fsm(interegular.parse_pattern('a"+').to_fsm()),
    "quote": lx.quote('a"\\\n(a'),
    "regular gbnf": lx.gbnf(r'root ::= "a" root | [\n"]{2}'),
    "recursive gbnf": NESTED,
    "sequence": lx.sequence('"', lx.any_of("\\", lx.quote("a\n("), NESTED)),
    "dynamic": lx.dynamic({"": ['"', "a"], '"': ["\\\n", ""]}.get),
    "json": lx.json_schema(Annotated[str, Field(max_length=1)]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_field_holds_exactly_the_constraints_texts(kind):
    constraint = KINDS[kind]
    field = lx.json_schema(Annotated[str, constraint])
    expected = set(filter(constraint.matches, TEXTS))
    assert {text for text in TEXTS if field.matches(json.dumps(text))} == expected != set()
    assert not any(field.matches(f'"{text}"') for text in expected if "\n" in text)
    if kind != "dynamic":
        exported = lx.gbnf(field.to_gbnf())
        assert {text for text in TEXTS if exported.matches(json.dumps(text))} == expected


def test_it_holds_in_every_place_and_beside_other_conditions():
    class Record(BaseModel):
        year: Annotated[str | None, YEAR, Field(description="When")]
        code: Annotated[str, lx.regex("[a-z]+"), Field(max_length=3)]
        day: Annotated[date, lx.regex(".*-01")]
        size: Annotated[Literal["1999", "big"], YEAR]
        by_year: dict[Annotated[str, YEAR], list[Annotated[str, AfterValidator(str.upper), NESTED]]]

    good = {"year": None, "code": "abc", "day": "2024-02-01", "size": "1999", "by_year": {"2001": ['(a"']}}
    constraint = lx.json_schema(Record)
    assert constraint.parse(json.dumps(good)).by_year == {"2001": ['(A"']}
    assert constraint.matches(json.dumps(good | {"year": "1999"}))
    bad = {
        "year": ["99"],
        "code": ["abcd", "A"],
        "day": ["2024-13-01", "2024-02-02"],
        "size": ["big", "2000"],
        "by_year": [{"x": []}, {"2001": ["(a"]}],
    }
    assert not any(constraint.matches(json.dumps(good | {name: value})) for name in bad for value in bad[name])


def test_the_budget_finishes_a_recursive_field():
    tables = lx.json_schema(Annotated[str, NESTED]).compile(byte_vocabulary())
    matcher = tables.matcher(max_tokens=9)
    for byte in b'"((':
        matcher.advance(byte)
    with pytest.raises(lx.TokenError):
        matcher.advance(ord("("))


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (Annotated[int, YEAR], "a text constraint cannot be enforced on a type that JSON does not write as a string"),
        (Annotated[list[str], YEAR], "Put it on the str itself"),
        (Annotated[str | int, YEAR], "does not write as a string"),
        (Annotated[str, NESTED, Field(max_length=5)], "cannot be combined with min_length, max_length"),
        (Annotated[str, NESTED, lx.quote("a")], "only one quote"),
        (Annotated[str, lx.gbnf("root ::= <[5]>")], r"the token \(5, 5\) cannot stand"),
        (Annotated[str, lx.thinking("a", max_tokens=3)], "thinking's max_tokens"),
        (Annotated[str, lx.json_schema(list[lx.Quote])], "lx.Quote cannot stand inside another constraint"),
    ],
)
def test_what_cannot_be_enforced_is_refused_even_in_an_optional_field(annotation, message):
    class Record(BaseModel):
        odd: annotation = None

    with pytest.raises(lx.ConstraintError, match=f"(?s)#/properties/odd.*{message}"):
        lx.json_schema(Record)


def test_a_constraint_is_still_an_arbitrary_type_to_pydantic():
    class Settings(BaseModel):
        model_config = ConfigDict(arbitrary_types_allowed=True)
        constraint: lx.Constraint

    assert Settings(constraint=YEAR).constraint is YEAR


METHODS = [getattr(str, name) for name in dir(str) if name.startswith("is")]


@pytest.mark.parametrize(
    "annotation",
    [
        *(Annotated[str, at.Predicate(method)] for method in METHODS),
        Annotated[at.LowerCase[str], Field(min_length=2)],
        Annotated[at.IsAscii[str], at.Not(str.isdigit)],
        Annotated[str, at.Predicate(at.Not(str.isupper))],
        at.IsDigit[Literal["1", "a", "²"]],
    ],
    ids=str,
)
def test_a_regular_predicate_allows_what_pydantic_allows(annotation):
    adapter, constraint, rng = TypeAdapter(annotation), lx.json_schema(annotation), random.Random(0)
    characters = "aAß1²½ _\nǅ東ª"
    for text in ["", *characters, *("".join(rng.choices(characters, k=rng.randrange(2, 5))) for _ in range(400))]:
        try:
            is_valid = adapter.validate_python(text) == text
        except ValidationError:
            is_valid = False
        assert constraint.matches(json.dumps(text, ensure_ascii=False)) == is_valid, text


def test_other_predicates_stay_validators():
    with pytest.raises(lx.ParseError, match="Predicate"):
        lx.json_schema(Annotated[str, at.Predicate(lambda text: text == text[::-1])]).parse('"ab"')
    assert lx.json_schema(at.IsDigit[Base64Str]).parse('"MTI="') == "12"
    assert lx.json_schema(at.IsFinite[float]).parse("1.5") == 1.5
