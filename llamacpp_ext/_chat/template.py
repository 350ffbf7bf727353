"""A chat template, rendered as llama-cpp-python and transformers render it."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias

if TYPE_CHECKING:
    import jinja2

Message: TypeAlias = dict[str, Any]

# transformers marks the assistant's text with this block, for training. It renders as its body.
_GENERATION_BLOCK = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")
_GIVEN = {"messages", "tools", "bos_token", "eos_token", "add_generation_prompt"}


class Template(NamedTuple):
    source: str
    bos_token: str = ""
    eos_token: str = ""
    may_mutate: bool = False
    """Whether it may change lists, as llama-server lets it. The Python hosts do not."""

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str | None:
        """None if the template refuses these messages, or is not valid Jinja."""
        given: dict[str, Any] = {"bos_token": self.bos_token, "eos_token": self.eos_token}
        given |= {"add_generation_prompt": True, "tools": None}
        try:
            given |= {**variables, "messages": messages}
            return _compiled(self.source, self.may_mutate).render(copy.deepcopy(given) if self.may_mutate else given)
        except Exception:  # A template is a program, and may fail in any way.
            return None

    def own_variables(self) -> list[str]:
        """Those that it reads, and that no host gives it."""
        from jinja2 import TemplateError, meta

        environment = _environment(may_mutate=False)
        with suppress(TemplateError):
            return sorted(meta.find_undeclared_variables(environment.parse(_plain(self.source))) - _GIVEN)
        return []


@lru_cache(16)
def _compiled(source: str, may_mutate: bool) -> jinja2.Template:
    return _environment(may_mutate=may_mutate).from_string(_plain(source))


def _environment(*, may_mutate: bool) -> jinja2.Environment:
    from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedEnvironment

    kind = SandboxedEnvironment if may_mutate else ImmutableSandboxedEnvironment
    environment = kind(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form))
    return environment


def _plain(source: str) -> str:
    return _GENERATION_BLOCK.sub(lambda found: found[1] + ("endif" if found[2] else "if true") + found[3], source)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
