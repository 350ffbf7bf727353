"""Loads a model on one of the local backends. Each is imported only when it is chosen."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from .._constraint import Constraint
from .._engine.vocabulary import Vocabulary
from .._errors import BackendError, Error
from .._generation.result import Result
from . import console, values
from .exits import UsageError

DEFAULT_CONTEXT = 4096
_BACKENDS_OF_OPTION = {
    "mmproj": ("llamacpp",),
    "context": ("llamacpp",),
    "gpu_layers": ("llamacpp",),
    "threads": ("llamacpp", "transformers"),
    "device": ("transformers",),
    "trust_remote_code": ("transformers", "mlx"),
}
LOCAL_OPTIONS = ("backend", *_BACKENDS_OF_OPTION)


def add_arguments(parser: ArgumentParser, *, runs: bool) -> None:
    """A command that only reads the vocabulary has no options for running the model."""
    group = parser.add_argument_group("model")
    group.add_argument(
        "-m", "--model", help="a GGUF path or owner/repository/file.gguf; on other backends a folder or hub repository"
    )
    group.add_argument("--backend", choices=list(_LOADERS), help="default: llamacpp")
    group.add_argument("--trust-remote-code", action="store_true", default=None, help="run the model's own Python")
    if not runs:
        parser.set_defaults(image=[], quiet=False, **dict.fromkeys(_BACKENDS_OF_OPTION))
        return
    group.add_argument("--mmproj", metavar="GGUF", help="llamacpp: the projector that reads images")
    group.add_argument("--context", type=values.count, metavar="N", help=f"llamacpp: default {DEFAULT_CONTEXT} tokens")
    group.add_argument("--gpu-layers", type=values.number(int, -1), metavar="N", help="llamacpp: default -1, for all")
    group.add_argument("--threads", type=values.count, metavar="N", help="llamacpp and transformers: CPU threads")
    group.add_argument("--device", help="transformers: such as cuda; default: cpu")


@dataclass(frozen=True)
class LocalModel:
    """A host's functions, bound to one model, so that it is called as a `Server` is."""

    _functions: Any
    _model: tuple[Any, ...]
    _name: str

    def generate(self, prompt: Any, spec: Any, **options: Any) -> Any:
        with _host_failures(self._name):
            return self._functions.generate(*self._model, prompt, spec, **options)

    def extract(self, text: Any, spec: Any, **options: Any) -> Any:
        with _host_failures(self._name):
            return self._functions.extract(*self._model, text, spec, **options)

    def stream(self, prompt: Any, spec: Any, **options: Any) -> Iterator[Result[Any]]:
        with _host_failures(self._name):
            yield from self._functions.stream(*self._model, prompt, spec, **options)

    def bound(self, name: str) -> Callable[..., Any]:
        """One of the functions, with its errors as they are."""
        return partial(getattr(self._functions, name), *self._model)

    def vocabulary(self) -> Vocabulary:
        with _host_failures(self._name):
            vocabulary: Vocabulary = self._functions.vocabulary(*self._model)
        return vocabulary


def load(arguments: Namespace, constraint: Constraint[Any] | None = None) -> LocalModel:
    """Raises at once, not in every row of a batch, if the model cannot write `constraint` within --max-tokens."""
    loader = _LOADERS[_backend(arguments)]
    with _host_failures(f"cannot load {arguments.model}"), redirect_stdout(sys.stderr):
        model = loader(arguments)
    if constraint is not None:
        constraint.compile(model.vocabulary()).matcher(max_tokens=arguments.max_tokens)
    return model


def read_vocabulary(arguments: Namespace) -> Vocabulary:
    """A local GGUF file needs no extra, and its weights are not read."""
    if _backend(arguments) != "llamacpp":
        return load(arguments).vocabulary()
    if os.path.isfile(arguments.model):
        return Vocabulary.from_gguf(arguments.model)
    from .._llama.loading import find_model

    return Vocabulary.from_gguf(find_model(arguments.model))


def _backend(arguments: Namespace) -> str:
    backend: str = arguments.backend or "llamacpp"
    for name, backends in _BACKENDS_OF_OPTION.items():
        if getattr(arguments, name) is not None and backend not in backends:
            raise UsageError(f"--{name.replace('_', '-')} applies only to --backend {' and '.join(backends)}.")
    is_gguf = arguments.model.lower().endswith(".gguf")
    if backend == "llamacpp" and not is_gguf and not os.path.isfile(arguments.model):
        raise UsageError(
            f"--model {arguments.model} is not a GGUF file. Give its path or owner/repository/file.gguf, "
            "or choose --backend transformers or mlx."
        )
    if backend != "llamacpp" and is_gguf:
        raise UsageError(f"--backend {backend} takes a folder or a hub repository. A GGUF file runs on llamacpp.")
    is_path = arguments.model.startswith(".") or os.path.isabs(arguments.model)
    if backend != "llamacpp" and is_path and not os.path.isdir(arguments.model):
        raise UsageError(f"--model {arguments.model}: there is no such folder.")
    if arguments.image and backend == "llamacpp" and arguments.mmproj is None:
        raise UsageError("--image on llamacpp needs the model's projector. Name it with --mmproj.")
    if arguments.image and backend == "mlx":
        raise UsageError("--image needs --backend llamacpp or transformers, or --server.")
    return backend


def _load_llamacpp(arguments: Namespace) -> LocalModel:
    from .._llama import api
    from .._llama.loading import load_model

    llm = load_model(
        arguments.model,
        projector=arguments.mmproj,
        n_ctx=arguments.context or DEFAULT_CONTEXT,
        n_gpu_layers=-1 if arguments.gpu_layers is None else arguments.gpu_layers,
        n_threads=arguments.threads,
        n_threads_batch=arguments.threads,
    )
    return LocalModel(api, (llm,), arguments.model)


def _load_transformers(arguments: Namespace) -> LocalModel:
    bridge = import_module("llamacpp_ext.bridges.transformers")
    transformers = import_module("transformers")
    if arguments.quiet:
        transformers.logging.disable_progress_bar()
    if arguments.threads is not None:
        import_module("torch").set_num_threads(arguments.threads)
    options = {"trust_remote_code": bool(arguments.trust_remote_code)}
    config = transformers.AutoConfig.from_pretrained(arguments.model, **options)
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        model_class = transformers.AutoModelForImageTextToText
    else:
        model_class = (
            transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        )
    device = arguments.device or "cpu"
    # Most processors have no fast half-precision arithmetic.
    model = model_class.from_pretrained(arguments.model, dtype="float32" if device == "cpu" else "auto", **options)
    try:
        processor = transformers.AutoProcessor.from_pretrained(arguments.model, **options)  # A text model's tokenizer.
    except (ImportError, OSError, ValueError) as error:  # Many processors need torchvision, which text does not.
        if arguments.image:
            raise
        processor = transformers.AutoTokenizer.from_pretrained(arguments.model, **options)
        if not arguments.quiet:
            console.report(f"note: the model can read only text here. {' '.join(str(error).split())}")
    return LocalModel(bridge, (model.to(device), processor), arguments.model)


def _load_mlx(arguments: Namespace) -> LocalModel:
    bridge = import_module("llamacpp_ext.bridges.mlx")
    options = {"trust_remote_code": bool(arguments.trust_remote_code)}
    model, tokenizer = import_module("mlx_lm").load(arguments.model, tokenizer_config=options, **options)
    return LocalModel(bridge, (model, tokenizer), arguments.model)


_LOADERS = {"llamacpp": _load_llamacpp, "transformers": _load_transformers, "mlx": _load_mlx}


@contextmanager
def _host_failures(place: str) -> Iterator[None]:
    """Hosts raise errors of every type for a wrong name, a damaged file or too little memory."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise BackendError(f"{place}: {type(error).__name__}: {error}") from error
