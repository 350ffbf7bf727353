"""Plain, sliding-window, recurrent and hybrid caches, against one plain pass over the whole text."""

import ctypes
import math
import random

import llama_cpp
import numpy as np
import pytest
from PIL import Image

import llamacpp_ext as lx

PROMPT = "A prompt that is far longer than the sliding window. " * 4
IMAGE_MESSAGES = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]


def options_of(length):
    rng = random.Random(0)
    return [first + "".join(rng.choices("cdefg", k=length)) for first in ("cc", "cd", "dc", "dd", "e")]


def probability(llm, before, option):
    llm.reset()
    llm.eval([*before, *option.encode()])
    rows = llm.scores[len(before) - 1 : llm.n_tokens - 1].astype(float)
    return (rows[range(len(option)), list(option.encode())] - np.logaddexp.reduce(rows, axis=1)).sum()


def logs(ranked):
    return {option: math.log(chance) for option, chance in ranked}


def test_rank_is_right_and_reads_the_prompt_once(load_each, passes):
    llm, options = load_each(), options_of(60)
    lx.generate(llm, PROMPT * 3, None, max_tokens=1)
    passes.clear()
    ranked = lx.rank(llm, PROMPT, options)
    assert sum(passes) < len(PROMPT) + 6 * sum(map(len, options))
    reference = load_each(logits_all=True, swa_full=True)
    expected = {option: probability(reference, PROMPT.encode(), option) for option in options}
    assert logs(ranked) == pytest.approx(expected, abs=0.1)


def test_short_options_cost_no_second_reading_of_the_prompt(load_each, passes):
    lx.rank(load_each(), PROMPT, options_of(3))
    assert sum(passes) < len(PROMPT) + 40


def test_a_call_that_leaves_the_last_one_early_is_right(load_each):
    llm, word = load_each(), lx.regex("[a-z]{30}")
    for prompt in (PROMPT * 3, PROMPT, PROMPT, PROMPT[:50] + "!"):
        assert lx.generate(llm, prompt, word) == lx.generate(load_each(), prompt, word)


class Seeing:
    """Evaluates an image as the multimodal handlers do: its positions hold no token ids."""

    def load_image(self, url):
        raise NotImplementedError

    def __call__(self, *, llama, **options):
        llama.reset()
        llama.eval(list(PROMPT.encode()))
        llama.input_ids[:-1] = 0
        return llama.create_completion(prompt=llama.input_ids[: llama.n_tokens].tolist())


def test_rank_keeps_the_images(load_each):
    options = options_of(10)
    ranked = lx.rank(load_each(chat_handler=Seeing()), IMAGE_MESSAGES, options)
    assert logs(ranked) == pytest.approx(logs(lx.rank(load_each(), PROMPT, options)), abs=0.05)


class SeeingPatches(Seeing):
    """An image of 10 by 10 patches with multimodal rotary positions, which takes 100 cells and 10 positions."""

    def __call__(self, *, llama, **options):
        llama.reset()
        batch = llama_cpp.llama_batch_init(400, 32, 1)
        batch.n_tokens = 100
        ctypes.memset(batch.embd, 0, 100 * 32 * 4)
        for at in range(100):
            batch.pos[at], batch.pos[100 + at], batch.pos[200 + at], batch.pos[300 + at] = 0, at // 10, at % 10, 0
            batch.n_seq_id[at], batch.seq_id[at][0], batch.logits[at] = 1, 0, False
        assert llama_cpp.llama_decode(llama.ctx, batch) == 0
        llama_cpp.llama_batch_free(batch)
        llama.input_ids[:10], llama.n_tokens = 0, 10
        llama.eval(list(b"What?"))
        return llama.create_completion(prompt=llama.input_ids[: llama.n_tokens].tolist(), **self.passed_on(options))

    @staticmethod
    def passed_on(options):
        return {name: options[name] for name in ("max_tokens", "logits_processor", "grammar")}


def test_an_image_with_more_cells_than_positions_counts_in_the_budget(load_with):
    llm = load_with(architecture="qwen35")(chat_handler=SeeingPatches(), n_ctx=256)
    endless = lx.regex(r"[0-9]{100,}")
    result = lx.generate(llm, "What?", endless, images=Image.new("RGB", (2, 2)), logit_bias={256: -99, 257: -99})
    assert result.finish_reason == "budget"
    assert 256 - 105 - 2 <= len(result.tokens) < 256 - 105


def test_the_drop_in_counts_those_cells_too(load_with):
    llm = load_with(architecture="qwen35")(lx.Llama, chat_handler=SeeingPatches(), n_ctx=256)
    for _ in range(2):
        reply = llm.create_chat_completion(IMAGE_MESSAGES, logits_processor=lx.regex(r"[0-9]{140,999}!"))
        assert 140 < len(reply["choices"][0]["text"]) < 256 - 105
    with pytest.raises(lx.BudgetError, match="n_ctx"):
        llm.create_chat_completion(IMAGE_MESSAGES, logits_processor=lx.regex(r"[0-9]{160}"))
