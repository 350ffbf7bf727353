"""A chat template, rendered as llama-cpp-python and transformers render it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias

if TYPE_CHECKING:
    import jinja2

Message: TypeAlias = dict[str, Any]

# transformers marks the assistant's text with this block, for training. It renders as its body.
_GENERATION_BLOCK = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


class Template(NamedTuple):
    source: str
    bos_token: str = ""
    eos_token: str = ""

    def render(self, messages: Sequence[Message], variables: Mapping[str, Any]) -> str | None:
        """None if the template refuses these messages, or is not valid Jinja."""
        given = {"bos_token": self.bos_token, "eos_token": self.eos_token, "add_generation_prompt": True, "tools": None}
        try:
            return _compiled(self.source).render(given | dict(variables), messages=messages)
        except Exception:  # A template is a program, and may fail in any way.
            return None


@lru_cache(16)
def _compiled(source: str) -> jinja2.Template:
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals.update(raise_exception=_refuse, strftime_now=lambda form: datetime.now().strftime(form))
    plain = _GENERATION_BLOCK.sub(lambda found: found[1] + ("endif" if found[2] else "if true") + found[3], source)
    return environment.from_string(plain)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _refuse(reason: str) -> NoReturn:
    raise ValueError(reason)
