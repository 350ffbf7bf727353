"""Threads, worker processes and long runs."""

import multiprocessing
import pickle
import random
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import llamacpp_ext as lx
from examples.character import Character, Weapon
from examples.mood import next_options
from llamacpp_ext._native_core import lib
from tests.support.data import ROOT
from tests.support.grammars import crossing_vocabulary
from tests.support.masks import allowed, byte_vocabulary, random_text
from tests.support.native import RECORD


@pytest.mark.parametrize("constraint", [lx.json_schema(RECORD, extra_keys=True), lx.dynamic(next_options)])
def test_eight_threads_get_the_masks_of_one_while_the_cache_is_emptied(constraint):
    def walk(tables, seed):
        rng, matcher, masks = random.Random(seed), tables.matcher(max_tokens=80), []
        while not matcher._has_ended:
            masks.append(allowed(matcher, tables._vocabulary).tolist())
            matcher.advance(rng.choice(masks[-1]))
        return masks

    alone, shared = (constraint.compile(crossing_vocabulary(random.Random(0))) for _ in range(2))
    lib.lx_vocabulary_set_cache_limit(shared._vocabulary._pointer, 20_000)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(walk, [shared] * 32, range(32))) == [walk(alone, seed) for seed in range(32)]


def test_constraints_pickle_to_worker_processes():
    constraints = [
        lx.json_schema(Character),
        lx.regex("[a-z]+@x"),
        lx.choice(Weapon, leading_space=True),
        lx.gbnf('root ::= root "a" | "b"'),
        lx.dynamic(next_options),
        lx.thinking(lx.any_of("none", lx.sequence("n=", lx.json_schema(int))), max_tokens=5),
    ]
    texts = [random_text(constraint, byte_vocabulary(), random.Random(0), 60) for constraint in constraints]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        values = [pool.submit(constraint.parse, text) for constraint, text in zip(constraints, texts, strict=True)]
        assert [value.result() for value in values] == [
            each.parse(text) for each, text in zip(constraints, texts, strict=True)
        ]


def test_errors_pickle_with_their_text():
    error = pickle.loads(pickle.dumps(lx.BudgetError("out of tokens", "so far")))
    assert (str(error), error.text) == ("out of tokens", "so far")


def test_the_cache_keeps_to_its_budget_over_many_schemas():
    vocabulary, limit, sizes = crossing_vocabulary(random.Random(0)), 1 << 20, []
    lib.lx_vocabulary_set_cache_limit(vocabulary._pointer, limit)
    for index in range(2000):
        random_text(lx.json_schema({"type": "string", "pattern": f"^a{index}b+$"}), vocabulary, random.Random(0), 2)
        sizes.append(lib.lx_vocabulary_cache_size(vocabulary._pointer))
    assert limit / 2 < max(sizes) < 1.2 * limit


def test_memory_stays_flat_over_changing_schemas():
    command = [sys.executable, "-m", "scripts.check_memory", "--generations", "12000", "--cache-megabytes", "4"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_threads_that_wrongly_share_one_matcher_cannot_crash_it():
    matcher = lx.regex("a*").compile(byte_vocabulary()).matcher()

    def meddle(thread):
        for _ in range(3000):
            matcher.advance(ord("a"))
            assert set(matcher.fork().text) == {"a"}
            if thread % 2:
                matcher.rollback(1)

    matcher.advance(ord("a"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(meddle, range(4)))
    assert matcher.text == "a" * 6001


def test_a_hopelessly_ambiguous_text_is_a_limit_error():
    with pytest.raises(lx.LimitError):
        lx.gbnf('root ::= (root | "a"){2500}').matches("a" * 50_000)
