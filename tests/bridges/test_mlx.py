"""The logits processor inside mlx-lm's own functions, and what only the MLX bridge does."""

import json
import os
import subprocess
import sys

import mlx.core as mx
import mlx_lm
import numpy as np
import pytest
from mlx_lm.sample_utils import make_sampler
from mlx_lm.tokenizer_utils import TokenizerWrapper

import llamacpp_ext as lx
from llamacpp_ext.bridges import mlx
from tests.support.bridges import (
    CARD,
    CARD_QUESTION,
    CARD_SCHEMA,
    SMOLVLM,
    Basket,
    Hero,
    moods,
    tiny_mlx_model,
    tokenizer_named,
)
from tests.support.data import ROOT

BUDGET = 26


@pytest.fixture
def options(mlx_tiny, wrapper):
    mx.random.seed(0)
    return {"logits_processors": mlx.logits_processor(mlx_tiny, wrapper, Hero, max_tokens=BUDGET), "max_tokens": BUDGET}


def assert_heroes(texts, count):
    assert len([Hero.model_validate_json(text) for text in texts]) == count


def test_generate_and_stream_generate_reuse_it(mlx_tiny, wrapper, options):
    sampler = make_sampler(1.0)
    texts = [mlx_lm.generate(mlx_tiny, wrapper, prompt, sampler=sampler, **options) for prompt in ("A", "A hero", "A")]
    texts.append("".join(step.text for step in mlx_lm.stream_generate(mlx_tiny, wrapper, "A hero:", **options)))
    assert_heroes(texts, 4)


@pytest.mark.parametrize("dropped", [0, 1, 5])
def test_a_prompt_may_be_an_earlier_output(mlx_tiny, wrapper, options, dropped):
    tokens = [5, 100] + [step.token for step in mlx_lm.stream_generate(mlx_tiny, wrapper, [5, 100], **options)]
    assert_heroes([mlx_lm.generate(mlx_tiny, wrapper, tokens[: len(tokens) - dropped], **options)], 1)


@pytest.mark.parametrize("batch_size", [2, 32])
def test_batch_generate_interleaves_rows(mlx_tiny, wrapper, options, batch_size):
    prompts = [wrapper.encode(text) for text in ("A", "A hero", "A", "Write down a hero, as JSON:", "A")]
    sizes = {"completion_batch_size": batch_size, "prefill_batch_size": min(batch_size, 8)}
    assert_heroes(
        mlx_lm.batch_generate(mlx_tiny, wrapper, prompts, sampler=make_sampler(1.0), **sizes, **options).texts, 5
    )


@pytest.mark.parametrize(("seed", "drafted"), [(0, 2), (1, 1), (1, 4)])
def test_a_draft_model_changes_nothing(mlx_tiny, tokenizer, wrapper, options, seed, drafted):
    draft = {"draft_model": tiny_mlx_model(tokenizer, seed=seed), "num_draft_tokens": drafted}
    for prompt in ("A hero:", "A knight:"):
        # As in the host's own loop, only the masks keep a stream's budget.
        *_, expected = mlx.stream(mlx_tiny, wrapper, prompt, Hero, max_tokens=BUDGET, fast_forward=False)
        assert mlx.generate(mlx_tiny, wrapper, prompt, Hero, max_tokens=BUDGET, **draft) == expected
        assert (
            Hero.model_validate_json(mlx_lm.generate(mlx_tiny, wrapper, prompt, **draft, **options)) == expected.value
        )


def test_a_draft_with_fewer_logits_is_refused(mlx_tiny, tokenizer, wrapper, options):
    with pytest.raises(lx.BackendError, match="same tokenizer"):
        mlx_lm.generate(mlx_tiny, wrapper, [5, 100], draft_model=tiny_mlx_model(tokenizer, vocab_size=1000), **options)


@pytest.mark.parametrize("dtype", [mx.bfloat16, mx.float16])
def test_logits_keep_their_dtype(tokenizer, wrapper, dtype):
    model = tiny_mlx_model(tokenizer, vocab_size=49152 + 45)
    model.set_dtype(dtype)
    (processor,) = mlx.logits_processor(model, wrapper, Hero)
    logits = mx.random.normal((1, 49152 + 45)).astype(dtype)
    masked = processor(mx.array([5, 100]), logits)
    assert masked.dtype == dtype
    assert ((masked == logits) | mx.isinf(masked)).all() and mx.isinf(masked[:, 49152:]).all()
    assert mlx.generate(model, wrapper, "A", lx.regex("[a-z ]+"), max_tokens=3).finish_reason == "budget"


def test_the_call_after_the_end_token_allows_only_ends(mlx_tiny, wrapper):
    (processor,) = mlx.logits_processor(mlx_tiny, wrapper, lx.regex("1*"))
    processor(mx.array([5]), mx.zeros((1, 49152)))
    masked = processor(mx.array([5, wrapper.eos_token_id]), mx.zeros((1, 49152)))
    assert tuple(np.flatnonzero(np.isfinite(np.array(masked)))) == mlx.vocabulary(mlx_tiny, wrapper).end_tokens


def test_an_end_token_that_the_host_ignores_becomes_one_that_it_heeds(mlx_tiny, wrapper):
    def prefer_end_of_text(tokens, logits):
        return logits.at[:, 0].add(100)

    processors = [prefer_end_of_text, *mlx.logits_processor(mlx_tiny, wrapper, lx.regex("1[a-z ]*"))]
    assert 0 not in wrapper.eos_token_ids
    assert mlx_lm.generate(mlx_tiny, wrapper, "A", logits_processors=processors, max_tokens=5) == "1"


def test_a_processor_that_leaves_no_token_raises(mlx_tiny, wrapper):
    def forbid_one(tokens, logits):
        return logits.at[:, wrapper.encode("1")[0]].add(-mx.inf)

    with pytest.raises(lx.BackendError, match="No token is left"):
        mlx.generate(mlx_tiny, wrapper, "A", lx.regex("1"), logits_processors=[forbid_one])


def test_dynamic(mlx_tiny, wrapper):
    constraint = lx.dynamic(moods)
    processors = mlx.logits_processor(mlx_tiny, wrapper, constraint)
    assert constraint.matches(mlx_lm.generate(mlx_tiny, wrapper, "Mood:", logits_processors=processors))


def test_phi3_enum_values_keep_their_spaces_in_the_hosts_own_text():
    tokenizer = tokenizer_named("phi-3")
    model, wrapper = tiny_mlx_model(tokenizer), TokenizerWrapper(tokenizer)
    processors = mlx.logits_processor(model, wrapper, Basket, max_tokens=30)
    for _ in range(4):
        text = mlx_lm.generate(model, wrapper, "Fruit:", logits_processors=processors, sampler=make_sampler(1.0))
        assert Basket.model_validate_json(text).fruits


def test_images_get_the_right_call(mlx_tiny, wrapper):
    with pytest.raises(lx.BackendError, match=r"mlx_vlm\.generate"):
        mlx.generate(mlx_tiny, wrapper, "A", Hero, images=["card.png"])


def test_it_runs_without_torch():
    program = """
import sys
sys.modules["torch"] = None
from llamacpp_ext.bridges import mlx
from tests.support.bridges import SMOLLM, Hero, tiny_mlx_model, tokenizer_named
tokenizer = tokenizer_named(SMOLLM)
assert isinstance(mlx.generate(tiny_mlx_model(tokenizer), tokenizer, "A", Hero, max_tokens=24).value, Hero)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300, cwd=ROOT)


@pytest.mark.skipif(
    not os.environ.get("LLAMACPP_EXT_TEST_MLX_VLM"), reason="takes minutes; set LLAMACPP_EXT_TEST_MLX_VLM=1"
)
def test_mlx_vlm_reads_a_card(card):
    import mlx_vlm

    model, processor = mlx_vlm.load(SMOLVLM)
    model.set_dtype(mx.float32)
    processor.image_processor.do_image_splitting = False
    prompt = f"<|im_start|>User:<image>{CARD_QUESTION}<end_of_utterance>\nAssistant:"
    processors = mlx.logits_processor(model, processor, CARD_SCHEMA, max_tokens=48)
    output = mlx_vlm.generate(model, processor, prompt, image=[card], logits_processors=processors, max_tokens=48)
    assert json.loads(output.text) == CARD
