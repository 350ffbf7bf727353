"""The time to whole answers on a real model: a list in one call, and drafts, beside llama-cpp-python's own grammar.

Each way gets a newly loaded model, so none starts with a cached prompt or with what drafts have learnt.
"""

import os
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import llama_cpp

import llamacpp_ext as lx
from llamacpp_ext._generation import generation
from llamacpp_ext._generation.drafts import Drafter
from scripts.datasets import read_set
from scripts.make_gguf import default_path, ensure_converted

from .common import Figure, Figures, seconds

COUNT = 64
MAX_TOKENS = 96
STORY = {"type": "object", "properties": {"story": {"type": "string"}}, "required": ["story"]}
Messages = list[dict[str, str]]


def extractions(every: int) -> tuple[list[Messages], dict[str, Any]]:
    task = next(read_set("snips"))
    schema = task["schema"] | {"required": list(task["schema"]["properties"])}
    fields = "\n".join(f"- {name}: {field['description']}" for name, field in schema["properties"].items())
    system = {"role": "system", "content": f"Extract these fields from the user's request, as a JSON object.\n{fields}"}
    return [[system, {"role": "user", "content": item["text"]}] for item in task["items"][:COUNT:every]], schema


def model_path() -> str:
    return os.environ.get("LLAMACPP_EXT_BENCHMARK_MODEL") or str(ensure_converted(default_path()))


def timed(work: Callable[[Any], object]) -> float:
    llm = llama_cpp.Llama(model_path(), n_threads=os.cpu_count(), verbose=False)
    llm("Warm", max_tokens=2)
    return seconds(lambda: work(llm))


def one_by_one(prompts: list[Messages], schema: dict[str, Any], **options: Any) -> float:
    return timed(lambda llm: [lx.generate(llm, each, schema, max_tokens=MAX_TOKENS, **options) for each in prompts])


def forced_only(prompts: list[Messages], schema: dict[str, Any], **options: Any) -> float:
    """With no drafts, and without the passes that repairs and the fair budget add."""
    with patch.object(Drafter, "of", lambda _: None), patch.object(generation, "can_be_edited", lambda _: False):
        return one_by_one(prompts, schema, **options)


@contextmanager
def decoding_times() -> Iterator[list[float]]:
    def decode(*arguments: Any) -> int:
        status: list[int] = []
        times.append(seconds(lambda: status.append(real(*arguments))))
        return status[0]

    times: list[float] = []
    real = llama_cpp.llama_decode
    with patch.object(llama_cpp, "llama_decode", decode):
        yield times


def whole_answers(every: int) -> Figures:
    prompts, schema = extractions(every)
    options = {"response_format": {"type": "json_object", "schema": schema}, "temperature": 0, "max_tokens": MAX_TOKENS}
    theirs = timed(lambda llm: [llm.create_chat_completion(each, **options) for each in prompts])
    forced = forced_only(prompts, schema)
    listed = timed(lambda llm: lx.generate(llm, prompts, schema, max_tokens=MAX_TOKENS))
    yield Figure("The list in one call", listed, "llama-cpp-python's grammar, one by one", theirs, "s", 0.2)
    yield Figure("The list in one call", listed, "one by one, forced tokens only", forced, "s", 0.35)
    yield Figure("One by one, with drafts", one_by_one(prompts, schema), "the same", forced, "s", 0.75)

    with decoding_times() as times:
        whole = timed(lambda llm: lx.generate(llm, prompts, schema, max_tokens=MAX_TOKENS, parallel=16))
    yield Figure("The list, at 16 sequences", whole, "llama-cpp-python's grammar, one by one", theirs, "s")
    yield Figure("Time outside llama.cpp, at 16 sequences", whole - sum(times), "the whole call", whole, "s", 0.05)


def free_form(every: int) -> Figures:
    prompts = [[{"role": "user", "content": f"Invent story number {n}, as JSON."}] for n in range(0, 16, every)]
    pairs = [(way, part) for part in (prompts[::2], prompts[1::2]) for way in (one_by_one, forced_only)]
    first, first_plain, second, second_plain = (way(part, STORY, temperature=1.0, seed=0) for way, part in pairs)
    drafted, plain = first + second, first_plain + second_plain
    yield Figure("Free-form strings, with drafts", drafted, "forced tokens only", plain, "s", 1.05)


def memory(every: int) -> Figures:
    """The answers are one token long, so that the prompts' number is all that grows."""

    def peak_after(llm: Any, count: int) -> float:
        lx.generate(llm, [f"{number} is" for number in range(count)], lx.choice([" odd", " even"]))
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3

    peaks: list[float] = []
    timed(lambda llm: peaks.extend(peak_after(llm, count // every) for count in (1000, 10_000)))
    yield Figure("Peak memory, 10,000 prompts", peaks[1], "1,000", peaks[0], "MB", 1.05)
