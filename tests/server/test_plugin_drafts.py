"""The plugin under speculative decoding, which clones the sampler at each step and may restore it.

Only newer servers sample their drafts and read the mask by position. To run that part, build one with
`scripts/build_llama_server`, and set LLAMACPP_EXT_NEWER_LLAMA_SERVER to it.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import llamacpp_ext as lx
from tests.llama.conftest import write_tiny
from tests.support.servers import real_server

NEWER = os.environ.get("LLAMACPP_EXT_NEWER_LLAMA_SERVER")
# About half of all tokens are allowed in the string, so the server both accepts and refuses its first samples.
NOTE = lx.json_schema(
    {"properties": {"text": {"type": "string", "pattern": "^[ -~]{20,}$"}}, "required": ["text"], "type": "object"}
)


@pytest.mark.parametrize("architecture", ["llama", "qwen35"], ids=["cut back", "restored"])
@pytest.mark.parametrize(
    ("program", "options"),
    [
        (None, ()),
        pytest.param(
            NEWER,
            ("--spec-draft-sampling", "probabilistic"),
            marks=pytest.mark.skipif(not NEWER, reason="set LLAMACPP_EXT_NEWER_LLAMA_SERVER; see this file"),
        ),
    ],
    ids=["greedy drafts", "sampled drafts"],
)
def test_drafts_never_get_past_the_mask_or_the_budget(tmp_path, architecture, program, options):
    model = write_tiny(tmp_path, architecture=architecture)
    drafting = ("-md", model, "--spec-type", "draft-simple", "--spec-draft-p-min", "0", "--spec-draft-n-max", "4")
    with (
        real_server(*drafting, "-td", "1", *options, model=model, plugin=True, program=program) as running,
        ThreadPoolExecutor(2) as pool,
    ):
        server = lx.Server(running.url)

        def through_http(seed):
            body = {"prompt": "p", "grammar": NOTE.to_gbnf(60), "n_predict": 60, "temperature": 1.0, "seed": seed}
            return httpx.post(f"{running.url}/completion", json=body, timeout=300, trust_env=False).json()

        def through_the_client(seed):
            """The context has room for about 55 tokens."""
            return server.generate("p" * 200, NOTE, temperature=1.0, seed=seed)

        count = 30 if program else 4
        replies, results = list(pool.map(through_http, range(count))), list(pool.map(through_the_client, range(count)))
    assert all(NOTE.matches(reply["content"]) and reply["stop_type"] == "eos" for reply in replies)
    drafted, accepted = (sum(reply["timings"][name] for reply in replies) for name in ("draft_n", "draft_n_accepted"))
    assert 0 < accepted < drafted
    assert all(result.value == json.loads(bytes(result.tokens)) for result in results if max(result.tokens) < 256)
    assert any(result.finish_reason == "budget" for result in results)
