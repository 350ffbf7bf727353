"""Lets threads and open streams share one model.

Each method that touches the context takes its turn. A stream takes one turn for each item, so other calls may run in
between. llama-cpp-python keeps a generation's sampler and tokens in the model, so the stream then puts its own back.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np

from ..._errors import BackendError
from ..._generation.turns import in_turns, turn
from ..cache import Cache
from ..host import check_open, llama_cpp
from ..prompts import start_counting_cells


def _in_turn(name: str, *, changes_cache: bool = False, needs_open: bool = True) -> Callable[..., Any]:
    @wraps(getattr(llama_cpp.Llama, name))
    def method(self: Shared, *positional: Any, **named: Any) -> Any:
        with turn(self):
            if needs_open:
                check_open(self)
            if changes_cache:
                self._cache_version = object()
            result = getattr(super(Shared, self), name)(*positional, **named)
        return in_turns(self, result) if isinstance(result, Iterator) else result

    return method


class Shared(llama_cpp.Llama):
    _cache_version: object = None
    """Tells apart two caches with the same tokens, as those of two images can have."""

    eval = _in_turn("eval", changes_cache=True)
    reset = _in_turn("reset", changes_cache=True)
    embed = _in_turn("embed", changes_cache=True)
    load_state = _in_turn("load_state", changes_cache=True)
    save_state = _in_turn("save_state")
    _chat_in_turn = _in_turn("create_chat_completion")
    set_seed = _in_turn("set_seed", needs_open=False)
    set_cache = _in_turn("set_cache", needs_open=False)
    close = _in_turn("close", needs_open=False)

    @wraps(llama_cpp.Llama.create_chat_completion)
    def create_chat_completion(self, *positional: Any, **named: Any) -> Any:
        with self._chat_turn():
            return self._chat_in_turn(*positional, **named)

    @contextmanager
    def _chat_turn(self) -> Iterator[None]:
        with turn(self):
            check_open(self)
            if hasattr(self.chat_handler, "load_image"):
                start_counting_cells(self)
            yield


class Bookmark:
    """Where a stream stands in the model."""

    def __init__(self, llm: Any, *, has_images: bool) -> None:
        self._has_images = has_images
        self._sampler = llm._sampler
        self._version = llm._cache_version
        self._tokens = llm.input_ids[: llm.n_tokens].copy()

    def restore(self, llm: Any) -> None:
        llm._sampler = self._sampler
        if llm._cache_version is self._version and np.array_equal(llm.input_ids[: llm.n_tokens], self._tokens):
            return
        if self._has_images:
            raise BackendError("Another call used the model while this stream was open, and its images are lost.")
        # Drafted tokens are verified against the logits of the last batch, so that batch must be a full one.
        last_batch = 1 if llm.draft_model is None else llm.n_batch
        tokens = self._tokens.tolist()
        if earlier := tokens[:-last_batch]:
            Cache(llm).logits(earlier, 1)
        else:
            llm.reset()
        llm.eval(tokens[-last_batch:])


def resumable(llm: Any, items: Generator[Any, Any, None], *, has_images: bool = False) -> Generator[Any, Any, None]:
    """`items`, each worked out in a turn that begins where the last one ended. Images are in the cache already."""

    def steps(bookmark: Bookmark | None) -> Generator[Any, Any, None]:
        sent = None
        while True:
            with turn(llm):
                check_open(llm)
                if bookmark is not None:
                    bookmark.restore(llm)
                try:
                    item = items.send(sent)
                except StopIteration:
                    return
                bookmark = Bookmark(llm, has_images=has_images)
            sent = yield item

    return steps(Bookmark(llm, has_images=True) if has_images else None)
