import re
import unicodedata

import pytest

from llamacpp_ext._grammar.ranges import contains
from llamacpp_ext._regex import unicode
from llamacpp_ext._regex.dialects import IGNORE_CASE, Bound, Dialect, Mode

ALL_CHARACTERS = "".join(map(chr, range(0x110000)))
PYTHON = Mode(Dialect.PYTHON, Bound.EXACT, IGNORE_CASE)


@pytest.mark.parametrize("letter", "dDsSwW")
def test_shorthands_are_pythons_on_every_code_point(letter):
    runs = re.finditer(rf"\{letter}+", ALL_CHARACTERS)
    assert unicode.shorthand(letter, PYTHON) == tuple((run.start(), run.end() - 1) for run in runs)


def test_case_insensitivity_is_pythons_on_every_cased_character():
    cased = "".join(c for c in ALL_CHARACTERS[:0x20000] if c.lower() != c or c.upper() != c)
    for character in cased:
        ranges = unicode.with_other_cases(((ord(character),) * 2,), PYTHON)
        matched = [chr(code) for low, high in ranges for code in range(low, high + 1)]
        assert matched == re.findall(character, cased, re.IGNORECASE), character


@pytest.mark.parametrize("category", ["Lu", "Nd", "Zs", "Co", "P"])
def test_properties_agree_with_unicodedata(category):
    ranges = unicode.unicode_property(category)
    for character in ALL_CHARACTERS[:0x3100] + ALL_CHARACTERS[0xE000::97] + ALL_CHARACTERS[-3:]:
        if (known := unicodedata.category(character)) != "Cn":
            assert contains(ranges, ord(character)) == known.startswith(category), character
