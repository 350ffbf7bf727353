import copy
import gc
import pickle

import numpy as np
import pytest

import llamacpp_ext as lx
from llamacpp_ext._engine.matcher import apply_mask
from llamacpp_ext._native_core import lib
from tests.support.data import read_rows, real_vocabulary
from tests.support.masks import allowed, byte_vocabulary

END = 256


def matcher_for(constraint, text=b"", vocabulary=None):
    matcher = constraint.compile(vocabulary or byte_vocabulary()).matcher()
    for byte in text:
        matcher.advance(byte)
    return matcher


@pytest.mark.parametrize("token", [-1, 257, 2**31, 2**70, ord("x"), END])
def test_a_refused_token_changes_nothing(token):
    matcher = matcher_for(lx.choice(["ab"]), b"a")
    with pytest.raises(lx.TokenError, match=f"Token {token} "):
        matcher.advance(token)
    matcher.advance(np.int64(ord("b")))
    assert (matcher.text, matcher.is_complete) == ("ab", True)


@pytest.mark.parametrize("token", ["a", 97.0, np.float32(97), None])
def test_a_token_is_an_integer(token):
    with pytest.raises(TypeError):
        matcher_for(lx.choice(["a"])).advance(token)


def read_only():
    mask = np.zeros(9, np.int32)
    mask.flags.writeable = False
    return mask


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros(8, np.int32), "at least 9"),
        (np.zeros((2, 9), np.int32), "one row"),
        (np.zeros(9, np.int64), "int32, not int64"),
        (np.zeros(9, ">i4"), "int32"),
        (np.zeros(18, np.int32)[::2], "contiguous"),
        (read_only(), "writable"),
        ([0] * 9, "not list"),
        (None, "not NoneType"),
    ],
)
def test_a_wrong_mask_is_refused(mask, message):
    with pytest.raises((TypeError, ValueError), match=message):
        matcher_for(lx.choice(["a"])).fill_mask(mask)


def test_a_wider_mask_and_a_row_of_a_batch_are_filled():
    batch = np.full((2, 12), -1, np.int32)
    matcher_for(lx.choice(["a"])).fill_mask(batch[1])
    assert batch.tolist() == [[-1] * 12, [0, 0, 0, 1 << ord("a") % 32] + [0] * 8]


def test_a_torch_tensor_is_filled_in_place():
    import torch

    mask = torch.zeros((1, 9), dtype=torch.int32)
    matcher_for(lx.choice(["a"])).fill_mask(mask)
    assert mask[0, 3] == 1 << ord("a") % 32


def test_a_mask_that_was_resized_in_place_is_not_written_through_its_old_address():
    matcher, mask = matcher_for(lx.choice(["a"])), np.zeros(9, np.int32)
    matcher.fill_mask(mask)
    with pytest.raises(ValueError, match="resize"):
        mask.resize(1_000_000, refcheck=False)


@pytest.mark.parametrize("count", [-1, 3, 2**70])
def test_rollback_stays_within_the_history(count):
    matcher = matcher_for(lx.choice(["abc"]), b"ab")
    with pytest.raises(ValueError, match="advanced by 2"):
        matcher.rollback(count)
    assert matcher.text == "ab"


def test_only_end_tokens_follow_the_end_and_rollback_reopens_it():
    vocabulary = byte_vocabulary()
    matcher = matcher_for(lx.regex("a+"), [ord("a"), END], vocabulary)
    assert allowed(matcher, vocabulary).tolist() == [END]
    matcher.rollback(1)
    assert allowed(matcher, vocabulary).tolist() == [ord("a"), END]


@pytest.mark.parametrize("duplicate", [lx.Matcher.fork, copy.copy, copy.deepcopy])
def test_a_fork_is_independent(duplicate):
    matcher = matcher_for(lx.choice(["ab", "ac"]), b"a")
    other = duplicate(matcher)
    matcher.advance(ord("b"))
    other.advance(ord("c"))
    assert (matcher.text, other.text) == ("ab", "ac")


def test_text_holds_back_half_a_character():
    matcher = matcher_for(lx.choice(["aé"]), b"a\xc3")
    assert matcher.text == "a"
    matcher.advance(0xA9)
    assert matcher.text == "aé"


def test_a_matcher_outlives_all_that_made_it():
    matcher = matcher_for(lx.regex("[a-z]+"))
    matcher._tables.pointer = matcher._vocabulary._pointer = None
    gc.collect()
    matcher.advance(token=ord("q"))
    assert matcher.is_complete


def test_special_and_end_tokens_are_never_text():
    vocabulary = lx.Vocabulary([b"a", b"<s>", b"</s>", b"", None], end_tokens=[2], special_tokens={"<s>": 1})
    assert (vocabulary.pieces, vocabulary.end_tokens, len(vocabulary)) == ((b"a", None, None, None, None), (2,), 5)
    assert allowed(lx.regex(".+").compile(vocabulary).matcher(), vocabulary).tolist() == [0]
    restored = pickle.loads(pickle.dumps(vocabulary))
    assert (restored.pieces, restored._special_tokens) == (vocabulary.pieces, {"<s>": 1})


@pytest.mark.parametrize(
    ("pieces", "end_tokens", "message"),
    [
        (["a"], [0], r"pieces\[0\] must be bytes"),
        ([b"a"], [1], "token 1 is outside"),
        ([b"a"], [], "no output could ever end"),
        ([b"a" * 5000, None], [1], r"pieces\[0\] has 5000 bytes"),
    ],
)
def test_a_wrong_vocabulary_is_refused(pieces, end_tokens, message):
    with pytest.raises((TypeError, ValueError, lx.LimitError), match=message):
        lx.Vocabulary(pieces, end_tokens=end_tokens)


def test_compile_needs_a_vocabulary():
    with pytest.raises(TypeError, match=r"lx\.vocabulary\(llm\)"):
        lx.choice(["a"]).compile("model.gguf")


def test_a_repeated_grammar_shares_its_tables():
    vocabulary = byte_vocabulary()
    assert lx.regex("a+").compile(vocabulary)._native is lx.regex("a+").compile(vocabulary)._native


@pytest.mark.parametrize(
    ("options", "expected"),
    [(["abc"], [b"ab", b"c"]), (["abc", "abcd"], [b"ab"]), (["abc", "abce"], [b"ab", b"c"]), (["a", "b"], [])],
)
def test_forced_tokens_leave_a_tail_that_a_longer_token_could_span(options, expected):
    vocabulary = byte_vocabulary(b"ab", b"cd")
    matcher = matcher_for(lx.choice(options), vocabulary=vocabulary)
    assert [vocabulary.pieces[token] for token in matcher.forced_tokens()] == expected
    assert matcher.text == ""


@pytest.mark.parametrize("has_tokenizer", [True, False])
def test_forced_tokens_are_the_tokenizers_own(has_tokenizer):
    rows = read_rows("maskbench.jsonl.gz")[::25]
    from scripts.benchmarks.common import tokenizer
    from scripts.benchmarks.forced import count_runs

    agreeing, runs = count_runs(rows, lx.vocabulary(tokenizer()) if has_tokenizer else real_vocabulary("llama-bpe"))
    assert runs > 1000
    assert agreeing >= 0.99 * runs


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 31, 32, 33, 640, 1000])
def test_vector_and_portable_masking_agree_with_numpy(count, stride):
    rng = np.random.default_rng(count)
    mask = rng.choice([0, -1, 1, -2, -(2**31), 0x12345678, -0x1234567], 20).astype(np.int32)
    bits = np.pad(np.unpackbits(mask.view(np.uint8), bitorder="little"), (0, 400))[:count]
    original = rng.normal(size=count * stride + 8).astype(np.float32)
    expected = original.copy()
    expected[: count * stride : stride][bits == 0] = -np.inf
    for portable in (False, True):
        floats = original.copy()
        apply_mask(floats[: count * stride : stride], mask, portable=portable)
        assert np.array_equal(floats, expected)


def test_a_special_token_has_one_spelling():
    with pytest.raises(ValueError, match="both '<a>' and '<b>'"):
        lx.Vocabulary([None, None], end_tokens=[0], special_tokens={"<a>": 1, "<b>": 1})


def test_a_limit_that_strikes_in_a_step_carries_the_text_so_far(monkeypatch):
    matcher = lx.regex("a+").compile(byte_vocabulary()).matcher()
    matcher.advance(ord("a"))
    monkeypatch.setattr(type(matcher._tables), "call", lambda *_: lib.LX_LIMIT)
    with pytest.raises(lx.LimitError, match="after 'a'") as caught:
        matcher._budget_binds()
    assert caught.value.text == "a"
