"""The models that the tests run on: a real one, and tiny ones with a chosen vocabulary."""

import runpy
from functools import cache

from .data import ROOT

TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}<|im_start|>"
ARCHITECTURES = {"plain": "llama", "sliding": "gemma3", "recurrent": "mamba", "hybrid": "qwen35"}
WIDTH = 32


@cache
def smollm_gguf():
    """The path of SmolLM2-135M-Instruct as a GGUF file, which is converted once and then kept."""
    script = runpy.run_path(str(ROOT / "scripts" / "make_gguf.py"))
    return script["ensure_converted"](script["default_path"]())


def smollm_q8(folder):
    """The same model in Q8_0, on which conda-forge's llama-server is several times faster."""
    import llama_cpp

    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype, settings.nthread = llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, 1
    path = folder / "q8.gguf"
    assert llama_cpp.llama_model_quantize(bytes(smollm_gguf()), bytes(path), settings) == 0
    return path


def write_gguf(
    path,
    tokens,
    *,
    weights=False,
    context_length=4096,
    model="gpt2",
    architecture="llama",
    template=TEMPLATE,
    **tokenizer,
):
    """A GGUF file whose vocabulary is `tokens`, pairs of a spelling and a gguf.TokenType.

    `tokenizer` gives further tokenizer.ggml keys. With `weights` it holds a tiny random network, which runs thousands
    of steps a second and has no wish to stop.
    """
    import gguf
    import numpy as np

    width = WIDTH
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(1 if architecture == "llama" else 2)
    writer.add_context_length(context_length)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_head_count(int(architecture != "mamba"))
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model(model)
    writer.add_token_list([spelling for spelling, _ in tokens])
    writer.add_token_types([int(kind) for _, kind in tokens])
    writer.add_chat_template(template)
    for key, value in tokenizer.items():
        add = {str: writer.add_string, int: writer.add_uint32, bool: writer.add_bool, list: writer.add_array}
        add[type(value)](f"tokenizer.ggml.{key}", value)
    if weights:
        rng = np.random.default_rng(0)
        writer.add_tensor("token_embd.weight", rng.normal(0, 1, (len(tokens), width)).astype(np.float32))
        writer.add_tensor("output.weight", rng.normal(0, 0.3, (len(tokens), width)).astype(np.float32))
        writer.add_tensor("output_norm.weight", np.ones(width, np.float32))
        for layer, shapes in enumerate(_layers(writer, architecture)):
            for name, shape in shapes.items():
                constant = 1 if "norm" in name else -0.1 if name == "ssm_a" else None
                values = rng.normal(0, 0.2, shape) if constant is None else np.full(shape, constant)
                suffix = "" if name in ("ssm_a", "ssm_d") or "." in name else ".weight"
                writer.add_tensor(f"blk.{layer}.{name}{suffix}", values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _layers(writer, architecture):
    """The shapes of each layer's tensors. Adds the settings that go with them."""
    square, line = (WIDTH, WIDTH), (WIDTH,)
    attention = dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), square)
    common = {"attn_norm": line} | dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), square)
    if architecture == "llama":
        return [attention | common | {"ffn_norm": line}]
    attention |= {"attn_q_norm": line, "attn_k_norm": line}
    common |= {"post_attention_norm": line}
    if architecture == "gemma3":
        writer.add_sliding_window(16)
        writer.add_uint32("gemma3.attention.sliding_window_pattern", 2)
        return [attention | common | {"ffn_norm": line, "post_ffw_norm": line}] * 2
    inner = 2 * WIDTH if architecture == "mamba" else WIDTH
    for name, value in {"conv_kernel": 4, "inner_size": inner, "state_size": 16, "time_step_rank": 2}.items():
        writer.add_uint32(f"{architecture}.ssm.{name}", value)
    if architecture == "mamba":
        mixer = {"ssm_in": (2 * inner, WIDTH), "ssm_conv1d": (inner, 4), "ssm_x": (34, inner), "ssm_dt": (inner, 2)}
        vectors = dict.fromkeys(("ssm_conv1d.bias", "ssm_dt.bias", "ssm_d"), (inner,))
        return [mixer | vectors | {"attn_norm": line, "ssm_a": (inner, 16), "ssm_out": (WIDTH, inner)}] * 2
    for name, value in {"ssm.group_count": 2, "full_attention_interval": 2, "rope.dimension_count": 16}.items():
        writer.add_uint32(f"qwen35.{name}", value)
    writer.add_array("qwen35.rope.dimension_sections", [4, 2, 2, 0])
    mixer = {"attn_qkv": (96, WIDTH), "ssm_conv1d": (96, 4), "ssm_dt.bias": (2,), "ssm_a": (2,), "ssm_norm": (16,)}
    gates = {"attn_gate": square, "ssm_out": square, "ssm_beta": (2, WIDTH), "ssm_alpha": (2, WIDTH)}
    return [mixer | gates | common, attention | common | {"attn_q": (2 * WIDTH, WIDTH)}]
