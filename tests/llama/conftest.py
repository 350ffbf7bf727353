from functools import partial

import llama_cpp
import pytest
from gguf import TokenType

import llamacpp_ext as lx
from llamacpp_ext._engine.gguf_vocabulary import _CHARACTERS
from tests.support.models import ARCHITECTURES, smollm_gguf, write_gguf

ONE_THREAD = {"n_threads": 1, "n_threads_batch": 1, "verbose": False}


def write_tiny(folder, **options):
    """Token b is byte b. Then come two end tokens, 256 and 257, two control tokens and a few longer pieces."""
    controls = ["<|endoftext|>", "<|im_end|>", "<|im_start|>", "</think>"]
    pieces = [b"ab", b"=" * 40, "😀".encode()[:2], "😀".encode()[2:]]
    tokens = [
        *((character, TokenType.NORMAL) for character in _CHARACTERS),
        *((spelling, TokenType.CONTROL) for spelling in controls),
        *(("".join(_CHARACTERS[byte] for byte in piece), TokenType.NORMAL) for piece in pieces),
    ]
    tokenizer = {"pre": "gpt-2", "merges": ["a b"], "bos_token_id": 256, "eos_token_id": 257}
    return str(write_gguf(folder / "tiny.gguf", tokens, weights=True, **tokenizer, **options))


@pytest.fixture(scope="session")
def tiny_path(tmp_path_factory):
    return write_tiny(tmp_path_factory.mktemp("models"))


@pytest.fixture
def load_with(tmp_path_factory):
    """Writes a tiny model with another architecture or template, and gives a function that loads it afresh."""

    def loader(**written):
        path = write_tiny(tmp_path_factory.mktemp("models"), **written)
        return lambda kind=llama_cpp.Llama, **options: kind(path, **ONE_THREAD | options)

    return loader


@pytest.fixture(params=ARCHITECTURES.values(), ids=list(ARCHITECTURES))
def load_each(request, load_with):
    """Each kind of cache. The sliding window really drops its past."""
    return partial(load_with(architecture=request.param), swa_full=False, n_ctx=1024, n_ubatch=16)


@pytest.fixture
def load(tiny_path):
    """Loads the tiny random model afresh."""
    return lambda kind=llama_cpp.Llama, **options: kind(tiny_path, **ONE_THREAD, **options)


@pytest.fixture(params=["plain", "ours"])
def model_class(request):
    return llama_cpp.Llama if request.param == "plain" else lx.Llama


@pytest.fixture
def tiny(load, model_class):
    return load(model_class)


@pytest.fixture(params=["logits_processor", "grammar"])
def hooked(request):
    """Makes the keyword argument that constrains a call, by each of the two hooks."""
    make = lx.logits_processor if request.param == "logits_processor" else lx.sampler
    return lambda llm, spec, **options: {request.param: make(llm, spec, **options)}


@pytest.fixture
def passes(monkeypatch):
    """The number of tokens in each pass of any model."""
    sizes, decode = [], llama_cpp.llama_decode

    def counting(context, batch):
        sizes.append(batch.n_tokens)
        return decode(context, batch)

    monkeypatch.setattr(llama_cpp, "llama_decode", counting)
    monkeypatch.setattr(llama_cpp.llama_cpp, "llama_decode", counting)
    return sizes


@pytest.fixture(scope="session")
def smollm():
    return llama_cpp.Llama(str(smollm_gguf()), **ONE_THREAD)
