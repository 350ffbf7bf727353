"""Turns the `spec` argument of the hosts into a constraint, without compiling a repeated one again."""

from __future__ import annotations

import os
import pickle
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from .._constraint import Constraint
from .._files import read_bytes
from .constraint import SchemaConstraint, depends_on_clock, json_schema

_CACHE_SIZE = 64
_cache: OrderedDict[Hashable, Constraint[Any]] = OrderedDict()
_lock = threading.Lock()


def as_constraint(spec: object) -> Constraint[Any]:
    """`spec` is a Constraint, or whatever `json_schema` takes."""
    if isinstance(spec, Constraint):
        return spec
    key = _content(spec)
    with _lock:
        if key in _cache:
            _cache.move_to_end(key)
            return _cache[key]
    constraint = json_schema(spec)
    reads_other_files = isinstance(constraint, SchemaConstraint) and constraint._neighbours
    if key is not None and not reads_other_files and not depends_on_clock(constraint):
        with _lock:
            _cache[key] = constraint
            if len(_cache) > _CACHE_SIZE:
                _cache.popitem(last=False)
    return constraint


def _content(spec: object) -> Hashable:
    """A key that changes whenever the spec does, or None."""
    if isinstance(spec, os.PathLike):
        return os.path.abspath(spec), read_bytes(spec)
    try:
        if isinstance(spec, dict):
            return dict, pickle.dumps(spec)
        hash(spec)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError):
        return None
    # Unions and literals are equal whatever their order, and 1 equals True, but their schemas differ.
    return type(spec), spec, "" if isinstance(spec, str | bytes) else repr(spec)
