"""Forced tokens: whether they are the tokenizer's own, and what they save on a real model."""

import statistics
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import product

from pydantic import BaseModel

import llamacpp_ext as lx
from scripts.datasets import Row
from scripts.make_gguf import default_path, ensure_converted

from .common import Figure, Figures, instances, maskbench, seconds, tokenizer


def count_instance_runs(tables: lx.TokenTables, tokens: list[int]) -> tuple[int, int]:
    """The forced runs in an instance that are the tokenizer's own tokens, and all of them."""
    matcher, agreeing, runs, at = tables.matcher(), 0, 0, 0
    while at < len(tokens):
        forced = matcher.forced_tokens()
        agrees = bool(forced) and forced == tokens[at : at + len(forced)]
        agreeing, runs = agreeing + agrees, runs + bool(forced)
        for token in forced if agrees else tokens[at : at + 1]:
            matcher.advance(token)
            at += 1
    return agreeing, runs


def count_runs(rows: Sequence[Row], vocabulary: lx.Vocabulary) -> tuple[int, int]:
    """The same over the valid instances that their schemas accept, with and without extra keys."""
    counts = []
    for row in rows:
        with suppress(lx.ConstraintError, lx.LimitError):
            tables = lx.json_schema(row["schema"], extra_keys=True).compile(vocabulary)
            closed = lx.json_schema(row["schema"]).compile(vocabulary)
            for (tokens, valid), each in product(instances(row), (tables, closed)):
                with suppress(lx.TokenError):
                    counts += [count_instance_runs(each, tokens)] if valid else []
    return sum(agreeing for agreeing, _ in counts), sum(runs for _, runs in counts)


def agreement(every: int) -> Figures:
    agreeing, runs = count_runs(maskbench(every), lx.vocabulary(tokenizer()))
    yield Figure("Forced runs that are not the tokenizer's own", runs - agreeing, "all forced runs", runs, "", 0.01)


class Review(BaseModel):
    mentions_a_problem_with_the_delivery_time: bool
    customer_would_recommend_the_product_to_others: bool
    contains_personally_identifiable_information: bool
    requires_a_follow_up_from_customer_support: bool


def real_model() -> lx.Llama:
    return lx.Llama(str(ensure_converted(default_path())), verbose=False)


def generation(every: int) -> Figures:
    llm = real_model()
    prompt = "The parcel came a week late. Here is a long and detailed analysis of this review, point by point:\n"
    constrained = partial(lx.generate, llm, prompt, Review, max_tokens=200)
    count = len(constrained().tokens)
    free = partial(lx.generate, llm, prompt, None, max_tokens=count)
    if len(free().tokens) != count:
        raise SystemExit("The free text ended early, so it cannot be compared.")
    ours, theirs = map(statistics.median, zip(*((seconds(constrained), seconds(free)) for _ in range(5)), strict=True))
    yield Figure(
        "`generate`, four boolean fields", ours * 1e3, f"{count} unconstrained tokens", theirs * 1e3, "ms", 0.75
    )
