"""What only the transformers bridge's `generate` and `stream` do."""

import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
import torch
import transformers
from transformers.generation import GenerateDecoderOnlyOutput

import llamacpp_ext as lx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridges import T5, Hero, Review, passes_of, tiny_torch_model, tokenizer_named
from tests.support.data import ROOT


@pytest.fixture(scope="module")
def t5():
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(T5), tokenizer_named(T5)


def test_the_real_model_finishes_twenty_of_twenty_in_a_tight_budget(smollm, tokenizer):
    results = hf.generate(
        smollm, tokenizer, "A hero, as JSON:", Hero, max_tokens=20, temperature=0.7, seed=0, num_return_sequences=20
    )
    assert [type(result.value) for result in results] == [Hero] * 20
    assert all(len(result.tokens) < 20 for result in results)


def test_beams(tiny, tokenizer):
    results = hf.generate(
        tiny, tokenizer, ["A", "B"], lx.regex("[a-z ]{500,}|[a-z]"), max_tokens=4, num_beams=3, num_return_sequences=2
    )
    assert [len(result.text) for result in results] == [1] * 4
    assert {result.finish_reason for result in results} == {"budget"}


def test_more_beams_than_outputs_never_gives_an_invalid_one(tiny, tokenizer):
    results = hf.generate(tiny, tokenizer, "A", lx.regex("a"), max_tokens=8, num_beams=4, num_return_sequences=4)
    assert [result.text for result in results] == ["a"] * 4


def test_a_token_that_the_constraint_forbids_is_never_returned(tiny, tokenizer):
    def ignore_the_processors(model, input_ids, **options):
        return GenerateDecoderOnlyOutput(sequences=torch.cat([input_ids, input_ids], dim=1))

    with pytest.raises(lx.BackendError, match="forbids"):
        hf.generate(tiny, tokenizer, "A", lx.regex("a"), custom_generate=ignore_the_processors)


def test_drafts_give_the_same_result_streamed_or_not(tiny, tokenizer):
    # As in the host's own loop, only the masks keep a stream's budget.
    *_, expected = hf.stream(tiny, tokenizer, 'A "hero": {"name": "A', Hero, max_tokens=26, fast_forward=False)
    for options in ({"assistant_model": tiny_torch_model(tokenizer, seed=1)}, {"prompt_lookup_num_tokens": 4}):
        assert hf.generate(tiny, tokenizer, 'A "hero": {"name": "A', Hero, max_tokens=26, **options) == expected
        assert list(hf.stream(tiny, tokenizer, 'A "hero": {"name": "A', Hero, max_tokens=26, **options))[-1] == expected


def test_an_encoder_decoder(t5):
    prompts = ["sst2 sentence: a lovely film", "sst2 sentence: dull, slow and plain awful"]
    labels = lx.choice(["positive", "negative"], leading_space=True)
    assert [result.value for result in hf.generate(*t5, prompts, labels)] == ["positive", "negative"]
    *_, last = hf.stream(*t5, "translate English to German: Good morning.", max_tokens=10)
    assert (last.text, last.finish_reason) == (" Guten Morgen.", "stop")


def test_a_forced_first_token_and_a_summarisers_defaults(tokenizer):
    sizes = {
        f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")
    }
    config = transformers.BartConfig(vocab_size=len(tokenizer), d_model=16, **sizes)
    model = transformers.BartForConditionalGeneration(config).eval()
    model.generation_config.update(forced_bos_token_id=1, min_length=30, no_repeat_ngram_size=1, num_beams=2)
    digits = lx.choice(["1111"])
    assert hf.generate(model, tokenizer, "Digits", digits, max_tokens=5).text == "1111"
    assert list(hf.stream(model, tokenizer, "Digits", digits, max_tokens=5))[-1].text == "1111"
    row = model.generate(
        torch.tensor([[5, 100]]), logits_processor=hf.logits_processor(model, tokenizer, digits),
        max_new_tokens=6, min_length=0, no_repeat_ngram_size=0,
    )  # fmt: skip
    assert tokenizer.decode(row[0], skip_special_tokens=True) == "1111"


@pytest.mark.parametrize(
    "settings",
    [
        {"architecture": "mistral", "sliding_window": 4},
        {"architecture": "phi3"},
        {"architecture": "gpt2"},
        {"architecture": "mamba", "state_size": 4},
    ],
    ids=lambda settings: settings["architecture"],
)
def test_every_kind_of_cache_sees_the_forced_tokens(tokenizer, settings):
    model = tiny_torch_model(tokenizer, **settings)
    result = hf.generate(model, tokenizer, "Count up:", lx.regex("([0-9] is the next of all the numbers:){3}"))
    prompt = tokenizer.encode("Count up:")
    logits = model(torch.tensor([prompt + result.tokens])).logits[0, len(prompt) - 1 :]
    digits = tokenizer.convert_tokens_to_ids(list("0123456789"))
    picks = [(token, digits[row[digits].argmax()]) for token, row in zip(result.tokens, logits) if token in digits]  # noqa: B905
    assert len(picks) == 3 and all(token == best for token, best in picks)


def test_a_users_processors_run_first(tiny, tokenizer):
    def prefer_b(input_ids, scores):
        return scores.index_fill(1, torch.tensor(tokenizer.encode("b")), 1e3)

    assert hf.generate(tiny, tokenizer, "A", lx.regex("[a-z]{3}"), logits_processor=[prefer_b]).text == "bbb"


def test_a_batch_needs_no_pad_token_and_changes_no_setting():
    tokenizer = tokenizer_named("distilbert/distilgpt2")
    results = hf.generate(tiny_torch_model(tokenizer), tokenizer, ["A", "A longer one"], Review, max_tokens=80)
    assert [type(result.value) for result in results] == [Review] * 2
    assert (tokenizer.pad_token, tokenizer.padding_side) == (None, "right")


def test_a_seed_leaves_the_global_generator_alone(tiny, tokenizer):
    before = torch.get_rng_state()
    hf.generate(tiny, tokenizer, "A", max_tokens=3, temperature=1, seed=1)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"max_new_tokens": 5}, TypeError, "max_tokens"),
        ({"cache_implementation": "paged"}, lx.BackendError, "paged"),
        ({"generation_config": SimpleNamespace(cache_implementation="paged")}, lx.BackendError, "paged"),
        ({"assistant_tokenizer": object()}, lx.BackendError, "same tokenizer"),
        ({"num_beams": 2}, lx.BackendError, "one sequence"),
    ],
)
def test_options_that_cannot_work_are_refused_before_the_stream_is_read(tiny, tokenizer, options, error, message):
    with pytest.raises(error, match=message):
        hf.stream(tiny, tokenizer, "A", Hero, **options)


def stream_threads():
    return sum(thread.name == "llamacpp-ext stream" for thread in threading.enumerate())


def test_an_abandoned_stream_ends_its_thread(tiny, tokenizer):
    results = hf.stream(tiny, tokenizer, "A", max_tokens=100, prompt_lookup_num_tokens=2)
    next(results)
    assert stream_threads() == 1
    del results
    assert stream_threads() == 0


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_reaches_a_reader_that_waits_for_the_model(tiny, tokenizer):
    def interrupt(input_ids, scores):
        if input_ids.shape[1] == 4:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return scores

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with passes_of(tiny) as passes, pytest.raises(KeyboardInterrupt):
            list(hf.stream(tiny, tokenizer, "A", lx.regex("[0-9]{100}"), logits_processor=[interrupt]))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(passes) <= 5
    assert stream_threads() == 0


def test_a_program_exits_with_a_stream_left_open():
    program = """
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridges import SMOLLM, tiny_torch_model, tokenizer_named
tokenizer = tokenizer_named(SMOLLM)
results = hf.stream(tiny_torch_model(tokenizer), tokenizer, "A", max_tokens=50)
next(results)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300, cwd=ROOT)
