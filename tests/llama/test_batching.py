"""Lists of prompts and threads, against the same prompts decoded alone."""

import io
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import llama_cpp
import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation import outcomes
from llamacpp_ext._llama import context

PREFIX = "A beginning that all of the prompts have in common, longer than a window. "
FORM = lx.regex("[a-z]{3,12}, and then: [0-9]{2,9}")
SAMPLED = {"temperature": 1.0, "seed": 3}


def prompts(count, length=10, prefix=PREFIX):
    rng = random.Random(count)
    return [prefix + "".join(rng.choices("cdefgh ", k=rng.randint(length // 2, length))) for _ in range(count)]


def alone(llm, texts, spec=FORM, **options):
    return [lx.generate(llm, text, spec, fast_forward=False, **options) for text in texts]


@pytest.mark.parametrize("options", [{}, SAMPLED])
def test_a_list_gives_what_each_prompt_gives_alone(load_each, options):
    texts = prompts(11)
    assert lx.generate(load_each(), texts, FORM, parallel=4, **options) == alone(load_each(), texts, **options)


def test_a_list_shares_its_passes_and_reads_the_prefix_once(load_each, passes):
    texts = prompts(24)
    results = lx.generate(load_each(), texts, FORM)
    written = sum(len(result.tokens) for result in results)
    assert len(passes) < written / 5
    assert sum(passes) < 2 * len(PREFIX) + 24 * 10 + 1.2 * written


def test_a_finished_sequence_gives_up_its_place_at_once(load, passes):
    llm, ends_at_z = load(), lx.regex("[a-y]{40}|z")
    firsts = {lx.generate(llm, text, lx.regex("[a-z]")).text: text for text in prompts(200, prefix="")}
    bias = {ord("z"): 1.5}
    by_length = {len(lx.generate(llm, text, ends_at_z, logit_bias=bias).text): text for text in firsts.values()}
    passes.clear()
    lx.generate(llm, [by_length[40], *[by_length[1]] * 20], ends_at_z, logit_bias=bias, parallel=2, fast_forward=False)
    assert len(passes) <= 45


@pytest.mark.parametrize(("prompt", "output"), [(300, 20), (20, 400)])
def test_sequences_wait_when_the_cache_is_full_and_none_is_cut(load_each, prompt, output):
    texts, spec = prompts(5, prompt, prefix=""), lx.regex(f"[0-9]{{{output}}}")
    assert lx.generate(load_each(n_ctx=512), texts, spec, parallel=2) == alone(load_each(), texts, spec)


def test_the_pool_grows_with_its_sequences(load):
    llm, spec = load(n_ctx=4096), lx.regex("[0-9]{300}")
    for texts in (prompts(2), prompts(2, 1500, prefix=""), prompts(5)):
        assert lx.generate(llm, texts, spec, parallel=len(texts)) == alone(load(n_ctx=4096), texts, spec)


def test_without_memory_for_the_pool_a_list_runs_one_by_one(load, monkeypatch):
    llm, texts = load(), prompts(3)
    expected = alone(load(), texts)
    monkeypatch.setattr(llama_cpp.llama_cpp, "llama_init_from_model", lambda *_: None)
    with pytest.warns(RuntimeWarning, match="one sequence at a time"):
        assert lx.generate(llm, texts, FORM) == expected
    assert lx.generate(llm, texts, FORM) == expected


def test_one_at_a_time_needs_no_second_context(load, monkeypatch):
    monkeypatch.delattr(context.Context, "__init__")
    assert lx.generate(load(), prompts(3), FORM, parallel=1) == alone(load(), prompts(3))


def test_the_models_own_methods_work_between_lists(load_each):
    llm = load_each()
    expected = load_each()(PREFIX, temperature=0)["choices"]
    for _ in range(2):
        assert lx.generate(llm, prompts(3), FORM) == alone(load_each(), prompts(3))
        assert llm(PREFIX, temperature=0)["choices"] == expected


def test_a_failure_leaves_the_other_results(load):
    texts = prompts(5)
    expected = alone(load(), texts)
    with pytest.raises(lx.BudgetError, match=r"(?s)Shorten the prompt.*prompt 2\. 1 of 6 failed") as raised:
        lx.generate(load(), [*texts[:2], "x" * 600, *texts[2:]], FORM)
    assert raised.value.results == [*expected[:2], raised.value, *expected[2:]]


def test_a_failing_pass_fails_only_the_sequence_that_causes_it(load, monkeypatch):
    def failing(pointer, batch):
        return -3 if ord("!") in batch.token[: batch.n_tokens] else decode(pointer, batch)

    texts, decode = prompts(3), llama_cpp.llama_decode
    expected = alone(load(), texts)
    monkeypatch.setattr(llama_cpp, "llama_decode", failing)
    with pytest.raises(lx.BackendError, match="returned -3") as raised:
        lx.generate(load(), ["Boom!", *texts], FORM)
    assert raised.value.results[1:] == expected


def test_ctrl_c_keeps_what_is_finished_and_leaves_the_model_usable(load_each, passes, monkeypatch):
    def interrupted(pointer, batch):
        status = decode(pointer, batch)
        if len(passes) == 60:
            raise KeyboardInterrupt
        return status

    llm, texts, decode = load_each(), prompts(12), llama_cpp.llama_decode
    monkeypatch.setattr(llama_cpp, "llama_decode", interrupted)
    with pytest.raises(KeyboardInterrupt) as raised:
        lx.generate(llm, texts, FORM, parallel=3, fast_forward=False)
    expected = alone(load_each(), texts)
    assert raised.value.results[:2] == expected[:2] and raised.value.results[-1] is None
    assert lx.generate(llm, texts, FORM) == expected


def test_threads_share_passes_each_with_its_own_constraint_and_seed(load, passes):
    def answer(number, llm):
        spec = lx.regex(f"{number}[a-z]{{{60 + number}}}")
        return lx.generate(llm, texts[number], spec, temperature=1, seed=number, fast_forward=False)

    llm, texts, barrier = load(), prompts(12), threading.Barrier(12)
    expected = [answer(number, llm) for number in range(12)]
    one_by_one = len(passes)
    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(lambda number: (barrier.wait(), answer(number, llm))[1], range(12))) == expected
    assert len(passes) - one_by_one < 0.7 * one_by_one


def test_more_open_streams_than_places_all_go_on(load_each):
    llm, texts, spec = load_each(), prompts(4), lx.regex("[0-9]{9}")
    streams = [lx.stream(llm, text, spec, parallel=2) for text in texts]
    assert list(list(zip(*streams, strict=True))[-1]) == alone(load_each(), texts, spec)


def test_a_stream_that_another_thread_left_open_gives_up_its_place(load):
    llm = load()
    stream = lx.stream(llm, "Hi", FORM, parallel=1)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(next, stream).result()
    assert [lx.generate(llm, "Other", FORM, parallel=1), list(stream)[-1]] == alone(load(), ["Other", "Hi"])


def test_a_callback_may_call_the_model(load):
    llm = load()
    spec = lx.dynamic(lambda text: None if text else [lx.generate(llm, "Inner", FORM, parallel=1).text, "other"])
    assert lx.generate(llm, prompts(2), spec) == alone(llm, prompts(2), spec)


def test_rank_scores_its_branches_together(load, passes):
    options = [first + second + "x" for first in "cdefgh" for second in "cdefgh"]
    assert len(lx.rank(load(), PREFIX, options)) == 36
    assert len(passes) <= 9


def test_a_long_list_shows_progress_on_a_terminal_only(load, monkeypatch):
    monkeypatch.setattr(outcomes, "_QUIET_SECONDS", 0)
    for is_terminal in (True, False):
        monkeypatch.setattr(sys, "stderr", screen := io.StringIO())
        screen.isatty = lambda is_terminal=is_terminal: is_terminal
        lx.generate(load(), prompts(3), FORM)
        assert ("0/3" in screen.getvalue()) == is_terminal


def test_an_empty_list_and_a_wrong_parallel(load):
    assert lx.generate(load(), [], FORM) == []
    with pytest.raises(ValueError, match="parallel must be at least 1"):
        lx.generate(load(), ["Hi"], FORM, parallel=0)
