"""The models that the tests run on: a real one, and tiny ones with a chosen vocabulary."""

import runpy
from functools import cache

from .data import ROOT


@cache
def smollm_gguf():
    """The path of SmolLM2-135M-Instruct as a GGUF file, which is converted once and then kept."""
    script = runpy.run_path(str(ROOT / "scripts" / "make_gguf.py"))
    return script["ensure_converted"](script["default_path"]())


def write_gguf(path, tokens, *, weights=False, model="gpt2", **tokenizer):
    """A GGUF file whose vocabulary is `tokens`, pairs of a spelling and a gguf.TokenType.

    `tokenizer` gives further tokenizer.ggml keys. With `weights` it holds a tiny random network, which runs thousands
    of steps a second and has no wish to stop.
    """
    import gguf
    import numpy as np

    width = 32
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(4096)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(width)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model(model)
    writer.add_token_list([spelling for spelling, _ in tokens])
    writer.add_token_types([int(kind) for _, kind in tokens])
    writer.add_chat_template("{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}<|im_start|>")
    for key, value in tokenizer.items():
        add = {str: writer.add_string, int: writer.add_uint32, bool: writer.add_bool, list: writer.add_array}
        add[type(value)](f"tokenizer.ggml.{key}", value)
    if weights:
        rng = np.random.default_rng(0)
        writer.add_tensor("token_embd.weight", rng.normal(0, 1, (len(tokens), width)).astype(np.float32))
        writer.add_tensor("output.weight", rng.normal(0, 0.3, (len(tokens), width)).astype(np.float32))
        for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
            writer.add_tensor(f"{name}.weight", np.ones(width, np.float32))
        for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
            writer.add_tensor(f"blk.0.{name}.weight", rng.normal(0, 0.2, (width, width)).astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
