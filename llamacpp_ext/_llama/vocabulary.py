"""The vocabulary of a loaded model."""

from __future__ import annotations

import weakref
from functools import partial
from typing import Any

from .._engine.status import check
from .._engine.vocabulary import Vocabulary
from .._errors import BackendError
from .._locks import cache_lock
from .._native_core import ffi, lib
from .host import check_open, check_type, function_pointer, llama_cpp, require

_FUNCTIONS = ("vocab_n_tokens", "token_to_piece", "vocab_get_attr", "vocab_is_eog")
_vocabularies: weakref.WeakKeyDictionary[Any, Vocabulary] = weakref.WeakKeyDictionary()
_lock = cache_lock()


def vocabulary_of(llm: Any) -> Vocabulary:
    check_type(llm)
    require(llm, "_model")
    with _lock:
        if llm._model not in _vocabularies:
            _vocabularies[llm._model] = _read(llm)
        return _vocabularies[llm._model]


def _read(llm: Any) -> Vocabulary:
    check_open(llm)
    require(llama_cpp, "llama_model_get_vocab", *(f"llama_{name}" for name in _FUNCTIONS))
    vocab = llama_cpp.llama_model_get_vocab(llm.model)
    if llama_cpp.llama_vocab_type(vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
        raise BackendError(f"{llm.model_path} holds no vocabulary.")
    functions = ffi.new("lx_llama_functions *")
    for name in _FUNCTIONS:
        setattr(functions, name, function_pointer(getattr(llama_cpp, f"llama_{name}")))
    made = ffi.new("lx_vocabulary **")
    check(lib.lx_vocabulary_from_llama(ffi.cast("void *", vocab), functions, made), llm.model_path)
    vocabulary = Vocabulary._from_native(made[0])
    vocabulary._encode = partial(_encode, weakref.ref(llm._model))
    return vocabulary


def _encode(model_reference: weakref.ref[Any], text: bytes) -> list[int]:
    """Gives nothing once the model is gone, or for half a character, and the caller then tokenizes by itself."""
    model = model_reference()
    if model is None or model.model is None or text.decode(errors="ignore").encode() != text:
        return []
    # Llama.tokenize would clear a buffer the size of the model's whole context on each call.
    tokens = (llama_cpp.llama_token * (len(text) + 4))()
    count = llama_cpp.llama_tokenize(model.vocab, text, len(text), tokens, len(tokens), False, False)
    return list(tokens[: max(count, 0)])
