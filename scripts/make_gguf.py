"""Print the path of SmolLM2-135M-Instruct as a GGUF file, downloading and converting it the first time.

Usage: python scripts/make_gguf.py [OUT.gguf]

Without an argument the file is kept in $LLAMACPP_EXT_CACHE, by default ~/.cache/llamacpp-ext. The model is published
as bfloat16 safetensors only, which numpy alone can turn into float16: torch is not needed.
"""

import json
import os
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def default_path() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("LLAMACPP_EXT_CACHE") or user_cache / "llamacpp-ext") / "smollm2-135m-instruct-f16.gguf"


def ensure_converted(path: Path) -> Path:
    """The file appears whole or not at all, so an interrupted or concurrent run leaves nothing broken."""
    if not path.exists():
        print(f"Converting {REPOSITORY} to {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            convert(Path(scratch, path.name))
            Path(scratch, path.name).replace(path)
    return path


def convert(path: Path, dtype: type[np.floating] = np.float16) -> None:
    config = download_json("config.json")
    writer = gguf.GGUFWriter(path, arch="llama")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16 if dtype is np.float16 else gguf.LlamaFileType.ALL_F32)
    describe_network(writer, config)
    describe_tokenizer(writer, download_json("tokenizer.json"), download_json("tokenizer_config.json"))
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weights in read_safetensors(Path(hf_hub_download(REPOSITORY, "model.safetensors"))):
        layer = name.removesuffix(".weight")
        if heads := rotated_heads.get(layer.rpartition(".")[2]):
            weights = pair_rotary_halves(weights, heads)
        # llama.cpp wants the norms, which are the only vectors, in float32.
        writer.add_tensor(f"{names[layer]}.weight", weights.astype(dtype) if weights.ndim > 1 else weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_name(REPOSITORY.partition("/")[2])
    for add, key in [
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_vocab_size, "vocab_size"),
    ]:
        add(config[key])


def describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], settings: dict[str, Any]) -> None:
    entries = {token: (text, gguf.TokenType.NORMAL) for text, token in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        entries[added["id"]] = (added["content"], kind)
    texts, kinds = zip(*(entries[token] for token in range(len(entries))), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(texts)
    writer.add_token_types(kinds)
    writer.add_token_merges(
        [" ".join(pair) if isinstance(pair, list) else pair for pair in tokenizer["model"]["merges"]]
    )
    for add, key in [
        (writer.add_bos_token_id, "bos_token"),
        (writer.add_eos_token_id, "eos_token"),
        (writer.add_pad_token_id, "pad_token"),
        (writer.add_unk_token_id, "unk_token"),
    ]:
        add(texts.index(settings[key]))
    writer.add_add_bos_token(False)
    writer.add_chat_template(settings["chat_template"])


def read_safetensors(path: Path) -> Iterator[tuple[str, npt.NDArray[np.float32]]]:
    """A bfloat16 is the upper half of a float32."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        for name, tensor in json.loads(file.read(header_size)).items():
            if name == "__metadata__":
                continue
            if tensor["dtype"] != "BF16":
                raise ValueError(f"{path}: {name} is {tensor['dtype']}, but only BF16 is converted.")
            start, end = tensor["data_offsets"]
            file.seek(8 + header_size + start)
            halves = np.frombuffer(file.read(end - start), "<u2")
            yield name, np.left_shift(halves, 16, dtype=np.uint32).view(np.float32).reshape(tensor["shape"])


def pair_rotary_halves(weights: npt.NDArray[np.float32], heads: int) -> npt.NDArray[np.float32]:
    """The checkpoint keeps the two rows that rotate together half a head apart. llama.cpp wants them adjacent."""
    first, second = np.split(weights.reshape(heads, -1, weights.shape[1]), 2, axis=1)
    return np.stack([first, second], axis=2).reshape(weights.shape)


def download_json(name: str) -> Any:
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_bytes())


if __name__ == "__main__":
    if len(sys.argv) > 2 or sys.argv[-1].startswith("-"):
        sys.exit(__doc__)
    print(ensure_converted(Path(sys.argv[1]) if len(sys.argv) == 2 else default_path()))
