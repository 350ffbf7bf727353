"""The outside test sets, which live beside the project."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DATA = Path(os.environ.get("LLAMACPP_EXT_DATA", ROOT.parent / "shared" / "data"))


def data_path(name):
    """Skips the calling test where the file is absent."""
    path = DATA / name
    if not path.exists():
        pytest.skip(f"{name} is not in {DATA}; set LLAMACPP_EXT_DATA")
    return path


@cache
def read_rows(name):
    with gzip.open(data_path(name), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@cache
def real_vocabulary(name):
    """One of llama-bpe, qwen2, gemma-4 and phi-3."""
    import llamacpp_ext as lx

    return lx.Vocabulary.from_gguf(data_path(f"vocab/{name}.gguf"))
