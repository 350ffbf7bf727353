import datetime
import ipaddress
import itertools
import random
import re
from urllib.parse import quote

import pytest
from jsonschema import Draft202012Validator
from pydantic_core import SchemaValidator, core_schema

from llamacpp_ext._automata import NO_TEXT, difference
from llamacpp_ext._regex.dialects import Bound
from llamacpp_ext._schema.sets.formats import FORMATS, formatted
from llamacpp_ext._schema.sets.strings import StringSet
from tests.support.data import ROOT

CHECKER = Draft202012Validator.FORMAT_CHECKER
EXAMPLES = {
    "date": (["2024-02-29", "0001-01-01"], ["2023-02-29", "2024-2-1", "2024-04-31"]),
    "time": (["23:59:59.5+05:45", "00:00:00z"], ["12:00:00", "24:00:00Z", "12:00Z"]),
    "date-time": (["2000-02-29T09:08:07.123456789-03:00"], ["1900-02-29T00:00:00Z", "2031-05-04T09:08:07"]),
    "duration": (["P1Y2M3DT4H5M6S", "PT36H", "P2W", "P0D"], ["P", "PT", "P1", "P1D2Y", "P1H", "1D"]),
    "email": (["a.b+c@ex-ample.org", '"a b"@c.d', "a@[127.0.0.1]"], ["a", "a..b@c.d", "a@-c.d", "a b@c.d", "é@c.d"]),
    "idn-email": (["josé@bücher.example", "실례@실례.테스트"], ["josé", "@b"]),
    "hostname": (["a", "1-a.example", "a" * 63 + ".b"], ["", "-a", "a_b", "a..b", "a" * 64, "a." * 127 + "a"]),
    "idn-hostname": (["bücher.example", "실례.테스트", "www.a.b.example"], ["", "-ü", "ab--c", "a b", "ü" * 64]),
    "ipv4": (["0.10.199.255"], ["256.0.0.1", "01.2.3.4", "1.2.3"]),
    "ipv6": (["::", "fe80::1:2", "::ffff:1.2.3.4"], [":::", "1::2::3", "12345::", "fe80::1%eth0"]),
    "uri": (["https://u:p@[::1]:80/a%20b?c=d#e", "urn:a:b", "file:///a"], ["", "//a", "a b:c", "a:%zz", "a:é"]),
    "uri-reference": (["", "../a?b#c", "//a/b", "a:b"], ["a b", "#a#b", "\\a", "1:a"]),
    "iri": (["https://ƒøø.example/∂?π#x"], ["/é", "a:b c"]),
    "iri-reference": (["/é#ü", "a:b"], ["\\é", "#a#b"]),
    "uri-template": (["/a/{b}{?c,d*}{e:3}"], ["/{a", "/{}", "a b"]),
    "uuid": (["0a1b2c3d-0000-4000-8000-00000000BEEF"], ["0a1b2c3d00004000800000000000beef", ""]),
    "json-pointer": (["", "/", "/a~0/~1b/ é"], ["a", "/~", "/~2"]),
    "relative-json-pointer": (["0", "10#", "2/a"], ["", "01", "-1", "/a", "0##"]),
    "regex": ([r"^[a-z0-9_-]+(\.(?:js|ts)){1,2}?$", "", r"[^/]*\d"], ["*", "[", "\\", "(a", "[z-a]", "a{2,1}"]),
}


def conforms(text, name):
    if name.startswith("iri"):
        # RFC 3987 maps an IRI to a URI by percent-encoding what is not ASCII.
        text, name = re.sub(r"[^\0-\x9f]", lambda found: quote(found[0]), text), name.replace("iri", "uri")
    return CHECKER.conforms(text, name)


def random_member(strings, rng, longest):
    """A random walk that favours the ends of ranges. None if it finds no end in time."""
    states = strings.lower().automaton.states
    state, text = states[0], ""
    for _ in range(longest):
        if state.accepting and (not state.edges or rng.random() < 0.15):
            break
        low, high, target = rng.choice(state.edges)
        state, text = states[target], text + chr(rng.choice([low, high, rng.randint(low, high)]))
    return text if text in strings else None


def random_members(name, count):
    rng = random.Random(name)
    members = (random_member(StringSet.format(name), rng, 60) for _ in itertools.count())
    return list(itertools.islice((member for member in members if member is not None), count))


def test_every_format_that_jsonschema_checks_is_enforced():
    assert set(FORMATS) == {*CHECKER.checkers, "iri", "iri-reference"} == set(EXAMPLES)
    assert StringSet.format("int32") is None


def test_the_manual_lists_every_format():
    table = (ROOT / "docs" / "regex.md").read_text(encoding="utf-8").split("## Formats")[1].split("\n## ")[0]
    first_column = " ".join(re.findall(r"^\| (`.*?) \|", table, re.MULTILINE))
    assert set(re.findall("`(.*?)`", first_column)) == set(FORMATS)


@pytest.mark.parametrize("name", FORMATS)
def test_examples(name):
    valid, invalid = EXAMPLES[name]
    assert [text for text in valid + invalid if text in StringSet.format(name)] == valid


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", FORMATS)
def test_members_are_valid_and_the_complements_are_not(name):
    rng = random.Random(1)
    (others,) = StringSet.format(name).complement()
    for member in random_members(name, 300):
        assert conforms(member, name), member
        at = rng.randint(0, len(member))
        mutant = member[:at] + rng.choice(["", *"09aZ:./-% \n"]) + member[at + rng.randrange(2) :]
        assert not (mutant in others and conforms(mutant, name)), mutant


@pytest.mark.parametrize("name", FORMATS)
def test_no_string_is_both_inside_and_outside(name):
    lower, upper = (formatted(name, bound).counted.automaton for bound in (Bound.LOWER, Bound.UPPER))
    assert difference(lower, upper) == NO_TEXT


def succeeds(function, *arguments):
    try:
        function(*arguments)
    except ValueError:
        return False
    return True


def test_the_calendar_is_real():
    dates = StringSet.format("date")
    leap_days = ((year, 2, 29) for year in range(10_000))
    for date in (*leap_days, *itertools.product((0, 2023, 2024), range(14), range(33))):
        assert ("{:04}-{:02}-{:02}".format(*date) in dates) == succeeds(datetime.date, *date)


def test_ipv6_is_exactly_the_standard_librarys():
    addresses = StringSet.format("ipv6")
    for count in range(10):
        for groups, last in itertools.product(itertools.product(["", "a1"], repeat=count), ["", "f", "1.2.3.4"]):
            text = ":".join((*groups, last))
            assert (text in addresses) == succeeds(ipaddress.IPv6Address, text), text


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_regexes_compile_in_python_and_in_rust():
    for pattern in random_members("regex", 300):
        re.compile(pattern)
        SchemaValidator(core_schema.str_schema(pattern=pattern))
