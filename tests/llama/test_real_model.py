"""The promises, on SmolLM2-135M-Instruct."""

import re
import runpy
from functools import partial

import llama_cpp
import numpy as np
import pytest
from pydantic import BaseModel

import llamacpp_ext as lx
from tests.support.data import ROOT
from tests.support.models import smollm_gguf

Character = runpy.run_path(str(ROOT / "examples" / "character.py"))["Character"]


def ask(question):
    return [{"role": "user", "content": question}]


@pytest.mark.parametrize(
    ("through", "max_tokens"),
    [("logits_processor", 200), ("grammar", 200), ("logits_processor", 32), ("grammar", 32), ("generate", 32)],
)
def test_the_character_validates_20_times_of_20(smollm, through, max_tokens):
    prompt, options = "A character for a game, as JSON:", {"max_tokens": max_tokens, "temperature": 0.7}
    if through == "generate":
        texts = [lx.generate(smollm, prompt, Character, seed=seed, **options).text for seed in range(20)]
    else:
        hook = (lx.sampler if through == "grammar" else lx.logits_processor)(smollm, Character, max_tokens=max_tokens)
        choices = [smollm(prompt, seed=seed, **options, **{through: hook})["choices"][0] for seed in range(20)]
        assert {choice["finish_reason"] for choice in choices} == {"stop"}
        texts = [choice["text"] for choice in choices]
    assert len({Character.model_validate_json(text).name for text in texts}) > 1


def test_the_three_ways_give_the_same_greedy_text(smollm):
    messages, spec = ask("What is the capital of France?"), lx.regex(r"The capital of [A-Za-z]+ is [A-Za-z]+\.")
    texts = {lx.generate(smollm, messages, spec, fast_forward=fast).text for fast in (False, True)}
    for hook in ({"grammar": lx.sampler(smollm, spec)}, {"logits_processor": lx.logits_processor(smollm, spec)}):
        texts.add(smollm.create_chat_completion(messages, temperature=0, **hook)["choices"][0]["message"]["content"])
    assert texts == {"The capital of France is Paris."}


def test_long_field_names_take_far_fewer_passes_than_tokens(smollm, passes):
    class Review(BaseModel):
        mentions_the_delivery_time_of_the_order: bool
        complains_about_the_quality_of_the_product: bool
        would_recommend_the_product_to_a_friend: bool
        asks_for_a_refund_or_for_a_replacement: bool

    result = lx.generate(smollm, "Review: it broke.\nAs JSON:", Review)
    assert len(passes) < len(result.tokens) / 2


@pytest.mark.parametrize("name", ["mood", "character"])
def test_the_examples_run(name, capsys, monkeypatch):
    monkeypatch.setattr(lx, "Llama", partial(lx.Llama, n_threads=1, n_threads_batch=1))
    example = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    example["main"](str(smollm_gguf()))
    output = capsys.readouterr().out
    if name == "character":
        assert Character.model_validate_json(output) == Character(
            name="Roland", age=34, armor="leather", weapon="sword", strength=17
        )
    else:
        fixed, narrowed = output.splitlines()
        assert len(example["OPTIONS"]) == 2000
        assert fixed in example["OPTIONS"]
        mood, points = re.fullmatch(r"My Mood is (.+) \((\d+) points of 10\)", narrowed).groups()
        assert int(points) in example["POINTS"][mood]


def test_rank_equals_scoring_every_option():
    llm = llama_cpp.Llama(str(smollm_gguf()), logits_all=True, n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False)
    prompt = "<|im_start|>user\nHow was the film? Be brief.<|im_end|>\n<|im_start|>assistant\n"
    options = [
        "Good",
        "Good enough",
        "Good.",
        "",
        "Très bien 😀",
        "It was a very long and rather dull film, I am afraid.",
    ]
    ranked = lx.rank(llm, prompt, options)
    start = llm.tokenize(prompt.encode(), special=True)
    expected = {}
    for option in options:
        tokens = llm.tokenize(option.encode())
        llm.n_tokens = len(start) - 1
        llm.eval(start[-1:] + tokens)
        rows = np.exp(llm.logits_to_logprobs(llm.scores[len(start) - 1 : llm.n_tokens]).astype(float))
        stopping = {"": rows[-1, [0, 2, 4]].sum(), "Good": 1 - rows[-1, llm.tokenize(b" enough.")].sum()}
        expected[option] = rows[range(len(tokens)), tokens].prod() * stopping.get(option, 1)
    assert [option for option, _ in ranked] == sorted(options, key=expected.get, reverse=True)
    assert dict(ranked) == pytest.approx(expected, rel=0.1, abs=0)


def test_rank_does_not_score_every_option(smollm, passes):
    options = [" Paris, of course", *(f" town number {number}" for number in range(1000))]
    (best,) = lx.rank(smollm, "The capital of France is", options, limit=1)
    assert best[0] == " Paris, of course"
    assert len(passes) < 10


def test_rank_is_not_misled_by_a_likely_beginning(smollm):
    prompt, options = "He got in, started the engine, and drove off in his", [" car wash brush", " vehicle"]
    assert lx.generate(smollm, prompt, lx.choice(options)).value == " car wash brush"
    assert lx.rank(smollm, prompt, options)[0][0] == " vehicle"
