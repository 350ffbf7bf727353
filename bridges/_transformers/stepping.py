"""Turns `model.generate`, which pushes tokens, into an iterator, and keeps its state apart from other calls'."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, TypeVar

import torch

from llamacpp_ext._generation.turns import turn

from .batch import LayerState

T = TypeVar("T")


class PrivateState:
    """While it is entered, torch draws from this seed's own sequence, since transformers takes no generator of a
    caller's, and the model's layers hold what they held when it was last left."""

    def __init__(self, model: Any, seed: int | None) -> None:
        devices = () if seed is None else {torch.device("cpu"), model.device}
        self._states = {each: torch.Generator(each).manual_seed(int(seed or 0) % 2**64).get_state() for each in devices}
        self._model = model
        self._layers: LayerState | None = None

    def __enter__(self) -> None:
        self._swap()
        if self._layers:
            self._layers.restore()

    def __exit__(self, *_: object) -> None:
        self._swap()
        self._layers = LayerState(self._model)

    def _swap(self) -> None:
        for device, state in self._states.items():
            if device.type == "cpu":
                self._states[device] = torch.get_rng_state()
                torch.set_rng_state(state)
            else:
                module = torch.get_device_module(device)
                self._states[device] = module.get_rng_state(device)
                module.set_rng_state(state, device)


class _Abandoned(BaseException):
    """Unwinds the worker."""


def pulled(
    work: Callable[[Callable[[T], None]], object], model: object, state: PrivateState
) -> Generator[T, None, None]:
    """What `work` passes to its callback.

    It runs in a thread, but only while the reader waits for the next item. So a paused stream costs nothing, leaves the
    model free, and a closed one stops it for good. That thread takes the turns, so that a callback may use the model.
    """
    # The worker sends a list of one item, an exception, or None when it is done.
    from_worker: SimpleQueue[Any] = SimpleQueue()
    go_on: SimpleQueue[bool] = SimpleQueue()
    working = ExitStack()

    def resume() -> None:
        if not go_on.get():
            raise _Abandoned
        working.enter_context(turn(model))
        working.enter_context(state)

    def hand_over(item: T) -> None:
        working.close()
        from_worker.put([item])
        resume()

    def run() -> None:
        try:
            with working:
                resume()
                work(hand_over)
            from_worker.put(None)
        except _Abandoned:
            pass
        except BaseException as error:
            from_worker.put(error)

    worker = threading.Thread(target=run, name="llamacpp-ext stream", daemon=True)
    worker.start()
    try:
        while True:
            go_on.put(True)
            message = from_worker.get()
            if message is None:
                return
            if isinstance(message, BaseException):
                raise message
            yield message[0]
    finally:
        # A daemon thread cannot run once the interpreter is shutting down, so waiting for it would hang.
        if not sys.is_finalizing():
            go_on.put(False)
            worker.join()
