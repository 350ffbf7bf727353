"""Makes the calls on one model take turns. A stream holds its turn only while it works out its next item."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Generator, Iterator
from typing import TypeVar

T = TypeVar("T")

# By id, since an MLX model cannot be hashed.
_locks: dict[int, threading.RLock] = {}


def turn(model: object) -> threading.RLock:
    """Waits until no other thread uses `model`, which is the host's own object. A thread may nest its turns."""
    if id(model) not in _locks:
        weakref.finalize(model, _locks.pop, id(model), None)
    return _locks.setdefault(id(model), threading.RLock())


def in_turns(model: object, items: Iterator[T]) -> Generator[T, None, None]:
    """`items`, each worked out in a turn of its own. A generator that is left early is closed with no turn.

    The garbage collector may close it on any thread, where waiting could deadlock.
    """
    try:
        while True:
            with turn(model):
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item
    finally:
        if isinstance(items, Generator):
            items.close()
