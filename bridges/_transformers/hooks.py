"""Learns two things about a call of `generate` that transformers never tells a logits processor.

One is that the call has begun. Token ids cannot tell a prompt that ends with an earlier output from a row that goes on,
so each call gets a processor of its own. The other is that the call has switched to continuous batching, which drops
every processor. Both come from wrapping a method on the model instance, and neither changes a call that has no
processor of this package. Where the first method is missing, rows are followed by their tokens alone.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch

from llamacpp_ext._errors import BackendError


class ReusableProcessor:
    def for_one_call(self, generation_config: Any) -> Any:
        raise NotImplementedError


def install_hooks(model: Any) -> None:
    # An adapter or a compiled model hands `generate` to a module inside it.
    for module in model.modules() if isinstance(model, torch.nn.Module) else ():
        for hook in (_OnProcessorsBuilt, _OnContinuousBatching):
            if hasattr(type(module), hook.name) and not isinstance(vars(module).get(hook.name), hook):
                setattr(module, hook.name, hook(module))


def paged_refusal() -> BackendError:
    return BackendError(
        'With cache_implementation="paged", transformers never calls a logits processor, so the output would not be '
        "constrained. Use another cache."
    )


class _Hook:
    name: str

    def __init__(self, model: Any) -> None:
        # A strong reference would be a cycle, and the model's memory would outlast `del model`.
        self._model = weakref.ref(model)
        self._replaced = vars(model).get(self.name)

    @property
    def _method(self) -> Callable[..., Any]:
        model = self._model()
        method: Callable[..., Any] = self._replaced or getattr(type(model), self.name).__get__(model)
        return method

    def __reduce__(self) -> tuple[Any, ...]:
        """A copied or pickled model gets the plain method, and so loads without this package."""
        return getattr, (self._model(), self.name)


class _OnProcessorsBuilt(_Hook):
    name = "_get_logits_processor"

    def __call__(self, generation_config: Any, *arguments: Any, **options: Any) -> Any:
        processors = self._method(generation_config, *arguments, **options)
        for index, processor in enumerate(processors):
            if isinstance(processor, ReusableProcessor):
                processors[index] = processor.for_one_call(generation_config)
        return processors


class _OnContinuousBatching(_Hook):
    name = "generate_batch"

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # `generate` does not pass its processors on, so they are found only among its own arguments.
        caller = sys._getframe(1)
        dropped = caller.f_locals.get("logits_processor") if caller.f_code.co_name == "generate" else None
        processors = options.get("logits_processor", dropped)
        if isinstance(processors, list) and any(isinstance(processor, ReusableProcessor) for processor in processors):
            raise paged_refusal()
        return self._method(*arguments, **options)
