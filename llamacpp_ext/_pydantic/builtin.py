"""The types that Pydantic validates by a function of its own, of which the core schema shows only the name."""

from __future__ import annotations

import zoneinfo
from collections.abc import Callable
from functools import partial
from typing import Any

from .._schema.sets.formats import IPV4
from . import network, numeric, strings
from .expressions import Expression, one_of, text
from .predicates import predicate_of
from .scope import Check, Core, Schema, Scope, all_of, any_of

_BYTE_SIZE = r"[0-9]{1,15}(?:\.[0-9]{1,6})? ?(?:[bB]|[kKmMgGtTpPeE]i?[bB])?"
_LANGUAGES: dict[str, Callable[[], Expression]] = {
    "ip_v4_address_validator": lambda: IPV4,
    "ip_v6_address_validator": lambda: network.IPV6,
    "ip_v4_interface_validator": lambda: network.interface(IPV4, 32),
    "ip_v6_interface_validator": lambda: network.interface(network.IPV6, 128),
    "ip_v4_network_validator": network.ipv4_network,
    "ip_v6_network_validator": network.ipv6_network,
    "IPvAnyAddress._validate": lambda: one_of(IPV4, network.IPV6),
    "IPvAnyInterface._validate": lambda: one_of(network.interface(IPV4, 32), network.interface(network.IPV6, 128)),
    "IPvAnyNetwork._validate": lambda: one_of(network.ipv4_network(), network.ipv6_network()),
    "Color._validate": lambda: "#(?:[0-9a-fA-F]{3}){1,2}",
}
_SEVERAL_SPELLINGS = ("ip_v4_interface", "ip_v4_network", "ip_v6", "IPvAny", "EmailStr", "Color")
_UNENFORCEABLE = {
    "PathType.validate_file": "that a file exists",
    "PathType.validate_directory": "that a directory exists",
    "PathType.validate_socket": "that a socket exists",
    "PathType.validate_new": "that a path is new",
    "import_string": "that a name can be imported",
    "PaymentCardNumber.validate": "a card number's check digit",
}


def own_name(function: Any) -> str | None:
    """The qualified name of one of Pydantic's own functions, or None for anyone else's."""
    while isinstance(function, partial):
        function = function.func
    module = getattr(function, "__module__", None) or ""
    return getattr(function, "__qualname__", "") if module.partition(".")[0] == "pydantic" else None


def checks_of(function: Any) -> list[Check]:
    """The constraints that a function applies, if Pydantic made it for that."""
    if isinstance(function, partial) and getattr(function.func, "__module__", "") == "pydantic._internal._validators":
        return [Check(name, value) for name, value in function.keywords.items() if name != "default_default_factory"]
    # On any type but a string, a predicate is left to Pydantic like a user's validator.
    predicate = predicate_of(function) if own_name(function) else None
    return [] if predicate is None else [Check("predicate", predicate, transformed=True)]


def convert_builtin(name: str, core: Core, scope: Scope) -> Schema | None:
    """None for a function that only wraps or converts the value of its inner schema."""
    if name.startswith(_SEVERAL_SPELLINGS) or name.endswith(".path_validator"):
        scope.refuse_if_distinct("such value")
    if name == "NameEmail._validate":
        if scope.hashable:
            raise scope.no_json_form("NameEmail is not hashable, so it cannot be a key or in a set.")
        scope.allow_checks()
        return all_of([strings.string({}, scope), text(network.NAME_AND_EMAIL)])
    if name in _LANGUAGES:
        scope.allow_checks()
        return text(_LANGUAGES[name]())
    if name in _UNENFORCEABLE:
        scope.refuse("format", f"a grammar cannot ensure {_UNENFORCEABLE[name]}.", "Use a str or a Literal")
        return {"type": "string"}
    if name == "EmailStr._validate":
        return all_of([strings.string(core["schema"], scope), text(network.EMAIL)])
    if name.startswith("pattern_") and name.endswith("_validator"):
        scope.allow_checks()
        return {"type": "string", "format": "regex"}
    if name.endswith("validate_str_is_valid_iana_tz"):
        scope.allow_checks()
        return {"enum": sorted(zoneinfo.available_timezones())}
    if name == "fraction_validator":
        return numeric.fraction({}, scope)
    if name == "ByteSize._validate":
        count = numeric.integer({"ge": 0}, scope)
        return count if scope.checks or scope.distinct else any_of([count, text(_BYTE_SIZE)])
    if name in ("EncodedStr.decode_str", "EncodedBytes.decode"):
        return strings.encoded(core["function"]["function"].__self__, core["schema"], scope)
    return None
