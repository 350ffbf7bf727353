"""What shapes a batch's answers, as plain data, and whether a change in it touches a given answer."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias

from ..._constraint import Constraint
from .prompts import Row

Recipe: TypeAlias = dict[str, Any]
"""`command`, `constraint`, `model`, `row_images` and `options`, the values of the other flags."""

_SAMPLED_BLOCKS, _BLOCK = 64, 1 << 14
_NAMES = {"descriptions": "the description of the constraint"}
_NEUTRAL = {"top_p": 1, "repeat_penalty": 1} | dict.fromkeys(
    ("temperature", "top_k", "min_p", "presence_penalty", "frequency_penalty"), 0
)


def constraint_digests(constraint: Constraint[Any] | None) -> list[str]:
    """The grammar's digest outlasts an edited description, and the source's outlasts an upgrade of the compiler."""
    if constraint is None:
        return ["none"]
    grammar = sha256(constraint._program.data).hexdigest()
    source = json.dumps(constraint.__reduce__()[1], default=lambda _: grammar)
    return [grammar, sha256(source.encode()).hexdigest()]


def text_digest(value: Any) -> str:
    return sha256(json.dumps(value).encode()).hexdigest()


def content_digest(name: str) -> str:
    """Stands for a file or a folder wherever it is moved, and samples large files. Any other name stands for itself."""
    path, digest = Path(name).expanduser(), sha256()
    files: Iterable[Path] = [path]
    if path.is_dir():
        files = sorted(file for file in path.iterdir() if file.suffix in (".safetensors", ".bin", ".json", ".jinja"))
    try:
        for file in files:
            size = file.stat().st_size
            with file.open("rb") as stream:
                for offset in range(0, size, max(size // _SAMPLED_BLOCKS, _BLOCK)):
                    stream.seek(offset)
                    digest.update(stream.read(_BLOCK))
    except (OSError, ValueError):
        return name
    return digest.hexdigest()


def changes(old: Recipe, new: Recipe, row: Row, answer: dict[str, Any]) -> list[str]:
    """The names of the changes that could have made `answer` another. A model that is None is not known."""
    before, after = _in_effect(old, row), _in_effect(new, row)
    idle = set() if "temperature" in before | after else {"top_k", "top_p", "min_p", "seed"}
    if not isinstance(row.prompt, str):
        idle |= {"chat", "system"} if row.prompt[0]["role"] == "system" else {"chat"}
    if answer["finish_reason"] == "stop" and "thinking" not in before:
        idle.add("context")
        most_tokens = min(before.get("max_tokens", math.inf), len(answer["text"].encode(errors="replace")) + 1)
        if most_tokens <= after.get("max_tokens", math.inf):
            idle.add("max_tokens")
    names = sorted({*before, *after} - idle)
    found = [_NAMES.get(name, f"--{name.replace('_', '-')}") for name in names if before.get(name) != after.get(name)]
    if old["command"] != new["command"]:
        found.append("the command")
    if set(old["constraint"]).isdisjoint(new["constraint"]):
        found.append("the constraint")
    if old["model"] and new["model"] and old["model"] != new["model"]:
        found.append("the model")
    if any(old["row_images"].get(name) not in (None, new["row_images"][name]) for name in row.images):
        found.append("the row's image")
    return found


def _in_effect(recipe: Recipe, row: Row) -> dict[str, Any]:
    neutral = _NEUTRAL | {"chat": bool(row.images or recipe["options"].get("image"))}
    return {name: value for name, value in recipe["options"].items() if value not in (None, neutral.get(name))}
