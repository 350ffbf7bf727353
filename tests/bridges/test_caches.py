"""Every kind of cache gives the logits of one plain pass."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import llamacpp_ext as lx
from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridge_hosts import assert_same_ranking, brute_force, tiny_host
from tests.support.bridges import passes_of

MAMBA_2 = {"mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4, "mamba_chunk_size": 8}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0] * 8, "long_factor": [4.0] * 8}
SLIDING = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"]}
MLX_MAMBA = {"state_size": 4, "conv_kernel": 4, "use_bias": False, "use_conv_bias": True, "time_step_rank": 2}
MLX_LFM_2 = {
    "norm_eps": 1e-5,
    "conv_bias": False,
    "conv_L_cache": 3,
    "block_dim": 32,
    "block_ff_dim": 64,
    "block_multiple_of": 8,
    "block_ffn_dim_multiplier": 1.0,
    "block_auto_adjust_ff_dim": False,
    "full_attn_idxs": [1],
}
KINDS = [
    (hf, "llama", {}),
    (hf, "gpt2", {}),
    (hf, "openai-gpt", {}),
    (hf, "phi3", {"original_max_position_embeddings": 10, "rope_parameters": LONG_ROPE}),
    (hf, "mistral", {"sliding_window": 6}),
    (hf, "gemma2", {**SLIDING, "head_dim": 16}),
    (hf, "mamba", {"state_size": 4}),
    (hf, "falcon_mamba", {"state_size": 4}),
    (hf, "jamba", {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "use_mamba_kernels": False}),
    (hf, "bamba", {**MAMBA_2, "attn_layer_indices": [1]}),
    (hf, "recurrent_gemma", {"block_types": ["recurrent", "attention"], "lru_width": 32, "attention_window_size": 6}),
    (hf, "rwkv", {}),
    (hf, "lfm2", {"layer_types": ["conv", "full_attention"]}),
    (mlx, "llama", {}),
    (mlx, "llama", SLIDING),
    (mlx, "mamba", MLX_MAMBA),
    (mlx, "lfm2", MLX_LFM_2),
]
COUNTING = lx.regex("([0-9] is the next of them:){3}")
PROMPTS = ["A", "Count up:", "Go on", "Here are some numbers for you to count:"]


@pytest.fixture(
    scope="module", params=KINDS, ids=[f"{bridge.__name__.split('.')[-1]}-{name}" for bridge, name, _ in KINDS]
)
def host(request, tokenizer):
    bridge, architecture, settings = request.param
    return tiny_host(bridge, tokenizer, architecture=architecture, **settings)


def assert_greedy(host, prompt, result):
    start, digits = host.tokenizer.encode(prompt), host.tokenizer.convert_tokens_to_ids(list("0123456789"))
    picks = [at for at, token in enumerate(result.tokens) if token in digits]
    best = [digits[np.argmax(host.logits(start + result.tokens[:at])[-1, digits])] for at in picks]
    assert len(picks) == 3 and [result.tokens[at] for at in picks] == best


def test_rank_equals_a_plain_pass(host):
    prompt = "A prompt that is a good deal longer than the window"
    options = [" big red car", " big red hat", " big", " small car", " small blue hat of mine"]
    assert_same_ranking(host.rank(prompt, options), brute_force(host, prompt, options), tolerance=1e-3)


def test_rank_reads_the_prompt_at_most_twice(host):
    # The first has no cache, and the second shows only in a pass that its state is in its layers.
    limit = 16 if type(host.model).__name__.startswith(("OpenAIGPT", "RecurrentGemma")) else 2
    options = [f" {size} {colour} car" for size in ("big", "small") for colour in ("red", "blue", "green")]
    with passes_of(host.model) as passes:
        host.rank(" a" * 40, options)
    assert sum(length > 30 for length in passes) <= limit


def test_forced_tokens_and_lists_equal_a_plain_pass(host):
    for prompt, result in zip(PROMPTS, host.generate(PROMPTS, COUNTING), strict=True):
        assert_greedy(host, prompt, result)
    assert_greedy(host, PROMPTS[1], host.generate(PROMPTS[1], COUNTING))


def test_rows_that_end_early_leave_the_others_alone(host):
    digits = lx.regex("[0-9]{3}|[0-4][0-9]{5}|[5-9]")
    prompts = [*PROMPTS, "7", "1 2"]
    assert host.generate(prompts, digits, parallel=3) == [host.generate(each, digits) for each in prompts]


def test_drafts_and_a_common_prefix_change_nothing(host):
    prompts, letters = ["a b " * 10 + ending for ending in ("c", "d e", "f")], lx.regex("( [ab]){8}")
    expected = [host.generate(each, letters, fast_forward=False) for each in prompts]
    assert host.generate(prompts, letters, parallel=2) == [host.generate(each, letters) for each in prompts] == expected


@pytest.mark.parametrize("bridge", [hf, mlx])
def test_threads_share_passes_and_their_prefix(bridge, tokenizer):
    host, digits, barrier = tiny_host(bridge, tokenizer), lx.regex("[0-9]{40}"), threading.Barrier(4)
    prompts = [" a" * 40 + f" {number}" for number in range(4)]
    expected = [host.generate(each, digits, fast_forward=False) for each in prompts]
    with passes_of(host.model) as passes:
        assert host.generate(prompts, digits, parallel=2) == expected
    assert sum(length > 30 for length in passes) == 1

    def answer(prompt):
        barrier.wait()
        return host.generate(prompt, digits, fast_forward=False)

    with passes_of(host.model) as passes, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, prompts)) == expected
    assert len(passes) < 0.8 * 4 * 40


@pytest.mark.parametrize("own_loop", [False, True], ids=["one loop", "host's loop"])
def test_a_call_between_the_reads_of_a_stream_changes_neither(host, own_loop):
    options = {"logits_processor" if host.bridge is hf else "logits_processors": [lambda _, scores: scores]}
    options, digits = options if own_loop else {}, lx.regex("[0-9]{6}")
    expected, other = host.generate(PROMPTS[1], digits, **options), host.generate(PROMPTS[2], digits, **options)
    for last in host.stream(PROMPTS[1], digits, **options):  # noqa: B007
        assert host.generate(PROMPTS[2], digits, **options) == other
    assert last == expected
