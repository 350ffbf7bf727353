"""Walks a core schema, which is what Pydantic really validates by, and writes JSON Schema.

Pydantic's own JSON Schema is no starting point: it drops some constraints and misnames others. A constraint that
Pydantic applies around a union, a reference or a validator is carried down here as a `Check`, to the types that can
enforce it. A definition is converted once for each different scope that it is used in.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from .._constraint import FieldText
from .._errors import ConstraintError, LimitError
from .._outlines import is_term, text_constraint
from . import containers, defaultdicts, network, numeric, records, strings, temporal
from .builtin import checks_of, convert_builtin, own_name
from .choices import choice
from .declared import has_declarations, with_declarations
from .field_text import with_text
from .scope import Check, Convert, Core, NoJsonForm, Options, Schema, Scope, any_of

_ORDER = ("ge", "gt", "le", "lt")
_NUMBER = (*_ORDER, "multiple_of")
_LENGTH = ("min_length", "max_length")
_CLEANING = ("pattern", "strip_whitespace", "to_lower", "to_upper", "ascii_only", "predicate")
_SCALARS: dict[str, tuple[Convert, tuple[str, ...]]] = {
    "int": (numeric.integer, _NUMBER),
    "float": (numeric.floating, _NUMBER),
    "decimal": (numeric.decimal, (*_NUMBER, "max_digits", "decimal_places")),
    "fraction": (numeric.fraction, _NUMBER),
    "complex": (numeric.complex_number, ()),
    "str": (strings.string, (*_LENGTH, *_CLEANING)),
    "bytes": (strings.byte_string, _LENGTH),
    "uuid": (strings.uuid, ()),
    "date": (temporal.day, _ORDER),
    "time": (temporal.time_of_day, _ORDER),
    "datetime": (temporal.moment, _ORDER),
    "timedelta": (temporal.duration, _NUMBER),
    "url": (network.url, _LENGTH),
    "multi-host-url": (network.url, _LENGTH),
    "literal": (choice, (*_NUMBER, *_LENGTH, *_CLEANING)),
    "enum": (choice, (*_NUMBER, *_LENGTH, *_CLEANING)),
}
"""For each type of core schema, its conversion and the checks that this enforces."""
_COMPOUNDS: dict[str, tuple[Callable[[Core, Scope, Convert], Schema], tuple[str, ...]]] = {
    **dict.fromkeys(["list", "deque", "set", "frozenset", "generator"], (containers.sequence, _LENGTH)),
    **dict.fromkeys(["dict", "frozendict", "ordered-dict", "counter"], (containers.mapping, _LENGTH)),
    **dict.fromkeys(["model-fields", "dataclass-args", "typed-dict"], (records.record, ())),
    "tuple": (containers.tuple_of, _LENGTH),
    "named-tuple": (lambda core, scope, convert: records.positional(core["fields"], None, scope, convert), ()),
    "call": (records.call, ()),
}
_SEVERAL_SPELLINGS = ("complex", "url", "multi-host-url")
_MOST_DEFINITIONS = 20_000


class Converter:
    def __init__(self, options: Options) -> None:
        self.depends_on_clock = False
        self._options = options
        self._cores: dict[str, Core] = {}
        self._references: dict[Hashable, str | NoJsonForm] = {}
        self._definitions: dict[str, Schema] = {}

    def document(self, core: Core) -> Schema:
        try:
            schema = self.convert(core, Scope("#", self._options, {}))
        except NoJsonForm as error:
            raise ConstraintError(str(error)) from None
        return schema | {"$defs": self._definitions} if self._definitions else schema

    def convert(self, core: Core, scope: Scope) -> Schema:
        if (term := _outlines_term(core)) is not None:
            return with_text({"type": "string"}, text_constraint(term), scope, self._definitions)
        if has_declarations(core):
            tight = partial(self._convert, core, scope)
            return with_declarations(core, scope, tight, list(self._cores.values()), partial(self._define, "declared"))
        return self._convert(core, scope)

    def _convert(self, core: Core, scope: Scope) -> Schema:
        kind = core["type"]
        if "config" in core:
            scope = replace(scope, config=core["config"])
        if scope.is_parsed:
            defaultdicts.refuse_if_strict(core, scope)
        if scope.is_reread:
            defaultdicts.refuse_if_changed(core, scope)
        if kind in _SCALARS:
            convert, enforced = _SCALARS[kind]
            self.depends_on_clock |= "now_op" in core
            if kind in _SEVERAL_SPELLINGS:
                scope.refuse_if_distinct(kind)
            return convert(core, _enforcing(scope, enforced))
        if kind in _COMPOUNDS:
            compound, enforced = _COMPOUNDS[kind]
            if scope.is_key:
                raise scope.no_json_form(f"a JSON key is a string, from which Pydantic reads no {kind}.")
            if scope.hashable and kind == "typed-dict":
                raise scope.no_json_form("a TypedDict is not hashable, so it cannot be in a set.")
            return compound(core, _enforcing(scope, enforced), self.convert)
        return self._convert_wrapper(core, scope)

    def _convert_wrapper(self, core: Core, scope: Scope) -> Schema:
        """Converts the schemas that only wrap others, and the types that have no constraints."""
        match core["type"]:
            case "any":
                scope.allow_checks()
                scalars = {"type": ["string", "number", "boolean", "null"]}
                return {"type": "string"} if scope.is_key else scalars if scope.hashable else {}
            case "bool":
                scope.allow_checks()
                return {"enum": ["true", "false"]} if scope.is_key else {"type": "boolean"}
            case "none" if not scope.is_key:
                scope.allow_checks()
                return {"type": "null"}
            case "nullable":
                return self._union([core["schema"], {"type": "none"}], scope)
            case "union":
                return self._union((each[0] if isinstance(each, tuple) else each for each in core["choices"]), scope)
            case "tagged-union":
                choices = {id(each): each for each in core["choices"].values()}
                return self._union(
                    choices.values(), replace(scope, tag=(*scope.tag, *_tag_names(core["discriminator"])))
                )
            case "definitions":
                self._cores.update((definition["ref"], definition) for definition in core["definitions"])
                return self.convert(core["schema"], scope)
            case "definition-ref":
                return self._reference(core["schema_ref"], scope)
            case "model" | "dataclass" if scope.hashable and core["cls"].__hash__ is None:
                raise scope.no_json_form(f"{core['cls'].__name__} is not frozen, so it cannot be a key or in a set.")
            case "function-before" | "function-after" | "function-wrap" | "function-plain":
                return self._function(core, scope)
            case "chain":
                return self._chain(core["steps"], scope)
            case "lax-or-strict":
                # For an IP address take the lax schema: both read the same strings, but only it names its validator.
                strict = (
                    core.get("strict", scope.config.get("strict")) and core["lax_schema"]["type"] != "function-plain"
                )
                return self.convert(core["strict_schema" if strict else "lax_schema"], scope)
            case "json-or-python":
                return self.convert(core["json_schema"], scope)
            case "json":
                return self._json_text(core, scope)
            case "is-instance" | "is-subclass":
                raise scope.no_json_form(f"Pydantic accepts only a Python object here ({core['cls']!r:.80}).")
            case _ if "schema" in core:
                return self.convert(core["schema"], scope)
        raise scope.no_json_form(f"Pydantic's type {core['type']!r} has no JSON form.")

    def _union(self, choices: Iterable[Core], scope: Scope) -> Schema:
        schemas, errors = [], []
        scope = replace(scope, omissible=True)
        for each in choices:
            try:
                schemas.append(self.convert(each, scope))
            except NoJsonForm as error:
                errors.append(error)
        if not schemas:
            raise errors[0]
        return any_of(schema for index, schema in enumerate(schemas) if schemas.index(schema) == index)

    def _function(self, core: Core, scope: Scope) -> Schema:
        function = core["function"]["function"]
        if isinstance(function, FieldText):
            return with_text(self.convert(core["schema"], scope), function.constraint, scope, self._definitions)
        name = own_name(function)
        if name is not None and (schema := convert_builtin(name, core, scope)) is not None:
            return schema
        if defaultdicts.is_validator(core):
            scope = replace(scope, is_parsed=True)
        if name is None:
            # The result may be of any type, unless the function is a class, such as Counter.
            hashable = scope.hashable and isinstance(function, type) and function.__hash__ is None
            checks = tuple(check._replace(transformed=True) for check in scope.checks)
            scope = replace(scope, checks=checks, hashable=hashable)
        inner = core.get("json_schema_input_schema") or core.get("schema")
        if inner is None:
            advice = "Describe its input with WithJsonSchema"
            scope.refuse("type", f"the validator {function!r:.80} does not say what JSON it takes.", advice)
            return {}
        return self.convert(inner, scope.checking(checks_of(function)))

    def _chain(self, steps: list[Core], scope: Scope) -> Schema:
        """Only the first step reads JSON. Later steps that Pydantic adds itself are constraints on its result."""
        for step in steps[1:]:
            inner = step.get("schema", step)
            if inner["type"] == "str":
                scope = scope.checking(Check(name, inner[name]) for name in (*_LENGTH, *_CLEANING) if inner.get(name))
            elif step["type"] == "is-instance" and step["cls"] is Hashable:
                scope = replace(scope, hashable=True)
            elif defaultdicts.is_validator(step):
                scope = replace(scope, is_reread=True)
        return self.convert(steps[0], scope)

    def _json_text(self, core: Core, scope: Scope) -> Schema:
        """`Json[T]`. A number or a boolean is written in the string as it would be in a key."""
        inner = core.get("schema") or {"type": "any"}
        if inner["type"] in ("int", "float", "bool"):
            return self.convert(inner, replace(scope, is_key=True))
        scope.refuse("contentSchema", "JSON inside a string cannot be enforced.", "Use the inner type without Json")
        return {"type": "string"}

    def _reference(self, ref: str, scope: Scope) -> Schema:
        core = self._cores[ref]
        scope = scope if has_declarations(core) else replace(scope, omissible=False)
        config = {} if "config" in core or core["type"] == "enum" else scope.config
        key = ref, repr(replace(scope, path="", config=config))
        if key not in self._references:
            definition: Schema = {}
            reference = self._references[key] = self._define(_short_name(ref), definition)
            try:
                definition.update(self.convert(core, replace(scope, path=reference)))
            except NoJsonForm as error:
                definition["not"] = {}  # A recursive reference to this definition may exist already.
                self._references[key] = error
        found = self._references[key]
        if isinstance(found, NoJsonForm):
            raise found
        return {"$ref": found}

    def _define(self, name: str, schema: Schema) -> str:
        if len(self._definitions) >= _MOST_DEFINITIONS:
            raise LimitError(f"#: the type has more than {_MOST_DEFINITIONS:,} named parts.")
        if name in self._definitions:
            name = f"{name}-{len(self._definitions)}"
        self._definitions[name] = schema
        return f"#/$defs/{name}"


def _outlines_term(core: Core) -> Any:
    """The type of outlines that a field is annotated with. Its own JSON Schema has a pattern with no anchors."""
    metadata = core.get("metadata") or {}
    hooks = (*metadata.get("pydantic_js_functions", ()), *metadata.get("pydantic_js_annotation_functions", ()))
    return next(filter(is_term, (getattr(hook, "__self__", None) for hook in hooks)), None)


def _enforcing(scope: Scope, names: tuple[str, ...]) -> Scope:
    if not scope.checks:
        return scope
    scope.allow_checks(*names)
    return replace(scope, checks=tuple(check for check in scope.checks if check.name in names))


def _tag_names(discriminator: Any) -> list[str]:
    if isinstance(discriminator, str):
        return [discriminator]
    return [] if callable(discriminator) else [path[0] if isinstance(path, list) else path for path in discriminator]


def _short_name(ref: str) -> str:
    """A core reference is a qualified name and an id, then any type arguments."""
    return re.sub(r"\W", "_", re.split(r"[:\[]", ref)[0].rpartition(".")[2], flags=re.ASCII)
