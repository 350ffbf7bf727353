"""The limit on work depends on the schema alone."""

import random
import time

import pytest

import llamacpp_ext as lx
from llamacpp_ext import _work
from llamacpp_ext._schema import faults
from tests.support.schemas import record

KINDS = {
    "bounds": lambda n: {"type": "number", "exclusiveMinimum": n / 7, "maximum": n + 0.5},
    "multiples": lambda n: {"multipleOf": n + 3},
    "listed numbers": lambda n: {"enum": [*range(n, n + 30)], "minimum": 0.5},
    "patterns": lambda n: {"pattern": f"^a{n}"},
    "classes": lambda n: {"not": {"pattern": rf"(?i)^[\w{n}]\p{{Greek}}\b"}},
    "backreferences": lambda n: {"pattern": rf"^([a-z]){n}\1$"},
    "conjunctions": lambda n: {"format": "date", "allOf": [{"pattern": str(n)}, {"pattern": str(n + 1)}]},
}


def many(kind, numbers):
    return record(**{f"k{n}": kind(n) for n in numbers})


@pytest.fixture
def steps_of(monkeypatch):
    meters, enter = [], faults.Effort.__enter__
    monkeypatch.setattr(faults.Effort, "__enter__", lambda self: meters.append(self) or enter(self))

    def steps(schema):
        lx.json_schema(schema)
        return meters[-1].steps

    return steps


@pytest.mark.parametrize("kind", KINDS)
def test_the_limit_strikes_at_the_same_step_whatever_is_cached(kind, steps_of, monkeypatch):
    schema = many(KINDS[kind], range(4))
    _work._cache.clear()
    steps = steps_of(schema)
    assert steps > steps_of(many(KINDS[kind], range(2)))
    for earlier in (range(0), range(2, 6), range(4)):
        _work._cache.clear()
        lx.json_schema(many(KINDS[kind], earlier))
        with monkeypatch.context() as patch:
            patch.setattr(faults, "MAX_STEPS", steps - 1)
            with pytest.raises(lx.LimitError, match="steps to compile"):
                lx.json_schema(schema)
        assert steps_of(schema) == steps


def test_a_refusal_leaves_nothing_wrong_in_the_cache(monkeypatch):
    schema = {"type": "string", "pattern": "^[ab]*a[ab]{9}$", "maxLength": 12}
    _work._cache.clear()
    with monkeypatch.context() as patch, pytest.raises(lx.LimitError, match="steps to compile"):
        patch.setattr(faults, "MAX_STEPS", 100)
        lx.json_schema(schema)
    assert lx.json_schema(schema).matches('"abbbbbbbbb"')


def test_no_clock_is_read(monkeypatch):
    with monkeypatch.context() as patch:
        for clock in ("time", "monotonic", "perf_counter", "process_time", "thread_time"):
            patch.delattr(time, clock)
        constraint = lx.json_schema(many(KINDS["patterns"], range(100)))
    assert constraint.matches('{"k7": "a7"}')


def test_thousands_of_distinct_float_bounds_compile(steps_of):
    prices = lx.json_schema(many(lambda n: {"type": "number", "minimum": n + 0.25, "maximum": n + 0.5}, range(2400)))
    assert prices.matches('{"k2399": 2399.3}') and not prices.matches('{"k2399": 2399.51}')
    rng = random.Random(0)
    longest = many(lambda n: {"exclusiveMinimum": -rng.random(), "exclusiveMaximum": 9 * rng.random()}, range(100))
    assert 24 * steps_of(longest) < faults.MAX_STEPS
