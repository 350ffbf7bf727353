"""URLs, e-mail addresses and IP addresses, each by a subset that its parser is sure to take."""

from __future__ import annotations

import re
from functools import cache

from . import patterns
from .patterns import one_of
from .scope import Core, Schema, Scope, counted, text

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])"
_GROUP = "[0-9a-fA-F]{1,4}"
IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"


def _groups(fewest: int, most: int) -> str:
    if not most:
        return ""
    return f"(?:{_GROUP}(?::{_GROUP}){{{max(0, fewest - 1)},{most - 1}}}){'' if fewest else '?'}"


IPV6 = one_of([_groups(8, 8), *(f"{_groups(before, before)}::{_groups(0, 7 - before)}" for before in range(8))])
IPV4_INTERFACE = f"{IPV4}(?:/{patterns.integers(0, 32)})?"
IPV6_INTERFACE = f"{IPV6}(?:/{patterns.integers(0, 128)})?"

# A label with "--" may be read as Punycode, and a last label that begins with a digit as part of an IPv4 address.
_LABEL_END = "(?:-?[a-zA-Z0-9])*"
_DOMAIN = rf"(?:[a-zA-Z0-9]{_LABEL_END}\.)*[a-zA-Z]{_LABEL_END}"
_HOST = rf"(?:{_DOMAIN}|{IPV4}|\[::1\])"
_PORT = f"(?::{patterns.integers(0, 65535)})?"
_ESCAPE = "%[0-9a-fA-F]{2}"
_USER = rf"(?:[a-zA-Z0-9._~!$&*+\-]|{_ESCAPE})"
_PATH = rf"(?:[a-zA-Z0-9._~!$&()*+,;=:@/\-]|{_ESCAPE})"
_QUERY = rf"(?:[a-zA-Z0-9._~!$&()*+,;=:@/?\-]|{_ESCAPE})"
_TAIL = rf"(?:\?{_QUERY}*)?(?:#{_QUERY}*)?"
_OPAQUE_SCHEMES = ("mailto", "tel", "urn")

_ATOM = r"[a-zA-Z0-9_%+'\-]+"
_RESERVED_DOMAINS = "arpa|invalid|local|localhost|onion|test"
EMAIL = (
    rf"(?=[^@]{{1,64}}@){_ATOM}(?:\.{_ATOM})*@(?=[^>]{{1,63}}>?$)"
    rf"(?:[a-zA-Z0-9]{_LABEL_END}\.)+(?!(?:{_RESERVED_DOMAINS})>?$)[a-z]{{2,}}"
)
NAME_AND_EMAIL = f"(?:[A-Za-z][A-Za-z'-]{{0,30}} ){{1,4}}<{EMAIL}>|{EMAIL}"


def url(core: Core, scope: Scope) -> Schema:
    schemes: list[str] | None = core.get("allowed_schemes")
    if schemes is None:
        scheme = r"(?!file:)[a-z][a-z0-9+.\-]{0,31}"
    else:
        scheme = one_of(re.escape(name) for name in schemes if name != "file")
    user = "" if core.get("strict", scope.config.get("strict")) else f"(?:{_USER}+(?::{_USER}+)?@)?"
    hosts = f"{user}{_HOST}{_PORT}"
    if core["type"] == "multi-host-url":
        hosts += f"(?:,{hosts})*"
    options = [f"{scheme}://{hosts}(?:/{_PATH}*)?"]
    if not core.get("host_required") and core["type"] == "url":
        if schemes is None or "file" in schemes:
            options.append(f"file:///{_PATH}*")
        options += (f"{name}:[a-zA-Z0-9+]{_PATH}*" for name in _OPAQUE_SCHEMES if schemes is None or name in schemes)

    # Lengths from outside the schema apply to the URL once Pydantic has rewritten it.
    growth = 1 + sum(
        len(str(core[name])) + 1 for name in ("default_host", "default_port", "default_path") if name in core
    )
    limits = [core.get("max_length"), *(length - growth for length in scope.pending("max_length"))]
    if max(scope.pending("min_length"), default=0) > len("a://b"):
        scope.refuse("minLength", "min_length cannot be enforced on a URL, which Pydantic may shorten.", "Leave it out")
    high = min((max(0, limit) for limit in limits if limit is not None), default=None)
    return text(one_of(options) + _TAIL) | counted("Length", 0, high)


@cache
def ipv4_network() -> str:
    """The bits after the prefix are zero."""
    options = [f"{IPV4}(?:/32)?"]
    for prefix in range(32):
        whole, bits = divmod(prefix, 8)
        partial = one_of(map(str, range(0, 256, 256 >> bits)))
        options.append(r"\.".join([_OCTET] * whole + [partial] + ["0"] * (3 - whole)) + f"/{prefix}")
    return one_of(options)


@cache
def ipv6_network() -> str:
    """Written as the prefix's groups and then "::". The bits after the prefix are zero."""
    options = [f"{IPV6}(?:/128)?"]
    for whole in range(8):
        options.append(f"{_groups(0, whole)}::/{patterns.integers(16 * whole, 128)}")
        for bits in range(1, 16 if whole < 7 else 0):
            digits, spare = divmod(bits, 4)
            partial = "".join(f"{digit:x}" for digit in range(0, 16, 16 >> spare))
            group = f"[0-9a-f]{{0,{digits}}}[{partial}]0{{{3 - digits}}}"
            options.append(f"(?:{_GROUP}:){{{whole}}}{group}::/{16 * whole + bits}")
    return one_of(options)
