"""Refuses the types that no JSON passes inside a defaultdict, whose validator is given Python values."""

from __future__ import annotations

from .builtin import own_name
from .scope import Core, NoJsonForm, Scope

_DECODERS = ("EncodedStr.decode_str", "EncodedBytes.decode")
_INSTANCES = (
    *("bytes", "complex", "decimal", "fraction", "uuid", "date", "time", "datetime", "timedelta", "enum"),
    *("tuple", "set", "frozenset", "deque", "frozendict", "ordered-dict", "counter", "dataclass", "lax-or-strict"),
)


def is_validator(core: Core) -> bool:
    return core["type"] == "function-wrap" and own_name(core["function"]["function"]) == "defaultdict_validator"


def refuse_if_strict(core: Core, scope: Scope) -> None:
    """From Python, strict mode takes only an instance of the type, and JSON parses to few types."""
    core = core["schema"] if core["type"] == "function-after" else core
    kind = core["type"]
    is_no_string = kind in ("int", "float", "bool") or any(type(each) is not str for each in core.get("expected", ()))
    if (kind in _INSTANCES or (scope.is_key and is_no_string)) and core.get("strict", scope.config.get("strict")):
        raise NoJsonForm(
            f"{scope.path}: inside a defaultdict Pydantic validates Python values and not JSON, so no JSON passes "
            "this strict type.\nUse a dict, or set strict=False here."
        )


def refuse_if_changed(core: Core, scope: Scope) -> None:
    """A strict defaultdict validates its contents twice, so a type's result must pass as its own input."""
    if core["type"] == "lax-or-strict" and core.get("strict", scope.config.get("strict")):
        core = core["strict_schema"]
    inner = core.get("json_schema") or core.get("schema") or core
    makes_object = {core["type"], inner["type"]} == {"json-or-python", "function-after"}
    changes_case = "pattern" in core and (core.get("to_lower") or core.get("to_upper"))
    decodes = "function" in core and own_name(core["function"]["function"]) in _DECODERS
    if makes_object or changes_case or decodes or core["type"] == "json":
        raise NoJsonForm(
            f"{scope.path}: inside a strict defaultdict Pydantic validates this twice, and refuses its own result.\n"
            "Use a dict, or set strict=False on the defaultdict."
        )
