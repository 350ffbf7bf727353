"""Sends `serve` many requests at once, with changing schemas, bad requests and disconnects, on a tiny random model.

python -m scripts.check_serve [--requests 2000] [--clients 50] [--constraints N] [--back-end model|server]

It fails if a reply is neither valid nor a clear error, or if the server still grows in the second half of the run.
Each request has a new constraint, so the engine's caches go on filling, up to their limits. With --constraints, that
many take turns, which tells a leak from a cache.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import jsonschema

from tests.llama.conftest import write_tiny
from tests.support.serving import Front, chat_body, front_of

from .check_memory import TOLERATED_GROWTH, schema

Fields = dict[str, Any]
PATH = "/v1/chat/completions"
BAD_FIELDS: list[Fields] = [
    {"messages": []},
    {"temperature": "hot"},
    {"logprobs": True},
    {"json_schema": {"type": "strng"}},
    {"json_schema": {"const": "x" * 100}},
    {"grammar": "root ::= ("},
    {"structured_outputs": {"regex": "(a"}},
    {"tools": [{"type": "function"}]},
    {"messages": [{"role": "user", "content": "long " * 1000}]},
]


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)
    """The server's resident memory after each tenth of the requests."""


def constrained(number: int, rng: random.Random) -> tuple[Fields, Callable[[str], object]]:
    """The fields for the constraint of this number, and a check that is not ours."""
    made, pattern = schema(number), f"{number}-[a-f]+!"
    tool = {"type": "function", "function": {"name": f"f{number}", "parameters": made}}

    def fits(text: str) -> bool:
        return jsonschema.Draft202012Validator(made).is_valid(json.loads(text))

    return rng.choice(
        [
            ({"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": made}}}, fits),
            ({"json_schema": made}, fits),
            ({"tools": [tool], "tool_choice": tool, "max_tokens": 120}, fits),
            ({"structured_outputs": {"regex": pattern}}, re.compile(pattern).fullmatch),
            ({"grammar": f'root ::= "{number}-" [a-f]+ "!"'}, re.compile(pattern).fullmatch),
        ]
    )


def text_of(response: httpx.Response, is_stream: bool) -> str:
    """The content, or the arguments of the call."""
    if is_stream:
        *chunks, done = re.findall("^data: (.*)$", response.text, re.MULTILINE)
        assert done == "[DONE]"
        parts = [json.loads(chunk)["choices"][0]["delta"] for chunk in chunks]
    else:
        parts = [response.json()["choices"][0]["message"]]
    calls = "".join(call["function"]["arguments"] for part in parts for call in part.get("tool_calls", ()))
    return calls or "".join(part.get("content") or "" for part in parts)


def send(front: Front, constraints: int, number: int) -> str:
    """What became of the request. Raises if its reply is wrong."""
    rng = random.Random(number)
    (fields, is_valid), is_stream, fate = constrained(number % constraints, rng), rng.random() < 0.5, rng.random()
    body = chat_body(f"Request {number}.", stream=is_stream, seed=number, **fields)
    if fate < 0.1:
        endless = chat_body(stream=is_stream, max_tokens=900, structured_outputs={"regex": "[a-z]{800}"})
        timeout = httpx.Timeout(60, read=rng.uniform(0.001, 0.5))
        with suppress(httpx.ReadTimeout), front.http.stream("POST", PATH, json=endless, timeout=timeout):
            pass
        return "left"
    if fate < 0.25:
        whole = json.dumps(chat_body(stream=is_stream) | rng.choice(BAD_FIELDS))
        response = front.http.post(PATH, content=whole if fate < 0.22 else whole[: rng.randrange(len(whole))])
        assert response.status_code == 400 and response.json()["error"]["message"], response.text
        return "refused"
    response = front.http.post(PATH, json=body)
    assert response.status_code == 200 and is_valid(text_of(response, is_stream)), response.text
    return "valid"


def attempt(front: Front, constraints: int, number: int) -> str | Exception:
    try:
        return send(front, constraints, number)
    except Exception as error:
        return error


def resident_megabytes(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1e3


def run(back_end: str, requests: int, clients: int, constraints: int = sys.maxsize) -> Tally:
    tally = Tally()
    with (
        tempfile.TemporaryDirectory() as folder,
        front_of(back_end, write_tiny(Path(folder)), 2048, "--quiet") as front,
        ThreadPoolExecutor(clients) as threads,
    ):
        outcomes = threads.map(partial(attempt, front, constraints), range(1, requests + 1))
        for number, outcome in enumerate(outcomes, 1):
            if isinstance(outcome, Exception):
                tally.faults.append(f"Request {number}: {outcome!r:.500}")
            else:
                tally.counts[outcome] += 1
            if number % max(requests // 10, 1) == 0:
                tally.megabytes.append(resident_megabytes(front.process.pid))
        front.wait_for_requests(0)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--constraints", type=int, default=sys.maxsize)
    parser.add_argument("--back-end", choices=("model", "server"), default="model")
    arguments = parser.parse_args()
    tally = run(arguments.back_end, arguments.requests, arguments.clients, arguments.constraints)
    print(*tally.faults, f"{dict(tally.counts)}, and {len(tally.faults)} faults.", sep="\n")
    print("MB after each tenth:", *(f"{size:.0f}" for size in tally.megabytes))
    first_half = tally.megabytes[: (len(tally.megabytes) + 1) // 2]
    sys.exit(bool(tally.faults) or tally.megabytes[-1] > TOLERATED_GROWTH * max(first_half))


if __name__ == "__main__":
    main()
