"""`serve` with 16 clients, beside the same list in one call of `generate`. Each way starts on a newly loaded model."""

import os
from concurrent.futures import ThreadPoolExecutor

import llamacpp_ext as lx
from tests.support.serving import serving

from .common import Figure, Figures, seconds
from .throughput import MAX_TOKENS, Messages, extractions, model_path, timed

CLIENTS = 16


def beside_generate(every: int) -> Figures:
    prompts, schema = extractions(every)

    def listed() -> float:
        return timed(lambda llm: lx.generate(llm, prompts, schema, max_tokens=MAX_TOKENS, parallel=CLIENTS))

    def served(stream: bool) -> float:
        def ask(messages: Messages) -> None:
            fields = {"json_schema": schema, "temperature": 0, "max_tokens": MAX_TOKENS, "stream": stream}
            front.chat(messages=messages, **fields).raise_for_status()

        flags = ["--model", model_path(), "--threads", os.cpu_count(), "--context", 512]
        with serving(*flags) as front, ThreadPoolExecutor(CLIENTS) as clients:
            front.http.post("/v1/completions", json={"prompt": "Warm", "max_tokens": 2}).raise_for_status()
            return seconds(lambda: list(clients.map(ask, prompts)))

    whole, theirs, streamed = served(stream=False), listed(), served(stream=True)
    yield Figure(f"`serve`, {CLIENTS} clients", whole, "the list through `generate`", theirs, "s", 1.2)
    yield Figure(f"`serve`, {CLIENTS} streams", streamed, "the list through `generate`", theirs, "s")
