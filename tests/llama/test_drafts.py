"""Drafts on a real model in float32, where the size of a pass does not change a greedy choice."""

import llama_cpp
import numpy as np
import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation.drafts import Drafter
from scripts.make_gguf import convert

SCHEMA = {
    "type": "object",
    "properties": {"full_name": {"type": "string"}, "home_town": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["full_name", "home_town", "age"],
}
PEOPLE = [
    "Annabel Featherstonehaugh, 31, lives in Stratford-upon-Avon.",
    "Bartholomew Oyelaran-Whitfield is 9, and comes from Kingston upon Thames.",
    "At 77, Cyprian Nakamura-Lindqvist left Newcastle-under-Lyme.",
    "Delphine Abernathy of Berwick-upon-Tweed turned 40.",
    "Ezekiel Montgomery-Smythe (52) was born in Stow-on-the-Wold.",
]
PROMPTS = [[{"role": "user", "content": f"Give the person as JSON. {text}"}] for text in PEOPLE]


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    convert(path := tmp_path_factory.mktemp("models") / "f32.gguf", np.float32)
    yield llama_cpp.Llama(str(path), n_threads=1, n_threads_batch=1, type_k=0, type_v=0, verbose=False)
    path.unlink()


def one_by_one(llm, prompts, spec, **options):
    return [lx.generate(llm, prompt, spec, **options).text for prompt in prompts]


@pytest.mark.parametrize("options", [{}, {"temperature": 0.8, "seed": 5}])
def test_drafts_and_neighbours_change_the_passes_and_not_the_texts(exact, passes, monkeypatch, options):
    options = options | {"max_tokens": 60}
    with monkeypatch.context() as patch:
        patch.setattr(Drafter, "of", lambda generation: None)
        expected, undrafted = one_by_one(exact, PROMPTS, SCHEMA, **options), len(passes)
    passes.clear()
    assert one_by_one(exact, PROMPTS, SCHEMA, **options) == expected
    assert len(passes) < 0.8 * undrafted
    together = lx.generate(exact, PROMPTS[::-1], SCHEMA, parallel=3, **options)
    assert [result.text for result in together] == expected[::-1]


@pytest.mark.parametrize("options", [{}, {"temperature": 0.3, "seed": 1}])
def test_every_kind_of_cache_gives_the_same_texts(load_each, options):
    prompts, spec = ["abc" * 5, "abc" * 5, "cab" * 5], lx.regex("([a-c]{4};){12}")
    expected = one_by_one(load_each(), prompts, spec, fast_forward=False, **options)
    assert one_by_one(load_each(), prompts, spec, **options) == expected


def test_an_output_that_repeats_itself_is_drafted(exact, passes):
    prompt, spec = "Say it for ever: one green bottle, one green bottle,", lx.regex("(?s).*")
    text = lx.generate(exact, prompt, spec, max_tokens=90).text
    assert (text.count("one green bottle") > 15, len(passes) < 30) == (True, True)


def test_guessing_stops_where_it_does_not_pay(load, passes):
    llm = load(n_ctx=1024)
    for seed in range(3):
        passes.clear()
        lx.generate(llm, "c", lx.regex("[c-z]{400}"), temperature=5, seed=seed)
    assert sum(passes) < 410


def test_fast_forward_false_feeds_one_token_at_a_time(load, passes):
    one_by_one(load(), ["c"] * 3, lx.regex("([c-d];){20}"), fast_forward=False)
    assert set(passes) == {1}


def test_a_callback_sees_only_what_was_written(load):
    seen = []
    spec = lx.dynamic(lambda text: seen.append(text) or (["c", "d"] if len(text) < 30 else None))
    llm = load()
    (text,) = set(one_by_one(llm, ["cd" * 9] * 3, spec))
    assert all(text.startswith(each[:-1]) for each in seen)
