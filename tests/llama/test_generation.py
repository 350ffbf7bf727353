import gc
import signal
import subprocess
import sys
import tracemalloc

import llama_cpp
import pytest
from PIL import Image
from pydantic import BaseModel, field_validator

import llamacpp_ext as lx
from llamacpp_ext._extras import install_advice

MESSAGES = [{"role": "user", "content": "Hello"}]
ENDLESS = lx.regex(r"[a-z]{200,}!")


class Note(BaseModel):
    a_rather_long_name: bool
    text: str


def test_a_result_has_the_value_the_text_and_its_tokens(tiny):
    result = lx.generate(tiny, MESSAGES, Note, max_tokens=60)
    assert result.value == Note.model_validate_json(result.text)
    assert b"".join(lx.vocabulary(tiny).pieces[token] for token in result.tokens) == result.text.encode()
    assert len(result.tokens) < 60


@pytest.mark.parametrize("fast_forward", [False, True])
def test_the_finish_reason_tells_a_hurried_answer(load, fast_forward):
    llm = load()
    free = lx.generate(llm, "Hi", lx.regex(r"[a-z ]+\."), fast_forward=fast_forward)
    assert free.finish_reason == "stop"
    exact = lx.generate(llm, "Hi", lx.regex(r"[a-z ]+\."), max_tokens=len(free.tokens) + 1, fast_forward=fast_forward)
    assert exact == free
    hurried = lx.generate(llm, "Hi", lx.regex(r"[a-z ]+\."), max_tokens=len(free.tokens), fast_forward=fast_forward)
    assert (hurried.finish_reason, hurried.text[-1]) == ("budget", ".")
    assert lx.generate(llm, "Hi", lx.regex(r"[a-z ]+"), max_tokens=3).finish_reason == "budget"


def test_the_budget_is_cut_to_the_context(load):
    llm = load(n_ctx=256)
    for max_tokens in (None, 1000):
        result = lx.generate(llm, "x" * 210, Note, max_tokens=max_tokens)
        assert len(result.tokens) < 46


def test_too_little_room_is_refused_before_any_model_work(load, passes):
    llm = load(n_ctx=256)
    for call in (lx.generate, lx.stream):
        with pytest.raises(lx.BudgetError, match=r"needs \d+ tokens"):
            call(llm, "Hi", Note, max_tokens=5)
        with pytest.raises(lx.BudgetError, match="n_ctx"):
            call(llm, "x" * 250, Note)
        with pytest.raises(lx.BudgetError, match="n_ctx"):
            call(llm, "x" * 300, None)
    assert passes == []


def test_free_text_is_the_hosts_own(tiny):
    result = lx.generate(tiny, "Hello", None, max_tokens=12)
    assert (result.finish_reason, result.value) == ("length", result.text)
    assert result.tokens == [token for _, token in zip(range(12), tiny.generate(list(b"Hello"), temp=0), strict=False)]
    assert list(lx.stream(tiny, "Hello", None, max_tokens=12))[-1] == result
    assert len(lx.generate(tiny, "", None, max_tokens=1).tokens) == 1


def test_messages_go_through_the_chat_format(load):
    for chat_format in (None, "llama-2"):
        llm = load(chat_format=chat_format)
        llm.create_chat_completion(MESSAGES, max_tokens=1)
        expected = llm.input_ids[: llm.n_tokens].tolist()
        llm.reset()
        lx.generate(llm, MESSAGES, None, max_tokens=1)
        assert llm.input_ids[: llm.n_tokens].tolist() == expected


def test_sampling_options(load):
    def text(llm, **options):
        llm.reset()
        return lx.generate(llm, "Hi", lx.regex("[a-z]{20}"), **options).text

    llm = load()
    assert text(llm, temperature=1, seed=1) == text(llm, temperature=1, seed=1) != text(llm, temperature=1, seed=2)
    assert text(llm, temperature=1) != text(llm, temperature=1)
    assert text(llm) == text(llm, temperature=5, top_k=1) == text(llm, temperature=5, top_p=0.0)
    series = [[text(seeded, temperature=1) for _ in range(2)] for seeded in (load(seed=7), load(seed=7))]
    assert series[0] == series[1]
    assert series[0][0] != series[0][1]


def test_forced_text_is_fed_in_one_batch(load, passes):
    llm, form = load(), lx.regex("first: [0-9], and second: [0-9], done")
    fast = lx.generate(llm, "Hi", form)
    assert passes == [len("Hifirst: "), len("0, and second: ")]
    passes.clear()
    assert lx.generate(llm, "Hi", form, fast_forward=False) == fast
    assert passes == [1] * (len(fast.tokens) + 1)


def test_the_cache_is_shared_with_the_hosts_own_calls(load, passes):
    llm = load()
    expected = llm("A long prompt. One", temperature=0)["choices"]
    passes.clear()
    lx.generate(llm, "A long prompt. Two", lx.regex("[0-9]{2}"))
    assert passes == [3, 1]
    lx.generate(llm, "A long prompt. One", lx.dynamic(lambda text: None if text else ["1", "2"]))
    assert llm("A long prompt. One", temperature=0)["choices"] == expected


def test_a_stream_shows_growing_partial_values(tiny):
    *partials, last = lx.stream(tiny, MESSAGES, Note, max_tokens=60)
    assert last == lx.generate(tiny, MESSAGES, Note, max_tokens=60)
    assert {partial.finish_reason for partial in partials} == {None}
    assert all(last.text.startswith(partial.text) for partial in partials)
    assert len({partial.text for partial in partials}) == len(partials) > 3
    assert {"a_rather_long_name": last.value.a_rather_long_name} in [partial.value for partial in partials]


def test_streams_on_one_model_can_be_interleaved(load):
    llm, word = load(), lx.regex("[0-9]{12}")
    expected = tuple(lx.generate(llm, prompt, word) for prompt in ("One", "Another"))
    assert list(zip(lx.stream(llm, "One", word), lx.stream(llm, "Another", word), strict=True))[-1] == expected


def test_dynamic(tiny):
    def next_options(text):
        return {"": ["1", "10"], "1": ["a"], "10": ["b"]}.get(text)

    outputs = {lx.generate(tiny, "Hi", lx.dynamic(next_options), temperature=9, seed=seed).value for seed in range(12)}
    assert outputs == {"1a", "10b"}
    with pytest.raises(ZeroDivisionError):
        lx.generate(tiny, "Hi", lx.dynamic(lambda text: 1 / 0 if len(text) > 5 else ["x", "y"]))
    for options in (["x"], ["x", "y"]):
        with pytest.raises(lx.BudgetError) as raised:
            lx.generate(tiny, "Hi", lx.dynamic(lambda text, options=options: options), max_tokens=6)
        assert 0 < len(raised.value.text) <= 6


def test_a_validators_refusal_is_a_parse_error(tiny):
    class Picky(BaseModel):
        flag: bool

        @field_validator("flag")
        @classmethod
        def refuse(cls, flag):
            raise ValueError("never")

    with pytest.raises(lx.ParseError, match="never"):
        lx.generate(tiny, "Hi", Picky)


def test_wrong_use_shows_the_right_call(load):
    llm, image = load(), Image.new("RGB", (4, 4))
    for arguments in [(Note, [image]), ([image], Note), (image,)]:
        with pytest.raises(TypeError, match=r"images=\[image\]"):
            lx.generate(llm, "Hi", *arguments)
    with pytest.raises(lx.BackendError, match="chat_handler="):
        lx.generate(llm, "Hi", Note, images=image)
    with pytest.raises(TypeError, match=r"lx\.Llama\(path\)"):
        lx.generate("model.gguf", "Hi", Note)
    with pytest.raises(TypeError, match="list of messages"):
        lx.generate(llm, ["one", 2], Note)
    with pytest.raises(lx.BackendError, match="vocab_only"):
        lx.generate(load(vocab_only=True), "Hi", Note)


def test_a_closed_model_raises_and_its_vocabulary_lives_on(load):
    llm = load()
    vocabulary = lx.vocabulary(llm)
    matcher = lx.regex("ab-[0-9]").compile(vocabulary).matcher()
    stream = lx.stream(llm, "Hi", ENDLESS)
    next(stream)
    llm.close()
    for use in (lambda: next(stream), lambda: lx.generate(llm, "Hi", Note), lambda: lx.rank(llm, "Hi", ["a"])):
        with pytest.raises(lx.BackendError, match="closed"):
            use()
    assert lx.vocabulary(llm) is vocabulary
    assert matcher.forced_tokens() == [260, ord("-")]
    never_read = load()
    never_read.close()
    with pytest.raises(lx.BackendError, match="closed"):
        lx.vocabulary(never_read)


@pytest.mark.parametrize("through", ["generate", "sampler"])
def test_ctrl_c_stops_a_generation_and_leaves_the_model_usable(load, passes, through, monkeypatch):
    def run():
        if through == "generate":
            return lx.generate(llm, "Hi", ENDLESS)
        return llm("Hi", max_tokens=450, grammar=lx.sampler(llm, ENDLESS))

    def interrupted(context, batch):
        status = decode(context, batch)
        if len(passes) == 3:
            signal.raise_signal(signal.SIGINT)
        return status

    llm, decode = load(), llama_cpp.llama_decode
    expected = lx.generate(load(), "Hi", None, max_tokens=3)
    passes.clear()
    for module in (llama_cpp, llama_cpp.llama_cpp):
        monkeypatch.setattr(module, "llama_decode", interrupted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(passes) == 3
    assert lx.generate(llm, "Hi", None, max_tokens=3) == expected


def test_many_generations_leave_nothing_behind(load):
    llm = load(lx.Llama)

    def run(first, count):
        for number in range(first, first + count):
            constraint = lx.regex(f"{number}:[a-z]")
            lx.generate(llm, "Hi", constraint)
            llm("Hi", logits_processor=constraint)
            llm("Hi", logits_processor=lx.logits_processor(llm, constraint))
        gc.collect()
        return sum(type(each) is lx.Matcher for each in gc.get_objects())

    tracemalloc.start()
    try:
        matchers, size = run(100, 60), tracemalloc.get_traced_memory()[0]
        assert run(200, 200) == matchers
        assert tracemalloc.get_traced_memory()[0] - size < 200_000
    finally:
        tracemalloc.stop()


def test_without_the_extra_the_error_has_the_install_command():
    script = """
import sys
sys.modules["llama_cpp"] = None
import llamacpp_ext as lx
from llamacpp_ext import *
for use in (lambda: lx.Llama, lambda: lx.generate(None, "Hi", None)):
    try:
        use()
    except lx.BackendError as error:
        print(isinstance(error, ImportError), error)
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert [line.startswith("True") and install_advice("llamacpp") in line for line in lines] == [True] * 2
