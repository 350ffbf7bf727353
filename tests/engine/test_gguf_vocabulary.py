import random
import struct
import subprocess
import sys

import llama_cpp
import pytest
from gguf import TokenType

import llamacpp_ext as lx
from tests.support.data import data_path
from tests.support.models import smollm_gguf, write_gguf

NORMAL, CONTROL = TokenType.NORMAL, TokenType.CONTROL
PLAIN = [(spelling, NORMAL) for spelling in ["a", "b", "ab", "Ġa", "Ċ"]]
BPE = {"pre": "gpt-2", "merges": ["a b"], "eos_token_id": 0, "bos_token_id": 0}


def assert_same_as_llama_cpp(path):
    read = lx.Vocabulary.from_gguf(path)
    loaded = lx.vocabulary(llama_cpp.Llama(str(path), vocab_only=True, verbose=False))
    assert read.pieces == loaded.pieces
    assert read.end_tokens == loaded.end_tokens
    assert read._special_tokens == loaded._special_tokens
    return read


@pytest.mark.parametrize(
    ("name", "size", "end_tokens"),
    [
        ("llama-bpe", 128256, (128001, 128009)),
        ("qwen2", 151936, (128247, 151643, 151645)),
        ("gemma-4", 262144, (1, 50, 106)),
        ("phi-3", 32064, (2, 32000, 32007)),
    ],
)
def test_real_vocabularies_are_what_llama_cpp_loads(name, size, end_tokens):
    vocabulary = assert_same_as_llama_cpp(data_path(f"vocab/{name}.gguf"))
    assert (len(vocabulary), vocabulary.end_tokens) == (size, end_tokens)
    assert b" the" in vocabulary.pieces
    assert not any(piece.startswith(b"[PAD") for piece in vocabulary.pieces if piece)


def test_smollm_is_what_llama_cpp_loads():
    vocabulary = assert_same_as_llama_cpp(smollm_gguf())
    assert vocabulary.end_tokens == (0, 2, 4)
    assert len(vocabulary._special_tokens) == 14


@pytest.mark.parametrize(
    ("spellings", "ends"),
    [
        (["<|im_end|>", "<|endoftext|>", "<|im_start|>", "</s>"], ["<|im_end|>", "<|endoftext|>", "</s>"]),
        (["<|end|>", "<|return|>", "<|call|>", "<|channel|>", "<|start|>"], ["<|return|>", "<|call|>"]),
        (["</s>", "<|tool_response>", "<turn|>"], ["<|tool_response>", "<turn|>"]),
        (["<|fim_prefix|>", "<|fim_pad|>", "<|repo_name|>", "<MID>"], ["<|fim_pad|>", "<|repo_name|>"]),
    ],
)
@pytest.mark.parametrize("kind", [NORMAL, CONTROL, TokenType.USER_DEFINED])
def test_tokens_get_their_role_from_their_spelling(tmp_path, spellings, ends, kind):
    tokens = [("<stop>", CONTROL), *PLAIN, *((spelling, kind) for spelling in spellings)]
    vocabulary = assert_same_as_llama_cpp(write_gguf(tmp_path / "v.gguf", tokens, **BPE))
    assert [tokens[token][0] for token in vocabulary.end_tokens] == ["<stop>", *ends]


def test_each_token_type(tmp_path):
    odd = [("<unk>", TokenType.UNKNOWN), ("[PAD7]", TokenType.UNUSED), ("Ġ é", TokenType.USER_DEFINED), ("a中", NORMAL)]
    tokens = [("<stop>", CONTROL), *PLAIN, *odd, ("<think>", CONTROL), ("<turn>", CONTROL), ("<|fim_pad|>", NORMAL)]
    path = write_gguf(tmp_path / "v.gguf", tokens, **BPE, eot_token_id=11, fim_pad_token_id=1, eom_token_id=99)
    vocabulary = assert_same_as_llama_cpp(path)
    assert vocabulary.pieces[4:9] == (b" a", b"\n", None, None, "Ġ é".encode())
    assert vocabulary.end_tokens == (0, 1, 11)
    assert vocabulary._special_tokens == {"<think>": 10}


@pytest.mark.parametrize("kind", [NORMAL, TokenType.USER_DEFINED, TokenType.UNUSED])
def test_padding_is_never_text_whatever_its_type(tmp_path, kind):
    alike = [b"[PAD1x]", b"[PAD12", b"x[PAD1]"]
    tokens = [("<stop>", CONTROL), *PLAIN, ("[PAD6]", kind), *((spelling.decode(), NORMAL) for spelling in alike)]
    assert assert_same_as_llama_cpp(write_gguf(tmp_path / "v.gguf", tokens, **BPE)).pieces[6:] == (None, *alike)


def test_sentencepiece_and_rwkv_spellings(tmp_path):
    start = [("<unk>", TokenType.UNKNOWN), ("<s>", CONTROL), ("<stop>", CONTROL)]
    path = write_gguf(tmp_path / "s.gguf", [*start, ("<0x0A>", TokenType.BYTE), ("▁a▁", NORMAL)], model="llama")
    assert assert_same_as_llama_cpp(path).pieces == (None, None, None, b"\n", b" a ")
    tokens = [("<s>", CONTROL), (r"\n", NORMAL), (r"\xe4\\\'", NORMAL)]
    path = write_gguf(tmp_path / "r.gguf", tokens, model="rwkv", eos_token_id=0)
    assert assert_same_as_llama_cpp(path).pieces == (None, b"\n", b"\xe4\\'")


@pytest.fixture
def small(tmp_path):
    return write_gguf(tmp_path / "v.gguf", [("<stop>", CONTROL), *PLAIN], **BPE)


def test_needs_neither_the_host_nor_the_weights(tmp_path):
    path = write_gguf(tmp_path / "v.gguf", [("<stop>", CONTROL), *PLAIN], weights=True, **BPE)
    path.write_bytes(path.read_bytes()[:2000])
    script = (
        "import sys; sys.modules.update(llama_cpp=None, gguf=None); import llamacpp_ext as lx;"
        "print(len(lx.Vocabulary.from_gguf(sys.argv[1])))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, path], text=True) == "6\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a GGUF file"),
        (b"<!DOCTYPE html>", "not a GGUF file"),
        (b"GGUF" + struct.pack("<IQQ", 9, 0, 0), "version 9"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), "no vocabulary"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 2**60), "partly downloaded"),
        (b"GGUF" + struct.pack("<IQQQcIIQ", 3, 0, 1, 1, b"k", 9, 8, 2**63), "'k'"),
        (b"GGUF" + struct.pack("<IQQQcI", 3, 0, 1, 1, b"k", 77), "unknown type 77"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.gguf").write_bytes(content)
    with pytest.raises(lx.BackendError, match=f"bad.gguf: .*{cause}"):
        lx.Vocabulary.from_gguf(tmp_path / "bad.gguf")


def test_an_unknown_tokenizer_is_refused_by_name(tmp_path):
    with pytest.raises(lx.BackendError, match="'morse'"):
        lx.Vocabulary.from_gguf(write_gguf(tmp_path / "v.gguf", PLAIN, model="morse", eos_token_id=0))


def test_every_truncation_is_an_error(small):
    content = small.read_bytes().rstrip(b"\0")
    for length in range(len(content)):
        small.write_bytes(content[:length])
        with pytest.raises(lx.BackendError):
            lx.Vocabulary.from_gguf(small)


def test_changed_bytes_give_a_vocabulary_or_a_clear_error(small):
    content, rng, refused = small.read_bytes(), random.Random(0), 0
    for _ in range(1500):
        changed = bytearray(content)
        changed[rng.randrange(len(changed))] = rng.choice([0, 1, 6, 8, 9, 255, rng.randrange(256)])
        small.write_bytes(changed)
        try:
            lx.Vocabulary.from_gguf(small)
        except lx.BackendError:
            refused += 1
    assert 0 < refused < 1500
