"""`extract` on a llama-server."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any, Protocol

from .._constraint import Constraint
from .._generation.extraction import Extraction
from .._generation.extraction_prompt import Conversation
from .._generation.options import Settings
from .._generation.result import Result
from .connection import Connection
from .plain_text import with_breaks


class _Server(Protocol):
    _connection: Connection
    _model: str | None

    def generate(self, prompt: Any, spec: Any) -> Any: ...


def extract(server: _Server, extraction: Extraction, options: dict[str, Any]) -> Any:
    shared = {name: value for name, value in options.items() if name != "approximate"}
    settings = Settings.of(shared, "Server.extract")
    model = {} if server._model is None else {"model": server._model}
    as_text = lru_cache(maxsize=256)(partial(with_breaks, server._connection, model=model))

    def generate(messages: Conversation, constraint: Constraint[Any], settings: Settings) -> Result[Any]:
        plain = [message | {"content": as_text(message["content"])} for message in messages]
        result: Result[Any] = server.generate(plain, constraint, **options | {"confidence": settings.confidence})
        return result

    return extraction.run_without_going_back(generate, settings, settings.parallel)
