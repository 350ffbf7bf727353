import math
from collections import Counter

import numpy as np
import pytest
import torch
from transformers import MinPLogitsWarper, TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

import llamacpp_ext as lx
from llamacpp_ext._generation.options import Sampling, Settings
from llamacpp_ext._generation.sampling import Sampler

LOGITS = np.array([1.0, -math.inf, 3.0, 0.2, 2.5, -1.0, 1.7, 0.6], np.float32)


@pytest.mark.parametrize("temperature", [0.5, 2.0])
@pytest.mark.parametrize("filters", [{}, {"top_k": 3}, {"top_p": 0.8}, {"min_p": 0.3}, {"top_k": 5, "top_p": 0.7}])
def test_tokens_are_drawn_as_transformers_would(temperature, filters):
    warpers = {"top_k": TopKLogitsWarper, "top_p": TopPLogitsWarper, "min_p": MinPLogitsWarper}
    scores = TemperatureLogitsWarper(temperature)(None, torch.tensor(LOGITS)[None])
    for name, value in filters.items():
        scores = warpers[name](value)(None, scores)
    expected = scores.softmax(-1)[0].numpy()
    sampler = Sampler(Sampling(temperature, **filters), seed=0)
    counts = Counter(sampler.pick(LOGITS, position) for position in range(3000))
    assert all(expected[token] > 0 for token in counts)
    assert [counts[token] / 3000 for token in range(len(LOGITS))] == pytest.approx(expected, abs=0.025)


def test_a_draw_depends_on_its_position_alone():
    forward, backward = (Sampler(Sampling(2.0), seed=1) for _ in range(2))
    tokens = [forward.pick(LOGITS, position) for position in range(30)]
    assert [backward.pick(LOGITS, position) for position in reversed(range(30))] == tokens[::-1]


@pytest.mark.parametrize("value", [-math.inf, math.nan])
def test_no_token_is_picked_from_nothing(value):
    with pytest.raises(lx.BackendError, match="No token is left"):
        Sampler(Sampling(), None).pick(np.full(4, value, np.float32), 0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_p", 1.5),
        ("repeat_penalty", 0),
        ("presence_penalty", math.inf),
        ("frequency_penalty", "1"),
        ("logit_bias", [1]),
        ("logit_bias", {"word": 1}),
        ("logit_bias", {-1: 1}),
        ("logit_bias", {1: math.nan}),
        ("stop", [1]),
        ("stop", ""),
        ("chat_template_kwargs", "{}"),
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        Settings.take({name: value})
