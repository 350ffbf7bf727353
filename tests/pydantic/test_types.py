"""Whatever a constraint allows validates in Pydantic, and what Pydantic writes is allowed."""

import collections
import dataclasses
import datetime as dt
import enum
import ipaddress as ip
import json
import pathlib
import random
import re
import typing
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Generic, Literal, NamedTuple, TypeVar

import pydantic as p
import pytest
from jsonschema import Draft202012Validator
from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, BeforeValidator, ConfigDict, Field
from typing_extensions import NotRequired, TypeAliasType, TypedDict

import llamacpp_ext as lx
from llamacpp_ext._pydantic import describe
from tests.support.masks import byte_vocabulary, random_text

# Longer tokens lead a random walk to the edges of ranges, and into Unicode spaces.
VOCABULARY = byte_vocabulary(
    *(piece.encode() for piece in ["99999", "00000", ".9", ".0", "-0", '",', '"}', '"]', "\u2003", "\\n", "é", "İ"])
)
UTC, TOKYO = dt.timezone.utc, dt.timezone(dt.timedelta(hours=9))
T = TypeVar("T")


def where(annotation, **constraints):
    return Annotated[annotation, Field(**constraints)]


def same(value):
    return value


def checked_later(annotation, **constraints):
    """After a validator, Pydantic applies constraints in Python and misnames them in its schema."""
    return Annotated[annotation, AfterValidator(same), Field(**constraints)]


def configured(annotation, **config):
    class Configured(p.RootModel[annotation]):
        model_config = ConfigDict(**config)

    return Configured


class Colour(enum.Enum):
    RED = "red"
    GREEN = "gr een"
    BLUE = "blü"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 20


class Mixed(enum.Enum):
    WHOLE = 1
    HALF = 2.5
    TEXT = "x"
    PAIR = (1, 2)


class Point(NamedTuple):
    x: int
    y: where(float, lt=1) = 0.0


class Movie(TypedDict):
    title: str
    year: NotRequired[where(int, ge=1888)]


@dataclasses.dataclass
class Box:
    width: p.PositiveFloat
    label: str = ""
    area: float = dataclasses.field(init=False, default=0.0)


class Frozen(BaseModel, frozen=True):
    colour: Colour
    anything: Any = None


class Tree(BaseModel):
    value: Decimal
    children: list["Tree"] = []


class Page(BaseModel, Generic[T]):
    items: list[T]
    best: T | None = None


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: where(int, ge=0, le=9) = 9


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    good: bool = True


class Left(BaseModel):
    side: Literal["left"] = Field("left", alias="Side")


class Right(BaseModel):
    side: Literal["right"] = Field("right", alias="Side")


class Aliased(BaseModel):
    model_config = ConfigDict(populate_by_name=True, extra="allow")
    a: int = Field(0, alias="A")
    b: int = Field(0, validation_alias=AliasChoices(AliasPath("deep", 0), "c", "d"))
    out: int = Field(serialization_alias="never")


class Paths(BaseModel, extra="forbid"):
    first: str = Field(validation_alias=AliasPath("names", 0))
    second: where(str, max_length=2) = Field(validation_alias=AliasPath("names", 1))
    city: Colour = Field(Colour.RED, validation_alias=AliasPath("address", "city"))
    last: Level = Field(validation_alias=AliasPath("levels", -1))


class TypedExtras(BaseModel, extra="allow"):
    __pydantic_extra__: dict[str, p.PositiveInt]
    name: str


class Strict(BaseModel, strict=True):
    count: int
    ratio: float
    when: dt.datetime
    ids: tuple[uuid.UUID, ...]
    level: Level
    path: pathlib.Path
    address: ip.IPv4Address
    secret: p.SecretStr
    url: p.HttpUrl
    box: Box


class Trimmed(BaseModel, str_strip_whitespace=True, str_min_length=2, str_max_length=4):
    name: str
    tags: dict[str, str]


Nested = TypeAliasType("Nested", "list[Nested] | Level")
Word = TypeAliasType("Word", str)
Pet = where(Cat | Dog, discriminator="kind")

# Each type with JSON values that a model would naturally write for it.
TYPES = {
    "int": (int, 0, -5),
    "bounded int": (where(int, gt=-3, le=1000, multiple_of=7), 0, 994),
    "int checked later": (checked_later(int, gt=3, lt=9, multiple_of=2), 4, 8),
    "union with a bound": (where(int | float, gt=1, le=2), 2, 1.5),
    "float below one": (where(float, gt=0, lt=1), 0.5, 1e-7, 0.9999999999999999),
    "float near 1e18": (where(float, gt=1e18 - 1024, lt=1e18), 1e18 - 128),
    "finite float": (p.FiniteFloat, 1.5e300, -0.0, 3),
    "infinite bound": (where(float, le=float("inf")), 2.5),
    "cents": (where(float, multiple_of=0.01), 19.99, 0.07, 8388607.99, 50_000_000, 50_000_000.0),
    "float step": (where(float, multiple_of=0.3), 0.9),
    "whole float step": (where(float, multiple_of=3), 9, 9.0),
    "quarters checked later": (checked_later(float, multiple_of=0.25), 1.75),
    "decimal": (Decimal, "19.90", 19.9, 4, "-0.5", "1E+3", "1E-7"),
    "money": (where(Decimal, max_digits=5, decimal_places=2), "999.99", 999.99, "-0.50", 0, "0", "12"),
    "decimal digits": (where(Decimal, max_digits=3), "999", "0.123", 12.5, "9.99"),
    "many decimal digits": (where(Decimal, max_digits=30, decimal_places=10), "12345678901234567890.0123456789"),
    "many loose digits": (where(Decimal, max_digits=38), "1234567890.1234567890123456789012345678", 1234.5678),
    "endless digits": (where(Decimal, max_digits=10**9, decimal_places=5000), "1.5", 1.5),
    "decimal places": (where(Decimal, decimal_places=1), "123456.7", 0.5),
    "decimal below one": (where(Decimal, max_digits=2, decimal_places=2), "0.25", 0.25, "0.00"),
    "whole decimal": (where(Decimal, max_digits=2, decimal_places=0), "99", -99),
    "decimal bounds": (where(Decimal, gt=Decimal("0.1"), le=Decimal("2.5")), "0.11", "2.50", 2.5),
    "long decimal bound": (where(Decimal, ge=0, le=Decimal("0.12345678901234567890123")), "0.12345678901234567890123"),
    "decimal nickels": (where(Decimal, multiple_of=Decimal("0.05")), "1.05", "1.10", 2.35),
    "decimal sevens": (where(Decimal, multiple_of=Decimal("0.07")), 0.21, 7, 700.07),
    "few decimal sevens": (where(Decimal, multiple_of=Decimal("0.07"), ge=0, le=7), "0.21", "0.70", "7", 0.7),
    "decimal checked later": (checked_later(Decimal, max_digits=4, decimal_places=1, gt=0), "123.4"),
    "fraction": (Fraction, "1/3", "-7", "355/113", 0.5),
    "bounded fraction": (where(Fraction, gt=0.25, le=1), "1/2", "1", "99/100"),
    "complex": (complex, "1+2j", "-1.5j", "3"),
    "str": (str, "", " é\n"),
    "stripped": (p.constr(strip_whitespace=True, min_length=2, max_length=4), "a b", "éé"),
    "stripped pattern": (p.constr(strip_whitespace=True, pattern=r"^.{2}$"), "ab"),
    "lowered": (p.constr(to_lower=True, pattern="^[A-Z]+$"), "ABC"),
    "pattern checked later": (checked_later(str, pattern="^a+$", max_length=3), "aaa"),
    "lowered before a check": (checked_later(p.constr(to_lower=True), pattern="^[aB]+$"), "aa"),
    "compiled pattern": (where(str, pattern=re.compile("^[^a-y]{2}x$", re.IGNORECASE)), "zZX"),
    "length on a union": (where(str | list[int], min_length=2, max_length=3), "ab", [1, 2]),
    "length on an alias": (where(Word, max_length=2), "ab"),
    "string config": (Trimmed, {"name": "ab", "tags": {"abcd": "xy"}}),
    "bytes": (where(bytes, min_length=2, max_length=4), "abcd"),
    "hex bytes": (configured(where(bytes, min_length=1, max_length=2), val_json_bytes="hex"), "00fF"),
    "base64 config": (
        configured(where(bytes, min_length=2, max_length=4), val_json_bytes="base64"),
        "-_8=",
        "YWJjZA==",
    ),
    "base64 bytes": (p.Base64Bytes, "", "+/8=", "YWJj"),
    "base64 text": (p.Base64Str, "SGVsbG8sIHdvcmxkIQ=="),
    "base64url text": (where(p.Base64UrlStr, max_length=4), "Pz8_"),
    "secret": (where(p.SecretStr, min_length=3, max_length=5), "hush"),
    "secret bytes": (where(p.SecretBytes, max_length=2), "ab"),
    "secret int": (p.Secret[p.PositiveInt], 7),
    "path": (pathlib.Path, "a/b c.txt"),
    "regex": (re.Pattern, "ab+"),
    "time zone": (zoneinfo.ZoneInfo, "Europe/Paris", "UTC"),
    "byte size": (p.ByteSize, 1024, "1.5 GiB", "10kb"),
    "json int": (p.Json[where(int, ge=5)], "12"),
    "uuid": (uuid.UUID, str(uuid.UUID(int=2**127 + 10))),
    "uuid1": (p.UUID1, "a8098c1a-f86e-11da-bd1a-00112444be1e"),
    "uuid4": (p.UUID4, "16fd2706-8baf-433b-82eb-8c7fada847da", "16FD2706-8BAF-433B-B2EB-8C7FADA847DA"),
    "date": (dt.date, "2024-02-29", "0001-01-01", "9999-12-31"),
    "bounded date": (where(dt.date, gt=dt.date(2023, 12, 30), le=dt.date(2024, 3, 1)), "2023-12-31", "2024-03-01"),
    "date checked later": (checked_later(dt.date, lt=dt.date(1, 2, 1)), "0001-01-31"),
    "past date": (p.PastDate, "1999-12-31"),
    "future date": (p.FutureDate, "2999-01-01"),
    "datetime": (dt.datetime, "2024-01-02T03:04:05", "2024-01-02T03:04:05.678000Z", "2024-01-02T03:04:05-08:00"),
    "aware": (p.AwareDatetime, "2024-01-02T03:04:05Z"),
    "naive": (p.NaiveDatetime, "2024-01-02T03:04:05"),
    "past datetime": (p.PastDatetime, "1999-12-31T00:00:00", "1999-12-31T00:00:00+05:30"),
    "future datetime": (p.FutureDatetime, "2999-12-31T00:00:00", "2999-12-31T00:00:00Z"),
    "naive bounds": (
        where(dt.datetime, gt=dt.datetime(2024, 1, 1), lt=dt.datetime(2024, 1, 1, 0, 0, 1, 500_000)),
        "2024-01-01T00:00:00.000001",
        "2024-01-01T00:00:01",
    ),
    "aware bounds": (
        where(dt.datetime, ge=dt.datetime(2024, 1, 1, 5, tzinfo=TOKYO), le=dt.datetime(2024, 1, 4, tzinfo=UTC)),
        "2024-01-01T05:00:00+09:00",
        "2023-12-31T20:00:00Z",
        "2024-01-04T00:00:00Z",
        "2024-01-02T12:00:00-08:00",
    ),
    "datetime checked later": (
        checked_later(dt.datetime, gt=dt.datetime(9999, 1, 1, tzinfo=UTC)),
        "9999-06-01T00:00:00Z",
    ),
    "time": (dt.time, "23:59:59", "00:00:00.500000Z"),
    "bounded time": (where(dt.time, ge=dt.time(9), lt=dt.time(9, 30)), "09:00:00", "09:29:59.999999"),
    "aware time bound": (where(dt.time, gt=dt.time(22, tzinfo=TOKYO)), "22:00:01+09:00"),
    "time checked later": (checked_later(dt.time, le=dt.time(0, 0, 10)), "00:00:10"),
    "duration": (dt.timedelta, "PT0S", "P1Y35DT2H3M4.5S", "-P1D", "P2W", "PT90M"),
    "positive duration": (where(dt.timedelta, gt=dt.timedelta(0)), "PT0.000001S", "P3Y2D", "PT36H"),
    "bounded duration": (
        where(dt.timedelta, ge=dt.timedelta(minutes=-90), lt=dt.timedelta(days=400, hours=1, seconds=0.5)),
        *("-PT1H30M", "-PT90M", "PT0S", "P1Y35DT1H0.4S", "P400D", "P1DT12H"),
    ),
    "http url": (p.HttpUrl, "https://example.com/", "http://user:pw@a-b.example.org:8080/x/y%20z?q=1&r=2#top"),
    "any url": (p.AnyUrl, "ftp://10.0.0.1/a", "mailto:ann@example.com", "file:///etc/hosts", "s3://bucket/key"),
    "short url": (where(p.HttpUrl, max_length=14), "http://a.com"),
    "url constraints": (Annotated[p.AnyUrl, p.UrlConstraints(max_length=12, allowed_schemes=["a+b"])], "a+b://x"),
    "file url": (p.FileUrl, "file:///a/b"),
    "postgres": (p.PostgresDsn, "postgresql+asyncpg://u:p@h1:5432,h2:5433/db"),
    "redis": (p.RedisDsn, "redis://localhost:6379/0"),
    "mongo": (p.MongoDsn, "mongodb://localhost/db"),
    "email": (p.EmailStr, "ann.o'neil+tag@mail.example.com"),
    "short email": (where(p.EmailStr, max_length=8), "a@bc.org"),
    "name and email": (p.NameEmail, "Ann Lee <ann@example.com>", "ann@example.com"),
    "ipv4": (ip.IPv4Address, "192.168.0.1"),
    "ipv6": (ip.IPv6Address, "::", "::1", "2001:db8::8a2e:370:7334", "1:2:3:4:5:6:7:8"),
    "any address": (p.IPvAnyAddress, "10.0.0.1", "fe80::1"),
    "interface": (p.IPvAnyInterface, "10.0.0.1/8", "fe80::1/64"),
    "ipv4 network": (ip.IPv4Network, "10.0.0.0/8", "172.16.0.0/12", "0.0.0.0/0", "1.2.3.4/32"),
    "ipv6 network": (ip.IPv6Network, "2001:db8::/32", "fe80::/10", "::/0", "2001:db8::/64"),
    "literal": (Literal["a", 1, True, None, 2.5], "a", 1, True, None, 2.5),
    "literal of members": (Literal[Colour.RED, Level.LOW, "x"], "x"),
    "enum": (Colour, "gr een", "blü"),
    "mixed enum": (Mixed, 1, 2.5, "x"),
    "bounded enum": (where(Level, gt=1), 20),
    "literal with a length": (where(Literal["a", "bb"], min_length=2), "bb"),
    "int keys": (dict[int, bool], {"-12": True, "0": False}),
    "bounded int keys": (dict[where(int, gt=0, le=500, multiple_of=20), int], {"20": 1, "500": 2}),
    "listed int keys": (dict[where(int, ge=-30, le=30, multiple_of=7), int], {"-28": 1}),
    "float keys": (dict[where(float, gt=0, lt=1), int], {"0.5": 1}),
    "decimal keys": (dict[where(Decimal, max_digits=3, decimal_places=1), int], {"10.5": 1}),
    "bool keys": (dict[bool, int], {"true": 1}),
    "enum keys": (dict[Colour, int], {"red": 1, "blü": 2}),
    "int enum keys": (dict[Level, int], {"1": 1, "20": 2}),
    "date keys": (dict[dt.date, int], {"2024-01-01": 1}),
    "uuid keys": (dict[p.UUID4, int], {"16fd2706-8baf-433b-82eb-8c7fada847da": 1}),
    "pattern keys": (dict[where(str, pattern="^a", max_length=3), int], {"ab": 1}),
    "union keys": (dict[Level | Colour | None, int], {"1": 1, "red": 2}),
    "dict of at least one": (where(dict[str, int], min_length=1, max_length=2), {"a": 1}),
    "dict of at least two": (where(dict[Colour, int], min_length=2), {"red": 1, "blü": 2}),
    "two small int keys": (where(dict[where(int, ge=-1, le=1), int], min_length=2), {"-1": 1, "0": 2}),
    "two float keys": (where(dict[where(float, ge=0, le=1e-7), int], min_length=2), {"0.0": 1, "0.0000001": 2}),
    "equal literals": (where(set[Literal[1, True, "a"]], min_length=2), [1, "a"]),
    "set of strings": (set[str], ["a", "a", "b"], []),
    "nonempty set": (where(set[str], min_length=1, max_length=2), ["a"]),
    "set of anything": (set[Any], [1, "a", None]),
    "set of two labels": (where(set[Colour], min_length=2), ["blü", "red"]),
    "set of three digits": (where(frozenset[where(int, ge=0, le=3)], min_length=3), [3, 0, 1]),
    "set of models": (set[Frozen], [{"colour": "red", "anything": 1}]),
    "set of tuples": (set[tuple[Any, ...]], [[1, "a"]]),
    "hashable": (typing.Hashable, "a", 1),
    "tuple": (tuple[int, str], [1, "a"]),
    "empty tuple": (tuple[()], []),
    "variadic tuple": (where(tuple[int, ...], min_length=2, max_length=3), [1, 2]),
    "sequence": (where(typing.Sequence[int], min_length=2), [1, 2]),
    "deque": (where(collections.deque[int], max_length=2), [1, 2]),
    "counter": (collections.Counter[str], {"a": 2}),
    "defaultdict": (where(collections.defaultdict[int, list[int]], max_length=1), {"1": []}),
    "ordered dict": (collections.OrderedDict[str, int], {"a": 1}),
    "json value": (p.JsonValue, {"a": [1, None]}),
    "named tuple": (Point, [1], [1, 0.5]),
    "typed dict": (Movie, {"title": "a"}, {"title": "a", "year": 1999}),
    "dataclass": (Box, {"width": 1.5, "label": "a"}),
    "recursion": (Tree, {"value": "1", "children": [{"value": 2, "children": [{"value": "3.0"}]}]}),
    "recursive alias": (Nested, [[1, []], 20]),
    "generics": (tuple[Page[Level], Page[p.UUID4]], [{"items": [1], "best": None}, {"items": []}]),
    "tag with a default": (list[Pet], [{"kind": "cat"}, {"kind": "puppy", "good": False}]),
    "tag with an alias": (where(Left | Right, discriminator="side"), {"Side": "right"}),
    "tagged and untagged": (tuple[Pet, Cat], [{"kind": "cat"}, {}]),
    "aliases": (Aliased, {"A": 1, "c": 2, "out": 3, "more": [1]}),
    "alias paths": (Paths, {"names": ["a", "b"], "address": {"city": "red"}, "levels": [1]}),
    "typed extras": (TypedExtras, {"name": "a", "extra": 1}),
    "root model": (p.RootModel[list[p.NegativeInt]], [-1]),
    "before validator": (Annotated[int, BeforeValidator(same), Field(ge=0, le=5)], 5),
    "strict": (
        Strict,
        {"count": 1, "ratio": 1, "when": "2024-01-01T00:00:00Z", "ids": [], "level": 1, "path": "a"}
        | {"address": "1.1.1.1", "secret": "s", "url": "http://a.b/", "box": {"width": 1}},
    ),
}


@pytest.mark.parametrize("name", TYPES)
def test_random_outputs_validate(name):
    annotation = TYPES[name][0]
    constraint, adapter, rng = lx.json_schema(annotation, extra_keys=True), p.TypeAdapter(annotation), random.Random(0)
    for spare_tokens in (0, 2, 5, 10, 20, 40, 80) * 3:
        adapter.validate_json(random_text(constraint, VOCABULARY, rng, spare_tokens))


def in_defaultdict(key, item):
    return where(collections.defaultdict[key, where(list[item], min_length=1, default_factory=list)], min_length=1)


SURROUNDINGS = {
    "strict": lambda inner: configured(inner, strict=True),
    "strict in a defaultdict": lambda inner: in_defaultdict(str, configured(inner, strict=True)),
    "key of a strict defaultdict": lambda inner: configured(
        Annotated[in_defaultdict(inner, int), p.Strict(False)], strict=True
    ),
    "defaultdict in strict": lambda inner: configured(in_defaultdict(str, inner), strict=True),
    "cleaned": lambda inner: configured(inner, str_max_length=40, str_strip_whitespace=True, str_to_upper=True),
    "key": lambda inner: where(dict[inner, Literal[0]], min_length=1),
    "set": lambda inner: where(set[inner], min_length=1),
    "set of two": lambda inner: where(set[inner], min_length=2),
}


@pytest.mark.parametrize("surrounding", SURROUNDINGS)
def test_any_type_in_any_place_is_refused_or_validates(surrounding):
    rng, enforced = random.Random(1), 0
    for inner, *_ in TYPES.values():
        annotation = SURROUNDINGS[surrounding](inner)
        try:
            constraint = lx.json_schema(annotation)
        except lx.ConstraintError:
            continue
        enforced += 1
        adapter = p.TypeAdapter(annotation)
        for spare_tokens in (0, 3, 10, 40):
            adapter.validate_json(random_text(constraint, VOCABULARY, rng, spare_tokens))
    assert enforced > (5 if surrounding == "set of two" or "defaultdict" in surrounding else len(TYPES) // 2)


@pytest.mark.parametrize("name", TYPES)
def test_natural_values_are_accepted(name):
    annotation, *values = TYPES[name]
    constraint, adapter = lx.json_schema(annotation), p.TypeAdapter(annotation)
    for text in (json.dumps(value, ensure_ascii=False) for value in values):
        assert constraint.parse(text) == adapter.validate_json(text)


def test_schemas_are_json_schema_but_for_their_string_sets():
    validator = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    for annotation, *_ in TYPES.values():
        text = json.dumps(describe(annotation).schema, allow_nan=False, default=lambda strings: strings.low)
        assert validator.is_valid(json.loads(text))
