"""Forced tokens: whether they are the tokenizer's own, and what they save on a real model."""

import statistics
from functools import partial

from pydantic import BaseModel

import llamacpp_ext as lx
from scripts.make_gguf import default_path, ensure_converted

from .common import Figure, Figures, instances, maskbench, seconds, tokenizer


def count_runs(tables: lx.TokenTables, tokens: list[int]) -> tuple[int, int]:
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


def agreement(every: int) -> Figures:
    vocabulary = lx.vocabulary(tokenizer())
    counts = []
    for row in maskbench(every):
        try:
            tables = lx.json_schema(row["schema"]).compile(vocabulary)
        except lx.Error:
            continue
        for tokens, valid in instances(row):
            try:
                counts += [count_runs(tables, tokens)] if valid else []
            except lx.TokenError:
                continue
    agreeing, runs = map(sum, zip(*counts, strict=True))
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
    prompt = [{"role": "user", "content": "Describe this review at length, as JSON: the parcel came a week late."}]
    constrained = partial(lx.generate, llm, prompt, Review, max_tokens=200)
    count = len(constrained().tokens)
    free = partial(lx.generate, llm, prompt, None, max_tokens=count)
    if len(free().tokens) != count:
        raise SystemExit("The free text ended early, so it cannot be compared.")
    ours, theirs = map(statistics.median, zip(*((seconds(constrained), seconds(free)) for _ in range(5)), strict=True))
    yield Figure("`generate`, four boolean fields", ours * 1e3, f"{count} unconstrained tokens", theirs * 1e3, "ms", 0.75)
