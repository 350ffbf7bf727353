"""Threads and open streams on one model."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import llama_cpp
import numpy as np
import pytest
from llama_cpp.llama_speculative import LlamaDraftModel

import llamacpp_ext as lx

LETTERS = lx.regex("[a-z]{30}")
ONLY_LETTERS = dict.fromkeys(range(ord("a"), ord("z") + 1), 30)
OPTIONS = {"max_tokens": 31, "seed": 5, "temperature": 1.0, "frequency_penalty": 0.5}


@pytest.fixture
def shared(load, model_class):
    def load_guarded(**options):
        llm = load(model_class, **options)
        lx.sampler(llm, LETTERS)
        return llm

    return load_guarded


def pieces(llm, way, prompt):
    if way == "generate":
        return islice(llm.generate(list(prompt.encode()), temp=0, repeat_penalty=1.5), 30)
    if way == "lx.stream":
        return (result.text for result in lx.stream(llm, prompt, LETTERS))
    if way == "chat":
        messages = [{"role": "user", "content": prompt}]
        chunks = llm.create_chat_completion(messages, stream=True, logit_bias=ONLY_LETTERS, **OPTIONS)
        return (chunk["choices"][0] for chunk in chunks)
    if way == "free":
        limit = {"logit_bias": ONLY_LETTERS}
    else:
        limit = {way: (lx.sampler if way == "grammar" else lx.logits_processor)(llm, LETTERS)}
    return (chunk["choices"][0] for chunk in llm(prompt, stream=True, **limit, **OPTIONS))


WAYS = ["free", "chat", "generate", "grammar", "logits_processor"]


@pytest.mark.parametrize("way", WAYS)
def test_a_stream_goes_on_with_its_own_text_after_any_other_call(shared, way):
    llm = shared()
    llm.eval(list(b"elsewhere"))
    state = llm.save_state()
    others = [
        lambda: llm("Other", max_tokens=3),
        lambda: llm("Hello", max_tokens=3, grammar=lx.sampler(llm, lx.regex("[0-9]{2}"))),
        lambda: lx.generate(llm, "Third", LETTERS),
        lambda: lx.rank(llm, "Fourth", ["yes", "no"]),
        lambda: next(llm.generate([1, 2, 3])),
        lambda: llm.eval([7]),
        lambda: llm.load_state(state),
        llm.reset,
    ]
    expected, stream, found = list(pieces(llm, way, "Hello")), pieces(llm, way, "Hello"), []
    for other in others:
        found += islice(stream, 2)
        other()
    assert [*found, *stream] == expected


class Repeater(LlamaDraftModel):
    def __init__(self, script):
        self.script = script

    def __call__(self, input_ids, /, **_):
        return np.array(self.script[len(input_ids) :][:4], np.intc)


def test_a_stream_goes_on_among_drafted_tokens(shared):
    expected = list(pieces(shared(), "generate", "Hello"))
    llm = shared(draft_model=Repeater([*b"Hello", *expected]), logits_all=True)
    found = []
    for token in pieces(llm, "generate", "Hello"):
        found.append(token)
        lx.generate(llm, "Hello", LETTERS)
    assert found == expected


def test_threads_get_the_answers_that_they_would_get_alone(shared):
    llm = shared()
    jobs = [(way, f"Prompt {number}") for number in range(3) for way in [*WAYS, "lx.stream"]]

    def answer(job):
        whole = llm(job[1], logit_bias=ONLY_LETTERS, **OPTIONS)["choices"]
        return whole, list(pieces(llm, *job))

    expected = list(map(answer, jobs))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, jobs)) == expected


@pytest.mark.parametrize(
    "call",
    [
        lambda llm, state: llm("Other"),
        lambda llm, state: llm.create_chat_completion([{"role": "user", "content": "Hi"}], max_tokens=1),
        lambda llm, state: next(llm.generate([1])),
        lambda llm, state: llm.eval([1]),
        lambda llm, state: llm.sample(),
        lambda llm, state: llm.create_embedding("Other"),
        lambda llm, state: llm.reset(),
        lambda llm, state: llm.save_state(),
        lambda llm, state: llm.load_state(state),
        lambda llm, state: llm.close(),
        lambda llm, state: lx.generate(llm, "Other", LETTERS),
    ],
)
def test_a_call_waits_for_the_one_that_is_running(shared, call):
    llm = shared(embedding=True)
    state, done, overlapped = llm.save_state(), threading.Event(), []
    other = threading.Thread(target=lambda: (call(llm, state), done.set()))

    def start_the_other(input_ids, scores):
        if not overlapped:
            other.start()
            overlapped.append(done.wait(0.05))
        return scores

    llm("Hello", max_tokens=1, logits_processor=[start_the_other])
    assert overlapped == [False]
    assert done.wait(10)


def test_an_open_stream_keeps_no_other_thread_waiting(shared):
    llm = shared()
    stream = pieces(llm, "chat", "Hello")
    next(stream)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(llm, "Other", max_tokens=1).result(timeout=10)["choices"]
        assert pool.submit(list, stream).result(timeout=10)[-1]["finish_reason"] == "length"


class ImageHandler:
    """Evaluates the prompt itself, as the multimodal handlers do. All images have the same tokens."""

    load_image = None

    def __call__(self, *, llama, **options):
        llama.reset()
        llama.eval(list(b"image"))
        return llama.create_completion(list(b"image"), stream=True, logit_bias=ONLY_LETTERS, **OPTIONS)


@pytest.mark.parametrize("taken", [0, 1])
def test_a_stream_whose_images_are_lost_says_so(shared, taken):
    llm = shared(chat_handler=ImageHandler())
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]
    lost, words = llm.create_chat_completion(picture), [{"role": "user", "content": "Hi"}]
    list(islice(lost, taken))
    without_images = llm.create_chat_completion(words)
    assert len(list(llm.create_chat_completion(picture))) == len(list(without_images)) > 30
    with pytest.raises(lx.BackendError, match="images are lost"):
        next(lost)


def test_a_closed_model_raises_from_every_method(shared):
    llm = shared()
    stream = llm.generate([1])
    next(stream)
    llm.close()
    for use in (stream.__next__, llm.sample, llm.save_state, lambda: llm.eval([1]), lambda: llm.embed("a")):
        with pytest.raises(lx.BackendError, match="closed"):
            use()


def test_a_subclass_keeps_its_own_methods(load):
    class Counting(llama_cpp.Llama):
        count = 0

        def eval(self, tokens):
            self.count += len(tokens)
            super().eval(tokens)

    llm = load(Counting)
    llm("Hello", grammar=lx.sampler(llm, lx.choice(["x"])))
    assert llm.count == len("Hellox")
