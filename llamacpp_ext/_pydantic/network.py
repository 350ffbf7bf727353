"""URLs, e-mail addresses and IP addresses, each by a subset that its parser is sure to take."""

from __future__ import annotations

from functools import cache

from .._grammar.nodes import Node
from .._schema.sets.formats import IPV4, IPV6_GROUP, OCTET, ipv6
from .expressions import Expression, literal, one_of, optional, repeat, sequence, text
from .numerals import integers
from .scope import Core, Schema, Scope, counted

IPV6 = ipv6(may_end_in_ipv4=False)

# A label with "--" may be read as Punycode, and a last label that begins with a digit as part of an IPv4 address.
_LABEL_END = "(?:-?[a-zA-Z0-9])*"
_DOMAIN = rf"(?:[a-zA-Z0-9]{_LABEL_END}\.)*[a-zA-Z]{_LABEL_END}"
_HOST = rf"(?:{_DOMAIN}|{IPV4}|\[::1\])"
_ESCAPE = "%[0-9a-fA-F]{2}"
_USER = rf"(?:[a-zA-Z0-9._~!$&*+\-]|{_ESCAPE})"
_PATH = rf"(?:[a-zA-Z0-9._~!$&()*+,;=:@/\-]|{_ESCAPE})"
_QUERY = rf"(?:[a-zA-Z0-9._~!$&()*+,;=:@/?\-]|{_ESCAPE})"
_TAIL = rf"(?:\?{_QUERY}*)?(?:#{_QUERY}*)?"
_STARTS_WITHOUT_HOST = {"file": "file:///"} | {name: f"{name}:[a-zA-Z0-9+]" for name in ("mailto", "tel", "urn")}

_ATOM = r"[a-zA-Z0-9_%+'\-]+"
_RESERVED_DOMAINS = "arpa|invalid|local|localhost|onion|test"
EMAIL = (
    rf"(?=[^@]{{1,64}}@){_ATOM}(?:\.{_ATOM})*@(?=[^>]{{1,63}}>?\Z)"
    rf"(?:[a-zA-Z0-9]{_LABEL_END}\.)+(?!(?:{_RESERVED_DOMAINS})>?\Z)[a-z]{{2,}}"
)
NAME_AND_EMAIL = f"(?:[A-Za-z][A-Za-z'-]{{0,30}} ){{1,4}}<{EMAIL}>|{EMAIL}"


def url(core: Core, scope: Scope) -> Schema:
    schemes: list[str] | None = core.get("allowed_schemes")
    scheme: Expression = r"(?!file:)[a-z][a-z0-9+.\-]{0,31}"
    if schemes is not None:
        scheme = one_of(*(literal(name) for name in schemes if name != "file"))
    user = "" if core.get("strict", scope.config.get("strict")) else f"(?:{_USER}+(?::{_USER}+)?@)?"
    hosts = sequence(user, _HOST, optional(sequence(":", integers(0, 65535))))
    if core["type"] == "multi-host-url":
        hosts = sequence(hosts, repeat(sequence(",", hosts), 0, None))
    path = repeat(_PATH, 0, None)
    options = [sequence(scheme, "://", hosts, optional(sequence("/", path)))]
    if not core.get("host_required") and core["type"] == "url":
        starts = [start for name, start in _STARTS_WITHOUT_HOST.items() if schemes is None or name in schemes]
        options.append(sequence(one_of(*starts), path))

    # Lengths from outside the schema apply to the URL once Pydantic has rewritten it.
    growth = 1 + sum(
        len(str(core[name])) + 1 for name in ("default_host", "default_port", "default_path") if name in core
    )
    limits = [core.get("max_length"), *(length - growth for length in scope.pending("max_length"))]
    if max(scope.pending("min_length"), default=0) > len("a://b"):
        scope.refuse("minLength", "min_length cannot be enforced on a URL, which Pydantic may shorten.", "Leave it out")
    high = min((max(0, limit) for limit in limits if limit is not None), default=None)
    return text(sequence(one_of(*options), _TAIL)) | counted("Length", 0, high)


def interface(address: str, bits: int) -> Node:
    return sequence(address, optional(sequence("/", integers(0, bits))))


@cache
def ipv4_network() -> Node:
    """The bits after the prefix are zero."""
    options = [sequence(IPV4, "(?:/32)?")]
    for prefix in range(32):
        whole, bits = divmod(prefix, 8)
        partial = one_of(*(literal(str(octet)) for octet in range(0, 256, 256 >> bits)))
        rest = literal(".0" * (3 - whole) + f"/{prefix}")
        options.append(sequence(repeat(sequence(OCTET, r"\."), whole, whole), partial, rest))
    return one_of(*options)


@cache
def ipv6_network() -> Node:
    """Written as the prefix's groups and then "::". The bits after the prefix are zero."""
    options, group = [sequence(IPV6, "(?:/128)?")], sequence(IPV6_GROUP, ":")
    for whole in range(8):
        options.append(sequence(one_of(":", repeat(group, 1, whole)), ":/", integers(16 * whole, 128)))
        for bits in range(1, 16 if whole < 7 else 0):
            digits, spare = divmod(bits, 4)
            partial = one_of(*(literal(f"{digit:x}") for digit in range(0, 16, 16 >> spare)))
            rest = literal("0" * (3 - digits) + f"::/{16 * whole + bits}")
            options.append(sequence(repeat(group, whole, whole), repeat("[0-9a-f]", 0, digits), partial, rest))
    return one_of(*options)
