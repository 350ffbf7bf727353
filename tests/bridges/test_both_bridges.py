"""`generate`, `stream` and `rank`, which behave alike on both bridges."""

import copy
import math
import subprocess
import sys

import pytest
from pydantic import BaseModel, field_validator

import llamacpp_ext as lx
from llamacpp_ext._extras import install_advice
from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridge_hosts import Host, assert_same_ranking, brute_force, tiny_host
from tests.support.bridges import (
    T5,
    Basket,
    Hero,
    Review,
    moods,
    passes_of,
    tokenizer_named,
)  # fmt: skip


@pytest.fixture(scope="module", params=[hf, mlx], ids=["transformers", "mlx"])
def bridge(request):
    return request.param


@pytest.fixture(scope="module")
def host(bridge, tokenizer):
    return tiny_host(bridge, tokenizer)


@pytest.fixture(scope="module")
def real(bridge, smollm, tokenizer, mlx_smollm):
    return Host(hf, smollm, tokenizer) if bridge is hf else Host(mlx, *mlx_smollm)


def test_only_the_documented_names_are_public(bridge):
    assert [name for name in dir(bridge) if name[0] != "_"] == [
        "extract",
        "generate",
        "logits_processor",
        "rank",
        "stream",
        "vocabulary",
    ]


@pytest.mark.parametrize(("name", "missing"), [("transformers", "torch"), ("mlx", "mlx")])
def test_a_missing_extra_gives_the_install_command(name, missing):
    program = f"import sys; sys.modules['{missing}'] = None; import llamacpp_ext.bridges.{name}"
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert install_advice(name) in error.splitlines()[-1]


@pytest.mark.parametrize("fast_forward", [True, False])
@pytest.mark.parametrize("spare", [0, 1, 6])
def test_a_random_model_finishes_within_any_budget(host, spare, fast_forward):
    budget = lx.json_schema(Hero).compile(host.vocabulary()).min_tokens + spare
    result = host.generate("A hero:", Hero, max_tokens=budget, temperature=1.0, seed=spare, fast_forward=fast_forward)
    assert result.value == Hero.model_validate_json(result.text)
    assert len(result.tokens) < budget
    assert b"".join(host.vocabulary().pieces[token] for token in result.tokens).decode() == result.text


@pytest.mark.parametrize("fast_forward", [True, False])
def test_finish_reasons(host, fast_forward):
    def reasons(spec, max_tokens):
        options = {"max_tokens": max_tokens, "fast_forward": fast_forward}
        *partial, last = host.stream("A", spec, **options)
        assert last == host.generate("A", spec, **options)
        assert {result.finish_reason for result in partial} <= {None}
        return last.finish_reason

    assert reasons(lx.regex("[a-z ]+"), 6) == "budget"
    assert reasons(lx.regex("[0-9]{5}"), 6) == "stop"
    assert reasons(lx.regex("[0-9]{5}"), 100) == "stop"
    assert reasons(None, 6) == "length"


def test_a_budget_is_refused_before_any_model_work(host):
    with passes_of(host.model) as passes:
        with pytest.raises(lx.BudgetError, match=r"needs \d+ tokens"):
            host.stream("A", Hero, max_tokens=4)
        with pytest.raises(lx.BudgetError, match="context"):
            host.generate(" a" * 250, Hero, max_tokens=100)
        with pytest.raises(lx.BudgetError, match="context"):
            host.rank(" a" * 256, [" b"])
    assert not passes


@pytest.mark.parametrize("max_tokens", [None, 1000])
def test_the_budget_is_cut_to_the_context(host, max_tokens):
    result = host.generate(" a" * 250, lx.regex("[a-z ]+"), max_tokens=max_tokens)
    assert (len(result.tokens), result.finish_reason) == (5, "budget")


def test_a_list_of_prompts_gives_each_its_own_result(host):
    prompts = ["Count 1", "Count 12", [{"role": "user", "content": "Count"}], "Count 1"]
    digits = lx.regex("[0-9]{4}[a-z ]*")
    assert host.generate(prompts, digits, max_tokens=8) == [
        host.generate(each, digits, max_tokens=8) for each in prompts
    ]
    assert host.generate([], digits) == []
    assert len(host.generate(["A"], digits, max_tokens=8)) == 1


def test_seeds(host):
    def text(seed):
        return host.generate("A", max_tokens=6, temperature=1.0, top_k=1000, top_p=0.95, seed=seed).text

    streams = [host.stream("A", max_tokens=6, temperature=1.0, top_k=1000, top_p=0.95, seed=1) for _ in range(2)]
    *_, interleaved = zip(*streams, strict=True)
    assert text(1) == text(1) == interleaved[0].text == interleaved[1].text != text(2)
    assert text(None) != text(None)


@pytest.mark.parametrize("options", [{"top_k": 1}, {"top_p": 0.0}, {"top_p": 1e-9}])
def test_the_narrowest_filters_are_greedy(host, options):
    assert host.generate("A", max_tokens=4, temperature=2, **options) == host.generate("A", max_tokens=4)


def test_a_stream_shows_partial_values(host):
    results = list(host.stream("A", Review, max_tokens=100))
    assert isinstance(results[-1].value, Review)
    assert all(results[-1].text.startswith(result.text) for result in results)
    assert any(isinstance(result.value, dict) and len(result.value) == 2 for result in results)


def test_a_paused_stream_does_no_work_and_a_closed_one_stops(host):
    with passes_of(host.model) as passes:
        results = host.stream("A", lx.regex("[0-9]{100}"))
        next(results)
        assert host.generate("B", lx.regex("[0-9]")).text.isdigit()
        results.close()
    assert len(passes) <= 3


@pytest.mark.parametrize(
    "run", [lambda host, spec: host.generate("A", spec), lambda host, spec: list(host.stream("A", spec))]
)
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_exception_in_a_callback_reaches_the_caller(host, run, error):
    def options(text):
        if len(text) > 3:
            raise error
        return ["1", "2"]

    with pytest.raises(error):
        run(host, lx.dynamic(options))
    assert host.generate("A", lx.choice(["fine"])).text == "fine"


def test_dynamic(host):
    constraint = lx.dynamic(moods)
    assert all(
        constraint.matches(host.generate("Mood:", constraint, temperature=2, seed=seed).text) for seed in range(3)
    )
    with pytest.raises(lx.BudgetError) as caught:
        host.generate("Mood:", lx.dynamic(lambda text: ["1", "2"]), max_tokens=5)
    assert caught.value.text.isdigit()


def test_a_users_validator_raises_parse_error(host):
    class Never(BaseModel):
        flag: bool

        @field_validator("flag")
        @classmethod
        def refuse(cls, value):
            raise ValueError("never")

    with pytest.raises(lx.ParseError, match="never"):
        host.generate("A", Never, max_tokens=20)


def test_forced_tokens_are_the_tokenizers_own_and_share_passes(host, tokenizer):
    constraint = lx.json_schema(Review, whitespace="spaced")
    with passes_of(host.model) as passes:
        result = host.generate("A review:", constraint, max_tokens=200)
    with passes_of(host.model) as plain_passes:
        plain = host.generate("A review:", constraint, max_tokens=200, fast_forward=False)
    assert len(plain_passes) > len(plain.tokens)
    assert len(passes) < len(result.tokens) / 2
    key = tokenizer.encode("_the_product_to_")
    assert any(result.tokens[at : at + len(key)] == key for at in range(len(result.tokens)))


def test_the_model_sees_forced_tokens(host, tokenizer):
    prompt, digits = tokenizer.encode("Count up:"), tokenizer.convert_tokens_to_ids(list("0123456789"))
    result = host.generate("Count up:", lx.regex("(Here is the next of the numbers:[0-9]){3}"))
    logits = host.logits(prompt + result.tokens)[len(prompt) - 1 : -1]
    picks = [
        (token, digits[row[digits].argmax()])
        for token, row in zip(result.tokens, logits, strict=True)
        if token in digits
    ]
    assert len(picks) == 3 and all(token == best for token, best in picks)


@pytest.mark.parametrize("special", [True, False])
def test_thinking_with_tags_that_are_tokens(bridge, tokenizer, special):
    tokenizer = copy.deepcopy(tokenizer)
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=special)
    host = tiny_host(bridge, tokenizer)
    constraint = lx.thinking(lx.choice(["yes", "no"]), max_tokens=5)
    roomy = host.generate("A", constraint, max_tokens=20)
    assert roomy.value in ("yes", "no") and roomy.text.startswith("<think>") and "</think>" in roomy.text
    # There is no room here to spell the end tag out.
    hurried = host.generate("A", constraint, max_tokens=4)
    assert (hurried.tokens[:2], hurried.finish_reason) == ([49152, 49153], "budget")
    assert hurried.text == f"<think></think>{hurried.value}"


def test_phi3_keeps_its_spaces(bridge):
    tokenizer = tokenizer_named("phi-3")
    host = tiny_host(bridge, tokenizer)
    for fast_forward in (True, False):
        basket = host.generate("Fruit:", Basket, max_tokens=30, fast_forward=fast_forward)
        assert basket.value.fruits[0].value in basket.text
    free = host.generate("Hello", max_tokens=12)
    assert " " in free.text
    assert ("A" + free.text).split(" ")[1:-1] == tokenizer.decode([29909, *free.tokens]).split(" ")[1:-1]
    assert list(host.stream("Hello", max_tokens=12))[-1] == free


@pytest.mark.parametrize(
    ("prompt", "error", "message"),
    [(7, TypeError, "str or a list of messages"), ([{"content": "A"}], TypeError, "role"), ([7], TypeError, "str or")],
)
def test_bad_prompts(host, prompt, error, message):
    with pytest.raises(error, match=message):
        host.generate(prompt, Hero)


def test_swapped_arguments_and_a_processor_without_a_constraint_are_explained(host):
    for function in (host.bridge.generate, host.bridge.stream):
        with pytest.raises(TypeError, match="the model and then its tokenizer"):
            function(host.tokenizer, host.model, "A", Hero)
    with pytest.raises(lx.ConstraintError, match="not None"):
        host.logits_processor(None)


def test_rank_refuses_an_option_that_does_not_fit_the_context(host):
    with passes_of(host.model) as passes, pytest.raises(lx.BudgetError, match="context"):
        host.rank("A", [" a", " a" * 10_000])
    assert passes == []


def test_messages_need_a_template_and_an_empty_prompt_works(bridge):
    host = tiny_host(bridge, tokenizer_named("distilbert/distilgpt2"))
    with pytest.raises(lx.BackendError, match="no chat template"):
        host.generate([{"role": "user", "content": "A"}], Hero)
    assert host.generate("", lx.regex("[0-9]")).text.isdigit()


def test_rank_equals_brute_force_on_the_real_model(real):
    prompt, options = "She drove her", [" carpet", " vehicle", " car", " car home", " car keys away"]
    assert_same_ranking(real.rank(prompt, options, limit=3), brute_force(real, prompt, options)[:3])


def test_rank_hops_between_branches_and_reuses_the_cache(host):
    prompt = "Here is a long prompt." * 8
    options = [
        f" {size} {colour} {thing}"
        for size in ("big", "small")
        for colour in ("red", "blue")
        for thing in ("car", "hat")
    ]
    with passes_of(host.model) as passes:
        found = host.rank(prompt, [*options, " big"])
    assert_same_ranking(found, brute_force(host, prompt, [*options, " big"]))
    assert max(passes[2:]) <= 3


def test_rank_where_the_cache_cannot_be_cut(bridge, tokenizer):
    windowed = {"architecture": "mistral"} if bridge is hf else {"layer_types": ["sliding_attention", "full_attention"]}
    host = tiny_host(bridge, tokenizer, sliding_window=4, **windowed)
    prompt, options = "A prompt that is longer than the window", [" big red car", " big red hat", " small car"]
    assert_same_ranking(host.rank(prompt, options), brute_force(host, prompt, options))


def test_rank_on_an_encoder_decoder():
    from transformers import AutoModelForSeq2SeqLM

    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(T5), tokenizer_named(T5)
    prompt, expected = "translate English to German: Good morning.", {}
    for option in (" Guten Morgen.", " Guten Abend.", " Hallo."):
        labels = tokenizer(option, add_special_tokens=False, return_tensors="pt").input_ids
        loss = model(**tokenizer(prompt, return_tensors="pt"), labels=labels).loss
        expected[option] = math.exp(-loss.item() * labels.shape[1])
    assert_same_ranking(
        hf.rank(model, tokenizer, prompt, expected), sorted(expected.items(), key=lambda pair: -pair[1])
    )
