"""A second llama.cpp context on a loaded model, whose one cache holds several sequences."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import BackendError
from .._generation.model import Logits
from .cache import logits_at
from .host import llama_cpp, require

_NO_ROOM = 1


class CacheFull(Exception):
    """A batch found too few free cells, and changed nothing."""


class Feed(NamedTuple):
    slot: int
    position: int
    tokens: list[int]
    outputs: int
    """For how many of the last tokens the logits are wanted."""
    unread: frozenset[int]
    """The positions among those whose rows are left unwritten."""

    def output_indices(self, end: int) -> list[int | None]:
        """In a batch where the tokens stop at `end`."""
        shift = self.position + len(self.tokens) - end
        return [None if index + shift in self.unread else index for index in range(end - self.outputs, end)]


class Context:
    """Raises MemoryError if it cannot be allocated. It is freed with the model, at the latest."""

    def __init__(self, llm: Any, cells: int, slots: int) -> None:
        require(llm, "_model")
        params = type(llm.context_params).from_buffer_copy(llm.context_params)
        params.n_ctx, params.n_seq_max, params.kv_unified, params.embeddings = cells, slots, True, False
        params.n_batch = max(params.n_batch, slots)
        # Flash attention lays the cache out in another way.
        self.can_take_over = not _gains_from_flash_attention(llm)
        if not self.can_take_over:
            params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_AUTO
        try:
            self._owner: Any = llama_cpp._internals.LlamaContext(model=llm._model, params=params, verbose=llm.verbose)
        except ValueError as error:
            raise MemoryError(f"llama.cpp could not allocate a cache of {cells} tokens") from error
        self.pointer = self._owner.ctx
        self.memory = llama_cpp.llama_get_memory(self.pointer)
        self.cells = cells
        self.batch_size: int = llama_cpp.llama_n_batch(self.pointer)
        self._width: int = llm.n_vocab()
        self._slot_ids = np.arange(slots, dtype=np.int32)
        if llm._lora_adapter is not None:
            adapters = (llama_cpp.llama_adapter_lora_p_ctypes * 1)(llm._lora_adapter)
            if llama_cpp.llama_set_adapters_lora(self.pointer, adapters, 1, (ctypes.c_float * 1)(llm.lora_scale)):
                raise BackendError("llama.cpp could not apply the LoRA adapter to a second context. Pass parallel=1.")

    def close(self) -> None:
        self._owner.close()

    def decode(self, feeds: Sequence[Feed]) -> list[Logits]:
        """The rows that each of `feeds` asks for. Together they have at most `batch_size` tokens."""
        lengths = [len(feed.tokens) for feed in feeds]
        ends = np.cumsum(lengths).tolist()
        slots = np.repeat([feed.slot for feed in feeds], lengths)
        arrays: dict[str, Any] = {
            "token": np.array([token for feed in feeds for token in feed.tokens], np.int32),
            "pos": np.array([feed.position + at for feed in feeds for at in range(len(feed.tokens))], np.int32),
            "n_seq_id": np.ones(len(slots), np.int32),
            "seq_id": (self._slot_ids.ctypes.data + self._slot_ids.itemsize * slots.astype(np.uintp)).astype(np.uintp),
            "logits": np.zeros(len(slots), np.int8),
        }
        outputs = [feed.output_indices(end) for feed, end in zip(feeds, ends, strict=True)]
        arrays["logits"][[index for indices in outputs for index in indices if index is not None]] = 1
        batch = llama_cpp.llama_batch(len(slots))
        for name, array in arrays.items():
            setattr(batch, name, ctypes.cast(array.ctypes.data, type(getattr(batch, name))))
        if (status := llama_cpp.llama_decode(self.pointer, batch)) == _NO_ROOM:
            raise CacheFull
        if status:
            raise BackendError(f"llama.cpp could not run the model: llama_decode returned {status}.")
        return [logits_at(self.pointer, indices, self._width) for indices in outputs]

    def take_over(self, source: Any, slot: int) -> bool:
        """Copies the one sequence of the context `source` into an empty slot."""
        state = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size(source, 0))()
        return bool(
            llama_cpp.llama_state_seq_get_data(source, state, len(state), 0)
            and llama_cpp.llama_state_seq_set_data(self.pointer, state, len(state), slot)
        )


def _gains_from_flash_attention(llm: Any) -> bool:
    """On a CPU it skips the other sequences' cells. It rounds to F16, so a float32 model is left exact."""
    is_off = llm.context_params.flash_attn_type == llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    is_on_cpu = not (llm.model_params.n_gpu_layers and llama_cpp.llama_supports_gpu_offload())
    return bool(is_off and is_on_cpu and int(llm.metadata.get("general.file_type", 0)) != llama_cpp.LLAMA_FTYPE_ALL_F32)
