"""Imports llama-cpp-python, and checks that a model is one that the package can work with."""

from __future__ import annotations

import ctypes
from typing import Any

from .._errors import BackendError
from .._extras import needs_extra
from .._native_core import ffi

with needs_extra("llamacpp"):
    import llama_cpp as llama_cpp
    from llama_cpp.llama_grammar import LlamaGrammar as LlamaGrammar


def check_type(llm: object) -> None:
    if not isinstance(llm, llama_cpp.Llama):
        raise TypeError(
            f"Expected a llama_cpp.Llama, not {type(llm).__name__}. Load one with lx.Llama(path). "
            "For transformers and MLX models, use llamacpp_ext.bridges."
        )


def check_open(llm: Any) -> None:
    """llama.cpp would follow a null pointer."""
    check_type(llm)
    if llm.model is None or llm.ctx is None:
        raise BackendError("The model has been closed.")


def check_can_run(llm: Any) -> None:
    check_open(llm)
    if llm.model_params.vocab_only:
        raise BackendError("The model was loaded with vocab_only=True, so it has no weights to run.")
    if llama_cpp.llama_model_has_encoder(llm.model):
        raise BackendError("llama-cpp-python cannot generate with an encoder model. Use the transformers bridge.")


def require(owner: object, *names: str) -> None:
    """Check that private parts of llama-cpp-python are there, so that another version cannot run unconstrained."""
    for name in names:
        if getattr(owner, name, None) is None:
            raise unsupported_version(f"it has no {name}")


def unsupported_version(cause: str) -> BackendError:
    return BackendError(
        f"llama-cpp-python {llama_cpp.__version__} is not supported: {cause}, so the constraint could not be "
        'enforced. Install a version that is known to work: pip install "llama-cpp-python==0.3.38"'
    )


def function_pointer(function: Any) -> Any:
    """One of llama.cpp's functions, for the core to call without Python in between."""
    return ffi.cast("void *", ctypes.cast(function, ctypes.c_void_p).value or 0)
