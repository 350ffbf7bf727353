import pytest

import llamacpp_ext as lx

OPTIONS = ["ab", "abc", "b" * 30, "b" * 29 + "c", "c"]


def test_small_batches_give_the_same_ranking(load):
    expected = lx.rank(load(), "A prompt of several batches", OPTIONS)
    assert dict(lx.rank(load(n_batch=3), "A prompt of several batches", OPTIONS)) == pytest.approx(
        dict(expected), rel=0.05, abs=0
    )


@pytest.mark.parametrize("prompt", ["Hello", "H", [{"role": "user", "content": "Hello"}]])
def test_the_model_is_left_consistent(load, prompt):
    llm = load(logits_all=True)
    expected = llm("Helloabc", temperature=0, logprobs=1, echo=True, max_tokens=2)["choices"][0]
    llm.reset()
    llm.scores[:] = 0
    lx.rank(llm, prompt, OPTIONS)
    after = llm("Helloabc", temperature=0, logprobs=1, echo=True, max_tokens=2)["choices"][0]
    assert after["text"] == expected["text"]
    assert after["logprobs"]["token_logprobs"][1:] == pytest.approx(
        expected["logprobs"]["token_logprobs"][1:], abs=0.01
    )


def test_the_prompt_is_evaluated_once(load, passes):
    llm = load()
    for _ in range(2):
        lx.rank(llm, "x" * 200, ["a", "b", "cd"])
    assert sum(passes) == 199 + 2 * 2


def test_options_that_do_not_fit_the_context_are_refused(load, passes):
    with pytest.raises(lx.BudgetError, match="n_ctx"):
        lx.rank(load(n_ctx=256), "x" * 250, OPTIONS)
    assert passes == []
