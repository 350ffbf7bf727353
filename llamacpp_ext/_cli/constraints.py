"""The constraint that the arguments name: a file, a Python object, a regex or choices."""

from __future__ import annotations

import importlib
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

from .._choice import choice
from .._constraint import Constraint
from .._errors import ConstraintError, LimitError
from .._files import read_text, unify_line_ends
from .._gbnf import gbnf
from .._lark import lark
from .._outlines import is_term
from .._regex.regex import regex
from .._schema.read.loading import split_pointer
from .._schema.read.references import is_yaml
from .._spec import as_constraint, json_schema
from . import console, values
from .choices_file import options_in, options_in_json
from .exits import UsageError

_KINDS = "a .json or .yaml schema, a .gbnf or .lark grammar, a .txt of choices, module:Class, --regex or --choice"
_SCHEMA_OPTIONS = ("whitespace", "extra_keys", "max_digits", "ignore", "key_order")
_OBJECT = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<name>\w+(?:\.\w+)*)")
_YAML_LIST = re.compile(r"(?:\s|---|[#%].*\n)*(?:-\s|\[)")
_ROOT_RULE = re.compile(r"^\s*root\s*::=", re.MULTILINE)
_START_RULE = re.compile(r"^[?!]*start\s*:", re.MULTILINE)


def add_arguments(parser: ArgumentParser, *, files_follow: bool = False) -> None:
    """With `files_follow`, --choice takes one option at a time, so that it leaves the file names alone."""
    group = parser.add_argument_group("constraint")
    group.add_argument("constraint", nargs="?", metavar="CONSTRAINT", help=_KINDS)
    group.add_argument("--regex", type=values.text, metavar="PATTERN", help="a pattern for the whole text")
    several: dict[str, Any] = {"action": "append"} if files_follow else {"action": "extend", "nargs": "+"}
    group.add_argument("--choice", type=values.text, metavar="TEXT", help="a literal option; repeatable", **several)
    group.add_argument("--leading-space", action="store_true", help="put a space before each choice")
    group = parser.add_argument_group("JSON Schema")
    group.add_argument("--whitespace", choices=("flexible", "compact", "spaced"), help="default: flexible")
    group.add_argument("--extra-keys", action="store_true", default=None, help="allow keys that are not declared")
    group.add_argument("--key-order", choices=("declared", "any"), help="of an object's keys; default: declared")
    group.add_argument("--max-digits", type=values.count, metavar="N", help="longest run of digits; default: 20")
    group.add_argument(
        "--ignore", action="extend", type=_names, metavar="KEYWORD", help="leave a keyword unenforced; repeatable"
    )


def is_inline(arguments: Namespace) -> bool:
    return arguments.regex is not None or arguments.choice is not None


def load(arguments: Namespace) -> Constraint[Any]:
    constraint = load_if_given(arguments)
    if constraint is None:
        raise UsageError(f"a constraint is needed: {_KINDS}.")
    return constraint


def load_if_given(arguments: Namespace) -> Constraint[Any] | None:
    sources = {arguments.constraint: arguments.constraint, "--regex": arguments.regex, "--choice": arguments.choice}
    given = [name for name, value in sources.items() if value is not None]
    if len(given) > 1:
        raise UsageError(f"give one constraint, not {' and '.join(given)}.")
    if arguments.choice is not None:
        return _choices(arguments.choice, arguments)
    if arguments.constraint is not None:
        return _from_source(arguments.constraint, arguments)
    _refuse_other_options(arguments)
    if arguments.regex is None:
        return None
    with _errors_in("--regex"):
        return regex(arguments.regex)


def _from_source(source: str, arguments: Namespace) -> Constraint[Any]:
    if not os.path.exists(source) and (reference := _OBJECT.fullmatch(source)):
        spec = _imported(reference["module"], reference["name"])
        if is_term(spec) and not is_term(spec, "JsonSchema"):
            spec = as_constraint(spec)
        if not isinstance(spec, Constraint):
            return _schema(spec, source, arguments)
        _refuse_other_options(arguments)
        return spec
    place, suffix = console.name_of(source), Path(source).suffix.lower()
    if split_pointer(Path(source))[0] != Path(source):
        return _schema(Path(source), place, arguments)
    if suffix == ".json" or is_yaml(Path(source)):
        return _from_data_file(Path(source), arguments)
    text = unify_line_ends(console.read(source))
    if suffix == ".txt":
        with _errors_in(place):
            return _choices(options_in(text, place), arguments)
    if suffix == ".lark" or (suffix != ".gbnf" and _START_RULE.search(text)):
        _refuse_other_options(arguments)
        with _errors_in(place):
            return lark(Path(source) if os.path.isfile(source) else text)
    if suffix == ".gbnf" or _ROOT_RULE.search(text):
        _refuse_other_options(arguments)
        with _errors_in(place):
            return gbnf(text)
    if text.lstrip().startswith("{"):
        # A pipe can be read only once, and has no neighbours that a reference could name.
        return _schema(Path(source) if os.path.isfile(source) else text, place, arguments)
    if text.lstrip().startswith("["):
        with _errors_in(place):
            return _choices(options_in_json(text, place), arguments)
    hint = f" For a class in it, write {source}:Class." if suffix == ".py" else ""
    raise UsageError(f"{place}: cannot tell what kind of constraint this is. Give {_KINDS}.{hint}")


def _from_data_file(file: Path, arguments: Namespace) -> Constraint[Any]:
    """A schema, or a list of choices."""
    text, place, options = read_text(file), str(file), None
    if not is_yaml(file):
        options = options_in_json(text, place) if text.lstrip().startswith("[") else None
    elif _YAML_LIST.match(text):
        from .._schema.read.yaml_files import parse_yaml_texts  # Few commands need a YAML parser.

        options = parse_yaml_texts(text, place)
    if options is None:
        return _schema(file, place, arguments)
    with _errors_in(place):
        return _choices(options, arguments)


def _schema(spec: Any, place: str, arguments: Namespace) -> Constraint[Any]:
    _refuse_other_options(arguments, _SCHEMA_OPTIONS)
    options = {name: value for name in _SCHEMA_OPTIONS if (value := getattr(arguments, name)) is not None}
    with _errors_in(str(split_pointer(spec)[0]) if isinstance(spec, Path) else place):
        return json_schema(spec, **options)


def _choices(options: list[str], arguments: Namespace) -> Constraint[Any]:
    _refuse_other_options(arguments, ("leading_space",))
    return choice(options, leading_space=arguments.leading_space)


def _refuse_other_options(arguments: Namespace, applicable: tuple[str, ...] = ()) -> None:
    for name in (*_SCHEMA_OPTIONS, "leading_space"):
        if getattr(arguments, name) and name not in applicable:
            kind = "a JSON Schema or a Python type" if name in _SCHEMA_OPTIONS else "choices"
            raise UsageError(f"--{name.replace('_', '-')} applies only to {kind}.")


def _imported(module_name: str, name: str) -> Any:
    """Looks in the working directory first, as `python -m` does, or beside the file if one is named."""
    directory = Path.cwd()
    if module_name.endswith(".py"):
        path = Path(module_name)
        if not path.is_file():
            raise UsageError(f"{path}: there is no such file.")
        directory, module_name = path.resolve().parent, path.stem
    sys.path.insert(0, str(directory))
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {module_name}: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise UsageError(f"{getattr(module, '__file__', module_name)} defines no {name}.") from None


def _names(argument: str) -> list[str]:
    return [name.strip() for name in argument.split(",") if name.strip()]


@contextmanager
def _errors_in(place: str) -> Iterator[None]:
    """Adds the place to an error that does not name it yet."""
    try:
        yield
    except (ConstraintError, LimitError) as error:
        if str(error).startswith(place):
            raise
        raise type(error)(f"{place}: {error}") from error
