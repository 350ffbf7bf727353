"""The string formats that JSON Schema names, as regular expressions.

Each format has two. `valid` matches only valid strings, and follows the RFC as far as an automaton can and common
validators agree. `maybe_valid` matches all that even a lenient validator accepts; `not` and `oneOf` use its complement.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._regex.dialects import ASCII, DOT_ALL, Bound, Dialect, Mode
from ..._regex.language import Language, language_of
from ..._regex.search import Bounded
from ..._work import cached

_HEX = "[0-9A-Fa-f]"

# RFC 3339. Year 0 and leap seconds are left out, since Python's types have neither.
_YEAR = r"(?:[1-9]\d{3}|0[1-9]\d\d|00[1-9]\d|000[1-9])"
_MULTIPLE_OF_4 = "(?:0[48]|[2468][048]|[13579][26])"
_MONTH_AND_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
DATE = rf"(?:{_YEAR}-{_MONTH_AND_DAY}|(?:\d\d{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00)-02-29)"
HOUR_AND_MINUTE = r"(?:[01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{HOUR_AND_MINUTE}:[0-5]\d(?:\.\d{{1,20}})?(?:[Zz]|[+-]{HOUR_AND_MINUTE})"
_LOOSE_DATE = rf"(?:{DATE}|0000-\d\d-\d\d)"
_LOOSE_TIME = rf"{HOUR_AND_MINUTE}:(?:[0-5]\d|60)(?:[.,]\d+)?(?:[Zz]|[+-]\d\d(?::?\d\d)?)"

# RFC 3339, appendix A, and as in ISO 8601 any unit may be left out.
_COUNT = r"\d{1,9}"
_CLOCK = f"T(?:{_COUNT}H(?:{_COUNT}M)?(?:{_COUNT}S)?|{_COUNT}M(?:{_COUNT}S)?|{_COUNT}S)"
_CALENDAR = f"(?:{_COUNT}Y(?:{_COUNT}M)?(?:{_COUNT}D)?|{_COUNT}M(?:{_COUNT}D)?|{_COUNT}D)"
_DURATION = f"P(?:{_CALENDAR}(?:{_CLOCK})?|{_CLOCK}|{_COUNT}W)"

# RFC 3986, section 3.2.2.
OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
IPV4 = rf"{OCTET}(?:\.{OCTET}){{3}}"
IPV6_GROUP = f"{_HEX}{{1,4}}"


def ipv6(*, may_end_in_ipv4: bool) -> str:
    group = IPV6_GROUP
    last_32_bits = f"(?:{group}:{group}|{IPV4})" if may_end_in_ipv4 else f"{group}:{group}"
    after_gap = [*(f"(?:{group}:){{{count}}}{last_32_bits}" for count in range(4, -1, -1)), group, ""]
    gapped = (f"(?:(?:{group}:){{0,{more}}}{group})?::{after}" for more, after in enumerate(after_gap))
    return f"(?:(?:{group}:){{6}}{last_32_bits}|::(?:{group}:){{5}}{last_32_bits}|{'|'.join(gapped)})"


_IPV6 = ipv6(may_end_in_ipv4=True)

# RFC 1123.
_LABEL = "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_HOSTNAME = rf"{_LABEL}(?:\.{_LABEL})*"
_MAX_HOSTNAME = 253

# RFC 5890 limits the length after Punycode, which no automaton can count, and its rules of context span scripts. These
# lower-case letters (Latin, Greek, Cyrillic, kana, Han and Hangul) have no such rule, and 14 of them always fit.
_IDN_LETTER = r"a-z0-9\xdf-\xf6\xf8-\xff\u03b1-\u03c9\u0430-\u045f\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fa5\uac00-\ud7a3"
_IDN_LABEL = f"[{_IDN_LETTER}](?:[{_IDN_LETTER}-]{{0,12}}[{_IDN_LETTER}])?"
_UNRESERVED_LABEL = f"(?![^.]{{2}}--)(?:{_LABEL}|{_IDN_LABEL})"
_IDN_HOSTNAME = rf"(?!..--|.*\...--){_HOSTNAME}|{_UNRESERVED_LABEL}(?:\.{_UNRESERVED_LABEL}){{0,2}}"


def _email(also: str) -> str:
    """RFC 5321's Mailbox, with a dot-string for its local part."""
    atom = f"[A-Za-z0-9!#$%&'*+/=?^_`{{|}}~{also}-]+"
    label = f"[A-Za-z0-9{also}]+(?:-+[A-Za-z0-9{also}]+)*"
    quoted = rf'"(?:[ !#-\[\]-~{also}]|\\[ -~])+"'
    return rf"(?:{atom}(?:\.{atom})*|{quoted})@(?:{label}(?:\.{label})*|\[(?:{IPV4}|IPv6:{_IPV6})\])"


# RFC 3987's ucschar within the first plane, since some validators know no other.
_INTERNATIONAL = r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef"


def _uri(also: str, *, relative: bool) -> str:
    """RFC 3986's URI or URI-reference, with `also` among the unreserved characters."""

    def character(delimiters: str) -> str:
        return f"(?:[A-Za-z0-9._~!$&'()*+,;={delimiters}{also}-]|%{_HEX}{_HEX})"

    path = f"{character(':@/')}*"
    host = rf"(?:\[(?:{_IPV6}|v{_HEX}+\.[A-Za-z0-9._~!$&'()*+,;=:-]+)\]|{character('')}*)"
    rooted = rf"//(?:{character(':')}*@)?{host}(?::\d*)?(?:/{path})?|/(?:{character(':@')}{path})?"
    scheme = "[A-Za-z][A-Za-z0-9+.-]*:"
    rootless = f"(?:{character(':@')}{path})?"
    if relative:
        start = f"(?:{scheme})?(?:{rooted})|{scheme}{rootless}|(?:{character('@')}+(?:/{path})?)?"
    else:
        start = f"{scheme}(?:{rooted}|{rootless})"
    return rf"(?:{start})(?:\?{character(':@/?')}*)?(?:#{character(':@/?')}*)?"


_NOT_IN_IRI = r'\0-\x20"<>\\^`{|}\x7f'

# RFC 6570, without the operators that it reserves.
_VARIABLE = r"\w+(?:\.\w+)*(?::[1-9]\d{0,2}|\*)?"
_TEMPLATE_TEXT = rf"[!#$&(-;=?-\[\]_a-z~{_INTERNATIONAL}]|%{_HEX}{_HEX}"
_URI_TEMPLATE = rf"(?:{_TEMPLATE_TEXT}|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"

# RFC 6901.
_POINTER = "(?:/(?:[^~]|~[01])*)?"


def _regex() -> str:
    """Patterns that ECMAScript, Python and Rust all compile, with groups at most three deep."""
    escape = r"\\[dDsSwWfnrtv^$\\.*+?()\[\]{}|/]"
    member = r"[^\\\[\]\-]"
    in_order = "|".join(f"{digit}-[{digit}-9]" for digit in range(10))
    span = rf"(?:{in_order}|a-[a-z]|[a-z]-z|A-[A-Z]|[A-Z]-Z)"
    members = rf"(?:{span}|{member}|{escape}|\\-)"
    character_class = rf"\[(?:\^|(?!\^))(?![^\]]*(?:&&|~~))(?:-?{members}+-?|-)\]"
    counts = r"\{(?:\d{1,3},?|[01],[1-9]|\d,[1-9]\d{1,2}|2,[2-9]|3,[3-9]|4,[4-9]|5,[5-9]|6,[6-9]|7,[7-9]|8,[89])\}"
    atom = rf"[^\\^$*+?()\[\]{{}}|]|{escape}|{character_class}"
    group = ""
    for _ in range(4):
        pattern = rf"(?:[$^|]|\\[bB]|(?:{atom}{group})(?:(?:[*+?]|{counts})\??)?)*"
        group = rf"|\((?:\?:)?{pattern}\)"
    return pattern


_LOOSE_HOSTNAME = r"[^\0-,/:-@\[-^`{-\x7f]+\n?"
_LOOSE_REFERENCE = rf"[^{_NOT_IN_IRI}]*\n?"
_LOOSE_URI = f"[A-Za-z][A-Za-z0-9+.-]*:{_LOOSE_REFERENCE}"


class Format(NamedTuple):
    valid: str
    maybe_valid: str
    max_length: int | None = None
    """Of the valid strings. Counting it is cheaper than putting it in their automaton."""


FORMATS = {
    "date": Format(DATE, _LOOSE_DATE),
    "time": Format(_TIME, rf"{_LOOSE_TIME}\n?"),
    "date-time": Format(f"{DATE}[Tt]{_TIME}", rf"{_LOOSE_DATE}[Tt\s]{_LOOSE_TIME}\n?"),
    "duration": Format(_DURATION, "[+-]?P.+"),
    "email": Format(_email(""), ".*@.*"),
    "idn-email": Format(_email(_IDN_LETTER), ".*@.*"),
    "hostname": Format(_HOSTNAME, _LOOSE_HOSTNAME, _MAX_HOSTNAME),
    "idn-hostname": Format(_IDN_HOSTNAME, _LOOSE_HOSTNAME, _MAX_HOSTNAME),
    "ipv4": Format(IPV4, rf"0*{OCTET}(?:\.0*{OCTET}){{3}}"),
    "ipv6": Format(_IPV6, _IPV6),
    "uri": Format(_uri("", relative=False), _LOOSE_URI),
    "uri-reference": Format(_uri("", relative=True), _LOOSE_REFERENCE),
    "iri": Format(_uri(_INTERNATIONAL, relative=False), _LOOSE_URI),
    "iri-reference": Format(_uri(_INTERNATIONAL, relative=True), _LOOSE_REFERENCE),
    "uri-template": Format(_URI_TEMPLATE, ".*"),
    # Python's uuid module reads digits of any script, and skips some prefixes, braces and hyphens.
    "uuid": Format(f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}", "(?:urn:uuid:)?.{8}(?:-.{4}){3}-.{12,}"),
    "json-pointer": Format(_POINTER, _POINTER),
    # The jsonschema package refuses any digit after a zero.
    "relative-json-pointer": Format(f"(?:0|[1-9]{{1,8}}0?)(?:#|{_POINTER})", r"[0-9\x80-\U0010ffff].*"),
    "regex": Format(_regex(), ".*"),
}


INTEGER_FORMATS = {
    **{f"int{bits}": (-(1 << bits - 1), (1 << bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, (1 << bits) - 1) for bits in (8, 16, 32, 64)},
}
"""OpenAPI's formats of numbers, with their least and greatest values."""


@cached
def formatted(name: str, bound: Bound) -> Bounded:
    valid, maybe_valid, max_length = FORMATS[name]
    if bound is Bound.UPPER:
        return Bounded(name, ("format", bound), parsed(maybe_valid))
    return Bounded(name, ("format", bound), parsed(valid), max_length)


def parsed(pattern: str) -> Language:
    """One of this package's own patterns. It matches whole texts, its classes are ASCII, and a dot is any character."""
    return language_of(pattern, Mode(Dialect.PYTHON, Bound.EXACT, ASCII | DOT_ALL), search=False)
