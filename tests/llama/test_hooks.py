"""The processor and the sampler in llama-cpp-python's own calls, against each of its traps."""

import gc
import pickle
import re
import weakref

import llama_cpp
import numpy as np
import pytest
from llama_cpp.llama_speculative import LlamaDraftModel

import llamacpp_ext as lx

CODE = lx.regex(r"[a-f]{3}-[0-9]{4}")
ENDLESS = lx.regex(r"[a-z]{5,}!")
MESSAGES = [{"role": "user", "content": "Hello"}]
END_TOKENS = (256, 257)
NEVER_STOP = {**dict.fromkeys(END_TOKENS, -50), ord("!"): -50}


def complete(llm, *, chat=False, stream=False, prompt="Hello", **options):
    """The text and the finish reason."""
    options = {"max_tokens": 60, "stream": stream, **options}
    response = llm.create_chat_completion(MESSAGES, **options) if chat else llm(prompt, **options)
    choices = [chunk["choices"][0] for chunk in (response if stream else [response])]
    texts = [
        choice["delta" if stream else "message"].get("content", "") if chat else choice["text"] for choice in choices
    ]
    return "".join(texts), choices[-1]["finish_reason"]


def error_of(hook):
    return next(iter(hook.values())).error


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_a_hook_is_reused_over_calls(tiny, hooked, chat, stream):
    hook = hooked(tiny, CODE)
    outputs = [complete(tiny, chat=chat, stream=stream, seed=seed, temperature=2, **hook) for seed in range(4)]
    assert all(re.fullmatch(r"[a-f]{3}-\d{4}", text) and reason == "stop" for text, reason in outputs)
    assert len(set(outputs)) > 1
    assert error_of(hook) is None


def test_a_prompt_that_continues_the_last_call_starts_a_new_text(load, hooked):
    llm = load()
    hook = hooked(llm, CODE)
    cut, reason = complete(llm, max_tokens=4, **hook)
    assert reason == "length"
    assert CODE.matches(complete(llm, prompt="Hello" + cut, **hook)[0])


def test_an_abandoned_stream_leaves_the_hook_usable(tiny, hooked):
    hook = hooked(tiny, CODE)
    abandoned = tiny("Hello", stream=True, **hook)
    next(abandoned)
    assert CODE.matches(complete(tiny, **hook)[0])
    with pytest.raises(lx.BackendError, match="Another call"):
        next(abandoned)


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 0},
        {"temperature": -1},
        {"mirostat_mode": 1},
        {"mirostat_mode": 2},
        {"repeat_penalty": 1.5, "frequency_penalty": 1, "presence_penalty": 1, "typical_p": 0.5, "top_k": 0},
    ],
)
def test_every_later_sampler_takes_the_mask(tiny, hooked, options):
    assert CODE.matches(complete(tiny, **options, **hooked(tiny, CODE))[0])


@pytest.mark.parametrize("chat", [False, True])
def test_logit_bias_applies_and_keeps_the_constraint(tiny, hooked, chat):
    hook = hooked(tiny, CODE)
    assert CODE.matches(complete(tiny, chat=chat, logit_bias={}, **hook)[0])
    bias = {ord("c"): 100, ord("7"): 100, ord("z"): 1000}
    assert complete(tiny, chat=chat, logit_bias=bias, **hook)[0] == "ccc-7777"
    assert complete(tiny, chat=chat, **hook)[0] != "ccc-7777"


@pytest.mark.parametrize("failure", [ValueError("no options"), KeyboardInterrupt()])
def test_an_exception_in_a_callback_ends_the_output_and_is_kept(tiny, failure, caplog):
    failing = True

    def next_options(text):
        if failing and len(text) > 3:
            raise failure
        return ["x"] if len(text) < 8 else None

    processor = lx.logits_processor(tiny, lx.dynamic(next_options))
    text, _ = complete(tiny, logits_processor=processor)
    assert processor.error is failure
    assert "xxxx".startswith(text)
    assert "ended early" in caplog.text
    failing = False
    assert complete(tiny, logits_processor=processor) == ("x" * 8, "stop")
    assert processor.error is None


def test_an_exception_in_another_processor_does_not_switch_the_constraint_off(tiny):
    def broken(input_ids, scores):
        raise RuntimeError("broken")

    processor = lx.logits_processor(tiny, CODE)
    assert complete(tiny, logits_processor=[broken, *processor])[0] == ""
    assert str(processor.error) == "broken"


@pytest.mark.parametrize("replace", [lambda scores: scores - np.inf, lambda scores: np.arange(len(scores))])
def test_a_processor_that_masks_everything_or_undoes_the_mask_writes_no_junk(tiny, replace):
    processor = lx.logits_processor(tiny, CODE)

    def after(input_ids, scores):
        return replace(scores)

    # A function hides the hook from lx.Llama, which would otherwise run it last.
    processors = [lambda input_ids, scores: processor(input_ids, scores), after]
    assert complete(tiny, temperature=0, logits_processor=processors)[0] == ""
    assert "Another logits processor" in str(processor.error)


def test_python_processors_see_all_the_logits_before_the_sampler_shrinks_them(tiny):
    sizes = []

    def prefer_d(input_ids, scores):
        sizes.append(len(scores))
        scores[ord("d")] += 100
        return scores

    assert complete(tiny, logits_processor=[prefer_d], grammar=lx.sampler(tiny, CODE))[0].startswith("ddd-")
    assert set(sizes) == {tiny.n_vocab()}


class Guesser(LlamaDraftModel):
    """Drafts that are sometimes right, sometimes allowed but wrong, and sometimes forbidden."""

    def __call__(self, input_ids, /, **_):
        return np.array(list(b"-1Z" if len(input_ids) % 2 == 0 else b"a-"), np.intc)


def test_draft_tokens_do_not_move_the_matcher(load, model_class, hooked):
    plain, drafting = load(model_class), load(model_class, draft_model=Guesser(), logits_all=True)
    for prompt in ["Hello", "Hello!", "ab", "What"]:
        expected = complete(plain, prompt=prompt, temperature=0, **hooked(plain, CODE))
        assert complete(drafting, prompt=prompt, temperature=0, **hooked(drafting, CODE)) == expected


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("constraint", "expected", "preferred"),
    [
        (lx.choice(["<" + "=" * 40 + ">"]), "<" + "=" * 40 + ">", [261]),
        (lx.choice(["😀"]), "😀", [262, 263]),
        (lx.gbnf('root ::= "a" </think> "b"'), "a</think>b", [259]),
    ],
    ids=["long token", "split character", "control token"],
)
def test_the_text_is_what_the_matcher_accepted(tiny, hooked, chat, stream, constraint, expected, preferred):
    bias = dict.fromkeys(preferred, 100)
    assert complete(tiny, chat=chat, stream=stream, logit_bias=bias, **hooked(tiny, constraint))[0] == expected


def test_echo_keeps_the_prompt(tiny, hooked):
    assert complete(tiny, echo=True, **hooked(tiny, lx.choice(["!"])))[0] == "Hello!"


@pytest.mark.parametrize("end", END_TOKENS)
def test_every_end_token_is_held_back_and_then_ends(tiny, hooked, end):
    response = tiny("Hello", logit_bias={end: 100}, **hooked(tiny, lx.regex("[0-9]{3,9}")))
    assert (response["usage"]["completion_tokens"], response["choices"][0]["finish_reason"]) == (3, "stop")


@pytest.mark.parametrize(
    ("budget", "limit", "context"), [(20, 20, 512), (20, None, 512), (99, 20, 512), (999, 999, 256)]
)
def test_the_budget_is_the_least_of_the_three_limits(load, model_class, hooked, budget, limit, context):
    llm = load(model_class, n_ctx=context)
    hook = hooked(llm, ENDLESS, max_tokens=budget)
    response = llm("x" * 236, max_tokens=limit, logit_bias=NEVER_STOP, **hook)
    assert ENDLESS.matches(response["choices"][0]["text"])
    assert (response["usage"]["completion_tokens"], response["choices"][0]["finish_reason"]) == (19, "stop")


def test_too_small_a_budget_is_refused_before_any_model_work(load, model_class, hooked, passes):
    llm = load(model_class, n_ctx=256)
    with pytest.raises(lx.BudgetError, match="needs"):
        hooked(llm, CODE, max_tokens=3)
    with pytest.raises(lx.BudgetError, match="n_ctx"):
        complete(llm, prompt="x" * 253, **hooked(llm, CODE, max_tokens=50))
    assert passes == []


def test_a_call_whose_own_limit_is_too_small(load, hooked):
    plain, ours = load(), load(lx.Llama)
    hook = hooked(plain, CODE, max_tokens=50)
    assert complete(plain, max_tokens=3, **hook)[1] == "length"
    assert "needs at least 9 tokens" in str(error_of(hook))
    with pytest.raises(lx.BudgetError, match="max_tokens=3"):
        complete(ours, max_tokens=3, **hooked(ours, CODE))


def test_a_dynamic_constraint_that_runs_out_of_tokens_says_so(tiny):
    processor = lx.logits_processor(tiny, lx.dynamic(lambda text: ["x"]), max_tokens=6)
    text, _ = complete(tiny, logits_processor=processor)
    assert isinstance(processor.error, lx.BudgetError)
    assert processor.error.text == text


def test_none_is_not_taken_for_the_type_of_null(load, hooked):
    with pytest.raises(lx.ConstraintError, match="not None"):
        hooked(load(), None)


def test_the_sampler_refuses_a_dynamic_constraint(tiny):
    with pytest.raises(lx.ConstraintError, match="logits_processor"):
        lx.sampler(tiny, lx.dynamic(lambda text: None))


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_string_ends_the_text_only_where_it_is_complete(tiny, hooked, stream):
    assert CODE.matches(complete(tiny, stream=stream, stop="-", **hooked(tiny, CODE))[0])
    hook = hooked(tiny, lx.regex(r"x--y(--z)*"), max_tokens=30)
    assert complete(tiny, stream=stream, stop=["--"], logit_bias=NEVER_STOP, **hook) == ("x--y", "stop")
    assert error_of(hook) is None
    assert complete(tiny, stream=stream, stop=["--"], **hooked(tiny, lx.choice(["x-"])))[0] == "x-"


def test_a_cut_by_stopping_criteria_is_not_silent(load, hooked):
    llm = load(logits_all=True)
    hook = hooked(llm, CODE)
    criteria = llama_cpp.StoppingCriteriaList([lambda input_ids, logits: input_ids[-1] == ord("-")])
    complete(llm, stopping_criteria=criteria, **hook)
    assert isinstance(error_of(hook), lx.BudgetError)


TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}


@pytest.mark.parametrize(
    "rival", [{"response_format": {"type": "json_object"}}, {"tools": [TOOL], "tool_choice": TOOL}]
)
def test_a_second_constraint_is_an_error_even_on_a_models_first_call(tiny, hooked, rival):
    with pytest.raises(lx.ConstraintError, match="Keep one"):
        tiny.create_chat_completion(MESSAGES, **rival, **hooked(tiny, CODE))


def test_a_grammar_that_does_not_parse_raises(tiny):
    lx.sampler(tiny, CODE)
    with pytest.raises(lx.ConstraintError):
        complete(tiny, grammar=llama_cpp.LlamaGrammar.from_string("root ::= ("))
    assert complete(tiny, grammar=llama_cpp.LlamaGrammar.from_string('root ::= "fine"'))[0] == "fine"


def test_a_hook_in_the_wrong_place_raises(load):
    llm = load()
    with pytest.raises(TypeError, match="goes in grammar="):
        complete(llm, logits_processor=lx.sampler(llm, CODE))
    with pytest.raises(TypeError, match=r"lx\.sampler"):
        complete(llm, grammar=lx.logits_processor(llm, CODE))
    with pytest.raises(TypeError, match=r"lx\.logits_processor"):
        complete(llm, logits_processor=CODE)


def test_the_low_level_generator_is_constrained_and_a_bare_sample_is_refused(tiny, hooked):
    tokens = []
    for token in tiny.generate(list(b"Hello"), **hooked(tiny, CODE)):
        if token in END_TOKENS:
            break
        tokens.append(token)
    assert CODE.matches(tiny.detokenize(tokens).decode())
    with pytest.raises(lx.BackendError, match="keeps no state"):
        tiny.sample(**hooked(tiny, CODE))


def test_hooks_on_another_llama_object(load):
    maker, other = load(), load()
    processor = lx.logits_processor(maker, CODE)
    for _ in range(2):
        assert CODE.matches(complete(other, logits_processor=processor, logit_bias={})[0])
    with pytest.raises(lx.BackendError, match="another Llama"):
        complete(other, grammar=lx.sampler(maker, CODE))


def test_hooks_of_another_vocabulary_are_refused(tiny, smollm, hooked):
    lx.sampler(tiny, CODE)
    with pytest.raises(lx.BackendError, match="another vocabulary"):
        complete(tiny, **hooked(smollm, CODE))


def test_the_processor_can_be_called_by_hand(tiny):
    processor = lx.logits_processor(tiny, lx.choice(["xy", "xz"]))
    scores = np.zeros(tiny.n_vocab(), np.float32)

    def allowed(history):
        return np.flatnonzero(np.isfinite(processor(np.array(list(history), np.intc), scores))).tolist()

    assert [allowed(history) for history in (b"?", b"?x", b"?xz")] == [list(b"x"), list(b"yz"), list(END_TOKENS)]
    assert processor.error is None
    assert allowed(b"?xq") == list(END_TOKENS)
    assert isinstance(processor.error, lx.TokenError)


@pytest.mark.parametrize("name", ["_init_sampler", "_create_completion", "sample"])
def test_a_missing_private_method_is_reported(tiny, hooked, monkeypatch, name):
    monkeypatch.delattr(llama_cpp.Llama, name)
    with pytest.raises(lx.BackendError, match=f"llama-cpp-python .* no {name}"):
        hooked(tiny, CODE)


def test_a_private_method_with_other_parameters_is_reported(tiny, hooked, monkeypatch):
    monkeypatch.setattr(llama_cpp.Llama, "_init_sampler", lambda self, logits_processor: None)
    with pytest.raises(lx.BackendError, match="takes no grammar"):
        hooked(tiny, CODE)


def test_a_model_that_has_had_a_hook_is_otherwise_as_it_was(load, hooked):
    llm = load()
    before = complete(llm, seed=1, stop="e")
    hook = hooked(llm, CODE)
    complete(llm, **hook)
    llm.reset()
    assert complete(llm, seed=1, stop="e") == before
    assert type(pickle.loads(pickle.dumps(llm))) is llama_cpp.Llama
    reference = weakref.ref(llm)
    del llm
    gc.collect()
    assert reference() is None


def test_a_closed_model_raises(tiny, hooked):
    hook = hooked(tiny, CODE)
    stream = tiny("Hello", stream=True, **hook)
    next(stream)
    tiny.close()
    for use in (lambda: next(stream), lambda: complete(tiny, **hook), lambda: hooked(tiny, CODE)):
        with pytest.raises(lx.BackendError, match="closed"):
            use()


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_an_exception_in_a_processor_is_raised_where_no_hook_can_keep_it(tiny, failure):
    def broken(input_ids, scores):
        raise failure

    hook = lx.logits_processor(tiny, CODE)
    tiny.eval([1])
    grammar = llama_cpp.LlamaGrammar.from_string('root ::= "fine"')
    for use in (
        lambda: tiny.sample(logits_processor=[broken]),
        lambda: complete(tiny, logits_processor=[broken]),
        lambda: complete(tiny, logits_processor=[broken], chat=True, stream=True),
        lambda: complete(tiny, logits_processor=[broken], grammar=grammar),
        lambda: complete(tiny, logits_processor=[broken, lambda *arguments: hook(*arguments)]),
        lambda: next(tiny.generate([1], logits_processor=[broken])),
    ):
        with pytest.raises(failure):
            use()
