"""Constraints that share a vocabulary neither wait for each other nor lose their caches to each other."""

import os
import random
import signal
import threading
from contextlib import contextmanager

import pytest

import llamacpp_ext as lx
from llamacpp_ext._native_core import lib
from tests.support.masks import allowed, byte_vocabulary, random_text

LONG_TOKEN = 256


@pytest.fixture
def vocabulary():
    return byte_vocabulary(b"a" * 4096)


def hopeless(vocabulary):
    """Tables on which reading the long token runs into the limit on a step's work."""
    return lx.gbnf('root ::= (root | "a"){2500}').compile(vocabulary)


@contextmanager
def stepping(tables):
    """Another thread is inside one long step of `tables`. Gives a function that says whether it still is."""
    matcher, begun = tables.matcher(), threading.Event()

    def step():
        begun.set()
        with pytest.raises(lx.LimitError):
            matcher.advance(LONG_TOKEN)

    thread = threading.Thread(target=step)
    thread.start()
    begun.wait()
    thread.join(0.02)
    yield thread.is_alive
    thread.join()


def test_a_slow_step_holds_up_no_other_constraint_and_its_failure_empties_no_other_cache(vocabulary):
    known = lx.regex("[a-z]{2,}").compile(vocabulary)
    allowed(known.matcher(), vocabulary)
    assert lib.lx_tables_latest_work(known._native.pointer) > 0
    with stepping(hopeless(vocabulary)) as is_stepping:
        assert random_text(lx.regex("[0-9]{3}"), vocabulary, random.Random(0)).isdigit()
        assert is_stepping()
    allowed(known.matcher(), vocabulary)
    assert lib.lx_tables_latest_work(known._native.pointer) == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork()")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_child_of_a_fork_can_use_the_tables_that_another_thread_was_stepping(vocabulary):
    tables = hopeless(vocabulary)
    with stepping(tables) as is_stepping:
        child = os.fork()
        if not child:
            try:
                signal.alarm(60)
                tables.matcher().advance(ord("a"))
                os._exit(0 if random_text(lx.regex("[0-9]{3}"), vocabulary, random.Random(0)).isdigit() else 1)
            finally:
                os._exit(2)
        assert is_stepping()
    assert os.waitpid(child, 0)[1] == 0
