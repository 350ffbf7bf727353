"""Locks that the child of a `fork()` finds free, though a thread that it does not inherit was holding them."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

T = TypeVar("T")

_locks: "weakref.WeakSet[threading.Lock]" = weakref.WeakSet()


def cache_lock() -> threading.Lock:
    """A lock for a cache that is sound after every statement, so that the child can go on with it."""
    lock = threading.Lock()
    _locks.add(lock)
    return lock


def unlocked_property(compute: Callable[[Any], T]) -> "functools.cached_property[T]":
    """A `cached_property` for slow work. Before Python 3.12, that has one lock for all instances of a class."""
    made = functools.cached_property(compute)
    vars(made)["lock"] = nullcontext()
    return made


def _release_all() -> None:
    for lock in _locks:
        if lock.locked():
            lock.release()


if hasattr(os, "register_at_fork"):  # Windows has no fork().
    os.register_at_fork(after_in_child=_release_all)
