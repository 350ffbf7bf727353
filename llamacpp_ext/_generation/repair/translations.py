"""The other ways to write what a model meant by a value, nearest first. The constraint picks among them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

_NOTHING = {"", "null", "none", "n/a", "na", "unknown", "not specified", "not mentioned", "not provided", "-"}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_UNITS = f"{_SMALL} seventeen eighteen nineteen".split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
NUMBER_WORDS = [*_UNITS, *(f"{ten}-{unit}".removesuffix("-zero") for ten in _TENS for unit in _UNITS[:10])]
"""The numbers below 100 in English, by their value."""
_SCALES = {"k": 3, "thousand": 3, "million": 6, "billion": 9}
_NUMBER = re.compile(
    r"(?P<before>\D*?)"
    r"(?:(?P<english>(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d{1,2})?|\.\d+)"
    r"|(?P<continental>\d{1,3}(?:[. ]\d{3})+(?:,\d+)?|\d+,\d+))"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b)?\D*",
    re.ASCII,
)
_LONGEST_NUMBER = 60
_MONTHS = "january february march april may june july august september october november december"
_CLOCK = re.compile(r"(?<![\d:+-])(\d\d?)(?=:\d\d| ?[ap]\.?m\b)(?::(\d\d))?(?::(\d\d))?(?: ?([ap])\.?m\b\.?)?")


def means_nothing(value: Any) -> bool:
    return value in (None, [], {}) or (isinstance(value, str) and value.strip().lower() in _NOTHING)


def translations(value: Any) -> Iterator[str]:
    """JSON texts: first the value itself, then the same meaning in another type or spelling, then a list of one."""
    if isinstance(value, list):
        yield written(value)
        texts = [list(_alone(item)) for item in value]
        for position in range(3):
            yield f"[{','.join(each[min(position, len(each) - 1)] for each in texts)}]"
        if len(value) == 1:
            yield from texts[0]
        elif value and all(isinstance(item, str | int | float) for item in value):
            yield written(", ".join(map(str, value)))
        return
    texts_alone = list(_alone(value))
    yield from texts_alone
    if isinstance(value, dict) and len(value) == 1:
        yield from translations(*value.values())
    if not means_nothing(value):
        yield from (f"[{text}]" for text in texts_alone)


def written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _alone(value: Any) -> Iterator[str]:
    yield written(value)
    if isinstance(value, bool):
        for word in (written(value), "yes" if value else "no"):
            yield from map(written, [word, *spellings(word)])
        yield str(int(value))
    elif isinstance(value, int | float):
        yield from _alone(str(value))
    elif isinstance(value, str):
        plain = value.strip().lower()
        yield from _numbers(plain)
        if plain in _BOOLEANS:
            yield written(_BOOLEANS[plain])
        yield from map(written, spellings(value))
        yield from map(written, _moments(plain))


def spellings(text: str) -> list[str]:
    """In each usual case, and with each usual separator between its words."""
    words = re.findall(r"(?:[^\W_]|(?<=\d)[.,](?=\d))+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text))
    joined = [text.strip(), *(separator.join(words) for separator in (" ", "_", "-", ""))]
    cased = [case(each) for each in joined for case in (str, str.lower, str.upper, str.title, str.capitalize)]
    pascal = "".join(map(str.capitalize, words))
    return [each for each in dict.fromkeys([*cased, pascal[:1].lower() + pascal[1:], pascal]) if each and each != text]


def _numbers(text: str) -> Iterator[str]:
    """The one number in `text`, as it is and then rounded. A unit or a currency beside it is dropped."""
    if (word := text.replace(" ", "-")) in NUMBER_WORDS:
        yield str(NUMBER_WORDS.index(word))
    elif len(text) <= _LONGEST_NUMBER and (found := _NUMBER.fullmatch(text)):
        digits = (found["english"] or "").replace(",", "") or re.sub("[. ]", "", found["continental"]).replace(",", ".")
        sign = "-" if re.fullmatch(r"\W?[-−]\W?", found["before"]) else ""
        number = Decimal(f"{sign}{digits}")
        if found["scale"]:
            number = number.scaleb(_SCALES[found["scale"]])
        yield from (f"{number:f}", f'"{number:f}"', f"{number.to_integral_value(ROUND_HALF_UP):f}")


def _moments(text: str) -> Iterator[str]:
    """A date, a time or both in ISO 8601. A date that reads both as day first and as month first gives none."""
    text = re.sub(r"(?<=\d)t(?=\d)", " ", text)
    clock, time, zones = _CLOCK.search(text), "00:00:00", ["", "Z"]
    if clock:
        hour = int(clock[1]) % 12 + 12 * (clock[4] == "p") if clock[4] else int(clock[1])
        time = f"{hour:02}:{clock[2] or '00'}:{clock[3] or '00'}"
        zone = re.match(r"(?:\.\d+)? ?([-+]\d\d):?(\d\d)", text[clock.end() :])
        zones = [f"{zone[1]}:{zone[2]}", ""] if zone else zones
        text = text[: clock.start()] + text[clock.end() + (zone.end() if zone else 0) :]
    if day := _day(text):
        yield from [f"{day}T{time}{zone}" for zone in zones] + [day]
    if clock:
        yield from [time + zone for zone in zones] + [time[:5]]


def _day(text: str) -> str | None:
    numbers = re.findall(r"\d+", text)
    months = [at for at, name in enumerate(_MONTHS.split(), 1) if re.search(rf"\b{name[:3]}(?:{name[3:]}|t)?\b", text)]
    years, others = [int(each) for each in numbers if len(each) == 4], [int(each) for each in numbers if len(each) < 3]
    if len(years) != 1 or len(months + others) != 2 or len(months) > 1:
        return None
    parts, days = months + others, set()
    for month, day in [parts] if months or len(numbers[0]) == 4 else [parts, parts[::-1]]:
        with suppress(ValueError):
            days.add(datetime(years[0], month, day).date().isoformat())
    return days.pop() if len(days) == 1 else None
