"""What the benchmarks share: the data, the models' tokenizers and the form of a result."""

import json
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import llama_cpp

from scripts.datasets import DATA, Row, read_set


class Figure(NamedTuple):
    measure: str
    ours: float
    peer: str
    theirs: float
    unit: str
    target: float | None = None
    """The largest ratio of ours to theirs that we accept."""


Figures = Iterator[Figure]


@cache
def tokenizer(name: str = "llama-bpe") -> llama_cpp.Llama:
    return llama_cpp.Llama(str(DATA / "vocab" / f"{name}.gguf"), vocab_only=True, verbose=False)


def tokenize(text: str, name: str = "llama-bpe") -> list[int]:
    data = text.encode()
    tokens = (llama_cpp.llama_token * (len(data) + 1))()
    count = llama_cpp.llama_tokenize(tokenizer(name)._model.vocab, data, len(data), tokens, len(tokens), False, False)
    return list(tokens[:count])


def written(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False)


def maskbench(every: int) -> list[Row]:
    return list(read_set("maskbench"))[::every]


def instances(row: Row, vocabulary: str = "llama-bpe") -> list[tuple[list[int], bool]]:
    """Each instance's tokens, and whether it is valid."""
    texts = ((written(test["data"]), test["valid"]) for test in row["tests"])
    return [(tokenize(text.encode(errors="replace").decode(), vocabulary), valid) for text, valid in texts]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
