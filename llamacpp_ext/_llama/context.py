"""Runs a model on tokens, reusing what its KV cache already holds.

`llm.input_ids[: llm.n_tokens]` always describes the cache, as llama-cpp-python expects, so its own calls and ours can
follow or interrupt each other.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from .._errors import BackendError
from .host import check_can_run, check_open, llama_cpp, require


class Context:
    def __init__(self, llm: Any) -> None:
        check_can_run(llm)
        require(llm, "_ctx", "_batch")
        self.llm = llm
        self.size: int = llm.n_ctx()

    def holds(self, tokens: npt.NDArray[np.intc]) -> bool:
        """Whether the cache begins with `tokens`."""
        return self._shared_length(tokens) == len(tokens)

    def evaluate(self, tokens: npt.NDArray[np.intc]) -> None:
        """Make the cache hold exactly `tokens`, and `last_logits` those that follow them."""
        llm = self.llm
        check_open(llm)
        shared = self._shared_length(tokens)
        if shared == len(tokens) == llm.n_tokens and not getattr(llm, "_requires_eval", True):
            return
        self.truncate(min(shared, len(tokens) - 1))
        try:
            llm.eval(tokens[llm.n_tokens :].tolist())
        except RuntimeError as error:
            raise BackendError(f"llama.cpp could not run the model: {error}.") from error
        self._logits_at(-1)

    def last_logits(self) -> npt.NDArray[np.float32]:
        """A view of llama.cpp's own buffer, which its samplers read."""
        return self._logits_at(-1)

    def logits(self, tokens: Sequence[int], count: int) -> npt.NDArray[np.float32]:
        """The logits after each of the last `count` of `tokens`. Llama.eval gives either one row or all of them.

        This bypasses `llm.scores`, so the caller truncates these tokens away when it is done.
        """
        llm = self.llm
        wanted_from = len(tokens) - count
        self.truncate(min(self._shared_length(np.array(tokens, np.intc)), wanted_from))
        rows = []
        for start in range(llm.n_tokens, len(tokens), llm.n_batch):
            batch = tokens[start : start + llm.n_batch]
            wanted = range(max(wanted_from - start, 0), len(batch))
            llm._batch.set_batch(batch=batch, n_past=start, logits_all=False)
            for position in wanted:
                llm._batch.batch.logits[position] = True
            if status := llama_cpp.llama_decode(llm.ctx, llm._batch.batch):
                raise BackendError(f"llama.cpp could not run the model: llama_decode returned {status}.")
            llm.input_ids[start : start + len(batch)] = batch
            llm.n_tokens += len(batch)
            rows += [self._logits_at(position).copy() for position in wanted]
        return np.stack(rows)

    def truncate(self, length: int) -> None:
        """Keep at most `length` tokens. A recurrent model cannot go back, so it starts again."""
        llm = self.llm
        llm._requires_eval = True
        llm.n_tokens = min(llm.n_tokens, length)
        if not llm._ctx.kv_cache_seq_rm(-1, llm.n_tokens, -1):
            llm.reset()
            llm._ctx.kv_cache_clear()

    def _shared_length(self, tokens: npt.NDArray[np.intc]) -> int:
        length: int = min(len(tokens), self.llm.n_tokens)
        differences = np.flatnonzero(self.llm.input_ids[:length] != tokens[:length])
        return int(differences[0]) if len(differences) else length

    def _logits_at(self, position: int) -> npt.NDArray[np.float32]:
        pointer = llama_cpp.llama_get_logits_ith(self.llm.ctx, position)
        if not pointer:
            raise BackendError("The model gives no logits. Is it an embedding model?")
        return np.ctypeslib.as_array(pointer, (self.llm.n_vocab(),))
