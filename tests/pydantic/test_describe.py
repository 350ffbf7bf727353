"""Refusals, users' own validators and declarations, and the cache."""

import datetime as dt
import enum
import gc
import json
import weakref
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Literal

import pydantic as p
import pytest
from pydantic import (
    AnyUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    create_model,
    field_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import core_schema

import llamacpp_ext as lx
from llamacpp_ext._pydantic import describe
from llamacpp_ext._schema.read.keywords import STRING_SET


class Opaque:
    pass


class Undescribed:
    @classmethod
    def __get_pydantic_core_schema__(cls, source, handler):
        return core_schema.no_info_plain_validator_function(str)


class Hexadecimal(Undescribed):
    @classmethod
    def __get_pydantic_json_schema__(cls, schema, handler):
        return {"type": "string", "pattern": "^[0-9a-f]+$"}


class Plain(enum.Enum):
    ONE = 1


class Mutable(BaseModel):
    x: int


def holding(annotation, default=...):
    config = ConfigDict(arbitrary_types_allowed=True)
    return create_model("Holder", __config__=config, name=(str, ""), part=(annotation, default))


def verdicts(annotation, *values, **options):
    constraint = lx.json_schema(annotation, **options)
    return [constraint.matches(json.dumps(value)) for value in values]


@pytest.mark.parametrize(
    ("annotation", "keyword"),
    [
        (p.FilePath, "format"),
        (p.ImportString, "format"),
        (p.Json[list[int]], "contentSchema"),
        (Undescribed, "type"),
        (Annotated[set[AnyUrl], Field(min_length=2)], "uniqueItems"),
        (Annotated[int | float, Field(multiple_of=0.1)], "multipleOf"),
        (dict[Annotated[int, Field(multiple_of=7)], int], "multipleOf"),
        (Annotated[p.HttpUrl, Field(min_length=30)], "minLength"),
    ],
)
def test_what_cannot_be_enforced_is_refused_until_it_is_ignored(annotation, keyword):
    with pytest.raises(lx.ConstraintError, match=rf'(?s)#/properties/part.*ignore=\{{"{keyword}"\}}'):
        lx.json_schema(holding(annotation, None))
    assert verdicts(holding(annotation, None), {"name": "a"}, ignore={keyword}) == [True]


@pytest.mark.parametrize(
    "annotation",
    [Opaque, Callable, type[int], set[Mutable], set[list[int]], dict[tuple[int, int], int], dict[Plain, int]],
)
def test_a_type_without_json_is_refused_if_required_and_otherwise_left_out(annotation):
    with pytest.raises(lx.ConstraintError, match="#/properties/part"):
        lx.json_schema(holding(annotation))
    assert verdicts(holding(annotation, None), {"name": "a"}, {"part": []}, {"part": {}}) == [True, False, False]
    assert verdicts(holding(annotation | None), {"part": None}) == [True]


def test_an_error_names_the_nested_field():
    with pytest.raises(lx.ConstraintError, match="properties/inner/items/properties/part"):
        lx.json_schema(create_model("Outer", inner=(list[holding(p.FilePath)], ...)))


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[dt.date, Field(gt=dt.date(2024, 1, 1), lt=dt.date(2024, 1, 2))],
        Annotated[Decimal, Field(ge=100, max_digits=2)],
        Annotated[float, Field(gt=float("inf"))],
        Annotated[int | float, Field(multiple_of=0)],
        Annotated[int | str, Field(max_digits=3)],
    ],
)
def test_senseless_constraints_are_refused(annotation):
    with pytest.raises(lx.ConstraintError, match="part"):
        lx.json_schema(holding(annotation))


def test_what_is_no_type_is_refused():
    class Unfinished(BaseModel):
        part: "Missing"  # noqa: F821

    for annotation in (Opaque, Mutable(x=1), Unfinished):
        with pytest.raises(lx.ConstraintError, match="Pydantic cannot use"):
            describe(annotation)


def test_a_very_deep_type_is_a_limit_error():
    annotation = int
    for _ in range(2_000):
        annotation = list[annotation]
    with pytest.raises(lx.LimitError):
        lx.json_schema(annotation)


@pytest.mark.parametrize("failure", [ValueError, KeyError])
def test_users_validators_run_afterwards(failure):
    class Even(BaseModel):
        number: int

        @field_validator("number")
        @classmethod
        def even(cls, value):
            if value % 2:
                raise failure("odd")
            return value

    constraint = lx.json_schema(Even)
    assert constraint.parse('{"number": 2}') == Even(number=2)
    assert constraint.matches('{"number": 3}')
    with pytest.raises(lx.ParseError, match="odd") as raised:
        constraint.parse('{"number": 3}')
    assert raised.value.text == '{"number": 3}'


def test_an_extra_key_is_never_another_name_of_a_field():
    class Named(BaseModel, populate_by_name=True):
        size: int = Field(0, alias="Size")

    assert verdicts(Named, {"other": "x"}, {"size": "x"}, extra_keys=True) == [True, False]


def test_a_field_is_never_read_from_the_key_of_another():
    class Crossed(BaseModel, populate_by_name=True):
        label: str = Field(alias="size")
        size: int = Field(0, alias="count")

    class Inside(BaseModel):
        names: list[str]
        first: str = Field(max_length=1, validation_alias=p.AliasChoices(p.AliasPath("names", 0), "first"))

    assert verdicts(Crossed, {"size": "x", "count": 1}, {"size": "x"}) == [True, False]
    assert verdicts(Inside, {"names": ["a"]}, {"names": ["ab"], "first": "a"}) == [True, False]


def test_declared_keywords_add_to_the_type():
    def only_small(schema):
        assert schema["properties"]["part"]["title"] == "Part"
        schema["properties"]["part"]["maximum"] = 3

    class Small(BaseModel, json_schema_extra=only_small):
        part: int = Field(ge=0)
        tags: set[str] = set()

    assert verdicts(Small, {"part": 3, "tags": ["a"]}, {"part": 4}, {"part": -1}) == [True, False, False]
    listed = Annotated[int, Field(ge=2, json_schema_extra={"enum": [1, 2]})]
    assert verdicts(listed, 1, 2, 3) == [False, True, False]
    looser = Annotated[int, Field(ge=2), WithJsonSchema({"type": "integer", "minimum": 0, "maximum": 5})]
    assert verdicts(looser, 1, 2, 6) == [False, True, False]


def test_a_declared_input_replaces_the_type():
    words = Annotated[list[str], BeforeValidator(str.split), WithJsonSchema({"type": "string"})]
    assert lx.json_schema(words).parse('"a b"') == ["a", "b"]
    by_type = Annotated[list[str], BeforeValidator(str.split, json_schema_input_type=Literal["a b"])]
    assert verdicts(by_type, "a b", ["a"]) == [True, False]
    assert verdicts(Hexadecimal, "ff", "xx") == [True, False]
    assert verdicts(Annotated[p.FilePath, WithJsonSchema({"enum": ["a.txt"]})], "a.txt", "b") == [True, False]
    assert verdicts(p.SkipValidation[list[Mutable]], [{"x": 1}], [1]) == [True, False]


def test_skipped_parts_are_left_out_where_they_can_be():
    assert verdicts(int | SkipJsonSchema[None], 1, None) == [True, False]
    assert verdicts(holding(SkipJsonSchema[int], 0), {}, {"part": 1}) == [True, False]
    assert verdicts(holding(SkipJsonSchema[int]), {}, {"part": 1}) == [False, True]
    assert verdicts(list[SkipJsonSchema[int]], [1], 1) == [True, False]


def test_a_function_takes_its_arguments_by_name():
    def area(width: p.PositiveInt, height: int = 2):
        return width * height

    assert describe(area).validate_json('{"width": 3}') == 6
    assert describe(area).schema["required"] == ["width"]


def test_max_digits_reaches_numbers_inside_strings():
    assert verdicts(Decimal, "999.999", "1000", max_digits=3) == [True, False]
    assert verdicts(dict[int, int], {"999": 1}, {"1000": 1}, max_digits=3) == [True, False]


def test_a_type_is_described_once_unless_it_depends_on_the_clock():
    assert describe(list[Mutable]) is describe(list[Mutable])
    assert describe(p.FutureDatetime).depends_on_clock
    assert describe(p.FutureDatetime) is not describe(p.FutureDatetime)
    assert describe(p.TypeAdapter(Mutable)).schema == describe(Mutable).schema


def test_the_cache_lets_classes_go():
    first = create_model("First", x=(int, ...))
    describe(first)
    reference = weakref.ref(first)
    del first
    for index in range(200):
        describe(Literal[index])
    gc.collect()
    assert reference() is None


def test_a_users_schema_cannot_use_the_private_keyword():
    spelled = "".join(STRING_SET)
    for value in ("^a$", None, {"type": "null"}):
        assert verdicts({"type": "string", spelled: value}, "b", 1) == [True, False]
        extra = Annotated[dt.date, Field(json_schema_extra={spelled: value})]
        assert verdicts(extra, "2024-02-29", "2023-02-29") == [True, False]


def test_a_format_holds_whatever_is_ignored_or_declared():
    assert verdicts(dt.date, "2024-02-29", "soon", ignore={"pattern", "format"}) == [True, False]
    older = Annotated[dt.date, Field(json_schema_extra={"$schema": "http://json-schema.org/draft-04/schema#"})]
    assert verdicts(older, "2024-02-29", "soon") == [True, False]
    in_may = Annotated[dt.date, Field(json_schema_extra={"pattern": "-05-"})]
    assert verdicts(in_may, "2024-05-31", "2024-05-32", "2024-06-01") == [True, False, False]


def test_fields_with_the_same_bounds_share_a_language():
    def language(annotation, **bounds):
        return describe(holding(Annotated[annotation, Field(**bounds)])).schema["properties"]["part"]

    for annotation, bound in [(dt.datetime, dt.datetime(2024, 1, 1)), (dt.timedelta, dt.timedelta(3)), (Decimal, 5)]:
        assert language(annotation, ge=bound) == language(annotation, ge=bound) != language(annotation, gt=bound)


def test_impossible_bounds_are_named_without_a_pattern():
    with pytest.raises(lx.ConstraintError, match="the Python type's format and bounds"):
        lx.json_schema(Annotated[dt.date, Field(gt=dt.date(2024, 1, 1), lt=dt.date(2024, 1, 2))])
