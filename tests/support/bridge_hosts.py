"""Either bridge with a model, and what one plain pass of that model gives."""

import math
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np
import pytest
import torch
from mlx_lm.tokenizer_utils import TokenizerWrapper

from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf

from .bridges import tiny_mlx_model, tiny_torch_model


@dataclass
class Host:
    bridge: Any
    model: Any
    tokenizer: Any

    def __getattr__(self, name):
        return lambda *arguments, **options: getattr(self.bridge, name)(
            self.model, self.tokenizer, *arguments, **options
        )

    def logits(self, tokens):
        """From one pass with no cache."""
        if self.bridge is mlx:
            return np.array(self.model(mx.array([tokens]))[0], np.float64)
        with torch.no_grad():
            return self.model(torch.tensor([tokens])).logits[0].double().numpy()


def tiny_host(bridge, tokenizer, **settings):
    if bridge is hf:
        return Host(hf, tiny_torch_model(tokenizer, **settings), tokenizer)
    return Host(mlx, tiny_mlx_model(tokenizer, **settings), TokenizerWrapper(tokenizer))


def brute_force(host, prompt, options):
    start = host.tokenizer.encode(prompt)
    spelled = {option: host.tokenizer.encode(option, add_special_tokens=False) for option in options}
    scores = {}
    for option, tokens in spelled.items():
        rows = np.exp(host.logits(start + tokens)[len(start) - 1 :])
        rows /= rows.sum(axis=1, keepdims=True)
        going_on = {other[len(tokens)] for other in spelled.values() if other[: len(tokens)] == tokens != other}
        chance = math.prod(rows[at, token] for at, token in enumerate(tokens))
        scores[option] = chance * (1 - rows[-1, list(going_on)].sum())
    return sorted(scores.items(), key=lambda pair: -pair[1])


def assert_same_ranking(found, expected, tolerance=1e-2):
    assert [option for option, _ in found] == [option for option, _ in expected]
    assert [chance for _, chance in found] == pytest.approx([chance for _, chance in expected], rel=tolerance, abs=0)
