"""One llama-server binary with the plugin and without it, on SmolLM2-135M-Instruct with one thread.

The two servers take turns. A figure is a server's CPU time, which a busy machine changes less than the wait.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import pytest

import llamacpp_ext as lx
from tests.support.models import smollm_q8
from tests.support.servers import RealServer, real_server, server_program

from .choices import phrases
from .common import Figure, Figures, maskbench

SCHEMA_SAMPLE = 150
TOKENS = 24
AMPLE_BUDGET = 100_000
OPTIONS = 20_000
PICKS = 10
PEER = "without the plugin"

Request = Callable[[str], str]
"""From a server's URL to its answer."""


def cpu_milliseconds(server: RealServer) -> float:
    """Linux makes the id of a process's CPU clock from its pid, as clock_getcpuclockid does."""
    return time.clock_gettime(~server.process.pid << 3 | 2) * 1e3


@contextmanager
def both_servers() -> Iterator[tuple[RealServer, RealServer]]:
    with tempfile.TemporaryDirectory() as folder:
        start = partial(real_server, "-np", "1", model=smollm_q8(Path(folder)))
        with start(plugin=True) as ours, start(plugin=False) as theirs:
            yield ours, theirs


def compare(measure: str, servers: Sequence[RealServer], requests: Sequence[Request], target: float | None) -> Figure:
    """Only the requests that both answer alike count, so that the model does the same work on both."""
    alike = []
    for number, request in enumerate(requests):
        times, answers = {}, set()
        for server in servers[:: -1 if number % 2 else 1]:
            before = cpu_milliseconds(server)
            answers.add(request(server.url))
            times[server] = cpu_milliseconds(server) - before
        if len(answers) == 1:
            alike.append([times[server] for server in servers])
    print(f"{measure}: {len(alike)} of {len(requests)} answers are alike.", file=sys.stderr)
    ours, theirs = (sum(column) / len(alike) for column in zip(*alike, strict=True))
    return Figure(measure, ours, PEER, theirs, "ms", target)


def complete(url: str, **fields: Any) -> Any:
    body = {"n_predict": TOKENS, "temperature": 0, **fields}
    return httpx.post(f"{url}/completion", json=body, timeout=600, trust_env=False).raise_for_status().json()


def through_http(prompt: str, grammar: str, url: str) -> str:
    return str(complete(url, prompt=prompt, grammar=grammar)["content"])


def beside_free_text(server: RealServer, prompts: list[str], grammar: str) -> Figure:
    """The model's own time for as many tokens, below which no sampler can go."""
    ours = free = 0.0
    for prompt in prompts:
        start = cpu_milliseconds(server)
        count = complete(server.url, prompt=prompt, grammar=grammar, cache_prompt=False)["tokens_predicted"]
        middle = cpu_milliseconds(server)
        complete(server.url, prompt=prompt, n_predict=count, ignore_eos=True, cache_prompt=False)
        ours, free = ours + middle - start, free + cpu_milliseconds(server) - middle
    return Figure("The same", ours / len(prompts), "as many tokens with no grammar", free / len(prompts), "ms")


def exported_schemas(every: int) -> Iterator[str]:
    """The budget is never reached, since it would change the answers."""
    for row in maskbench(every * SCHEMA_SAMPLE):
        with suppress(lx.Error):
            yield lx.json_schema(row["schema"]).to_gbnf(AMPLE_BUDGET)


def beside_stock(every: int) -> Figures:
    try:
        server_program()
    except pytest.skip.Exception as reason:
        print(f"The plugin is not measured: {reason}", file=sys.stderr)
        return
    options = lx.choice(phrases(OPTIONS))
    prompts = [f"Phrase {number}:" for number in range(PICKS)]
    with both_servers() as servers:
        clients = {server.url: lx.Server(server.url) for server in servers}
        for client in clients.values():
            client.generate("A", lx.choice(["b"]))

        def through_the_client(prompt: str, url: str) -> str:
            return clients[url].generate(prompt, options, max_tokens=64, temperature=0).text

        requests = [partial(through_http, "An example, as JSON:", grammar) for grammar in exported_schemas(every)]
        yield compare("A request with a real schema", servers, requests, 1)
        requests = [partial(through_the_client, prompt) for prompt in prompts]
        yield compare(f"{OPTIONS:,} choices through `lx.Server`", servers, requests, 0.5)
        grammar = options.to_gbnf(AMPLE_BUDGET)
        requests = [partial(through_http, prompt, grammar) for prompt in prompts]
        yield compare(f"{OPTIONS:,} choices as an exported file", servers, requests, 0.5)
        yield beside_free_text(servers[0], prompts, grammar)
        plain = "root ::= " + " | ".join(map(json.dumps, phrases(OPTIONS)))
        grammars = {servers[0].url: grammar, servers[1].url: plain}
        requests = [lambda url, prompt=prompt: through_http(prompt, grammars[url], url) for prompt in prompts[:3]]
        yield compare("The same", servers, requests, None)._replace(peer=f"{PEER}, as one plain alternation")
