import copy
import gc
import io
import random
import shutil
import weakref
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import pytest
import sentencepiece
import tokenizers
import transformers
from gguf import TokenType
from tokenizers import decoders, models

import llamacpp_ext as lx
from llamacpp_ext._engine.gguf_metadata import read_metadata
from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridges import SMOLLM, T5, Basket, Hero, moods, tokenizer_named
from tests.support.data import data_path, real_vocabulary
from tests.support.masks import allowed
from tests.support.models import smollm_gguf, write_gguf

TEXT = 'He said:  "naïve 東京 🙂"\n\tand left .'
LLAMA_STEPS = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]


def model_with(width, eos=None):
    return SimpleNamespace(
        config=SimpleNamespace(vocab_size=width), generation_config=SimpleNamespace(eos_token_id=eos)
    )


def spelled(vocabulary, tokens):
    return b"".join(vocabulary.pieces[token] for token in tokens).decode()


def wrapped(decoder, spellings=("a", "▁b", "<0x0A>")):
    backend = tokenizers.Tokenizer(models.BPE({text: token for token, text in enumerate(spellings)}, []))
    if decoder is not None:
        backend.decoder = decoder
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<stop>")


@pytest.mark.parametrize(("name", "prefix"), [(SMOLLM, ""), ("distilbert/distilgpt2", ""), ("phi-3", " ")])
def test_the_pieces_of_an_encoded_text_spell_it(name, prefix):
    tokenizer = tokenizer_named(name)
    vocabulary = hf.vocabulary(model_with(len(tokenizer)), tokenizer)
    assert spelled(vocabulary, tokenizer.encode(TEXT, add_special_tokens=False)) == prefix + TEXT


def test_unigram_keeps_its_spaces_and_pads_to_the_logits():
    tokenizer = tokenizer_named(T5)
    vocabulary = hf.vocabulary(model_with(32128), tokenizer)
    assert spelled(vocabulary, tokenizer.encode("It is n't so .", add_special_tokens=False)) == " It is n't so ."
    assert len(vocabulary) == 32128
    assert vocabulary.pieces[:3] == (None,) * 3
    assert set(vocabulary.pieces[32000:]) == {None}
    with pytest.raises(lx.ConstraintError, match="spell"):
        lx.json_schema(Hero).compile(vocabulary)


def test_a_sentencepiece_model_without_the_tokenizers_library(tmp_path):
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["he said so and left", "she said no and stayed"] * 20),
        model_writer=trained, vocab_size=290, model_type="bpe", byte_fallback=True, minloglevel=2,
        normalization_rule_name="identity", remove_extra_whitespaces=False,
    )  # fmt: skip
    (tmp_path / "tokenizer.model").write_bytes(trained.getvalue())
    tokenizer = transformers.SentencePieceBackend(vocab_file=str(tmp_path / "tokenizer.model"), eos_token="</s>")
    vocabulary = hf.vocabulary(model_with(290), tokenizer)
    assert spelled(vocabulary, tokenizer.sp_model.encode(TEXT)) == " " + TEXT
    assert vocabulary.pieces[:3] == (None,) * 3


@pytest.mark.parametrize(
    ("decoder", "pieces"),
    [
        (decoders.Metaspace(), (b"a", b" b", b"<0x0A>")),
        (decoders.Sequence(LLAMA_STEPS), (b"a", b" b", b"\n")),
        (decoders.ByteLevel(), (b"a", "▁b".encode(), b"<0x0A>")),
    ],
)
def test_pieces_follow_the_live_decoder(decoder, pieces):
    assert hf.vocabulary(model_with(4), wrapped(decoder)).pieces == (*pieces, None)


@pytest.mark.parametrize(
    ("decoder", "cause"),
    [
        (decoders.WordPiece(), "WordPiece"),
        (decoders.BPEDecoder(), "BPEDecoder"),
        (decoders.Strip(" ", 1), "Strip"),
        (decoders.Replace(tokenizers.Regex("a+"), "a"), "Replace"),
        (None, "no decoder"),
    ],
)
def test_a_decoder_without_exact_pieces_is_refused_by_name(decoder, cause):
    tokenizer = wrapped(decoder)
    with pytest.raises(lx.BackendError, match=f"{type(tokenizer).__name__}.*{cause}"):
        hf.vocabulary(model_with(4), tokenizer)


def test_a_tokenizer_written_in_python_is_refused_by_name():
    with pytest.raises(lx.BackendError, match="ByT5Tokenizer"):
        hf.vocabulary(model_with(384), transformers.ByT5Tokenizer())


def test_wrong_pairs_are_explained(tiny, tokenizer):
    with pytest.raises(lx.BackendError, match="only 1000 logits"):
        hf.vocabulary(model_with(1000), tokenizer)
    with pytest.raises(TypeError, match="the model and then its tokenizer"):
        hf.vocabulary(tokenizer, tiny)


def test_all_special_tokens_and_several_ends(tokenizer):
    vocabulary = hf.vocabulary(model_with(49152, eos=[7, 8]), tokenizer)
    assert len(set(tokenizer.all_special_ids)) == 3
    assert [token for token, piece in enumerate(vocabulary.pieces) if piece is None] == list(range(17))
    assert {tokenizer.eos_token_id, 7, 8} <= set(vocabulary.end_tokens)


def test_added_tokens_are_literal_text_unless_special(tokenizer):
    tokenizer = copy.deepcopy(tokenizer)
    before = hf.vocabulary(model_with(49160), tokenizer)
    tokenizer.add_tokens(["é à", "éèé", "<|tool|>"])
    tokenizer.add_tokens(["<mark>"], special_tokens=True)
    assert before.pieces[49152] is None
    assert hf.vocabulary(model_with(49160), tokenizer).pieces[49152:49157] == (
        "é à".encode(), "éèé".encode(), None, None, None,
    )  # fmt: skip
    assert len(hf.vocabulary(model_with(49152), tokenizer)) == 49152


def test_vocabularies_are_kept_until_the_tokenizer_goes():
    tokenizer = wrapped(decoders.Metaspace())
    kept = weakref.ref(hf.vocabulary(model_with(4), tokenizer))
    assert hf.vocabulary(model_with(4), tokenizer) is kept() is not None
    del tokenizer
    gc.collect()
    assert kept() is None


def test_phi3_is_the_same_from_the_gguf_and_from_the_tokenizer():
    expected, vocabulary = real_vocabulary("phi-3"), hf.vocabulary(model_with(32064), tokenizer_named("phi-3"))
    assert vocabulary.pieces == expected.pieces
    assert vocabulary.end_tokens == expected.end_tokens
    assert vocabulary._special_tokens == expected._special_tokens


@pytest.mark.parametrize(
    ("shipped", "name", "prefix"),
    [
        ("tekken_240911.json", "tekken.json", ""),
        ("mistral_instruct_tokenizer_240323.model.v3", "tokenizer.model.v3", " "),
    ],
)
def test_mistral_commons_tokenizers(tmp_path, shipped, name, prefix):
    shutil.copy(files("mistral_common") / "data" / shipped, tmp_path / name)
    tokenizer = transformers.MistralCommonBackend.from_pretrained(tmp_path)
    vocabulary = hf.vocabulary(model_with(len(tokenizer)), tokenizer)
    text = TEXT + " 𒀱 [INST]"
    assert spelled(vocabulary, tokenizer.encode(text, add_special_tokens=False)) == prefix + text
    assert set(vocabulary.pieces) >= {bytes([byte]) for byte in range(256)}
    assert vocabulary.end_tokens == (2,)
    assert {"<unk>": 0, "<s>": 1, "[INST]": 3}.items() <= vocabulary._special_tokens.items()
    forced = lx.choice(["Dear reader, hello."]).compile(vocabulary).matcher().forced_tokens()
    assert spelled(vocabulary, forced) == "Dear reader, hello."


@pytest.mark.parametrize("kind", [TokenType.CONTROL, TokenType.USER_DEFINED])
def test_chat_tags_have_one_role_however_the_files_mark_them(tmp_path, kind):
    import llama_cpp

    tags = ["<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<tool_response|>", '<|"|>', "<|channel|>"]
    tags += ["<|constrain|>", "<|message|>", "<|start|>"]
    tokenizer = wrapped(decoders.ByteLevel(), ["a", "b", "ab"])
    tokenizer.add_tokens([*tags, "<|turn>"], special_tokens=True)
    tokens = [(spelling, TokenType.NORMAL) for spelling in ("a", "b", "ab")]
    tokens += [("<stop>", TokenType.CONTROL), *((tag, kind) for tag in tags), ("<|turn>", TokenType.CONTROL)]
    path = write_gguf(tmp_path / "v.gguf", tokens, pre="gpt-2", merges=["a b"], eos_token_id=3, bos_token_id=3)
    for vocabulary in (
        hf.vocabulary(model_with(len(tokens)), tokenizer),
        lx.Vocabulary.from_gguf(path),
        lx.vocabulary(llama_cpp.Llama(str(path), vocab_only=True, verbose=False)),
    ):
        assert vocabulary.pieces == (b"a", b"b", b"ab", None, *map(str.encode, tags), None)
        assert vocabulary._special_tokens == {"<|turn>": len(tokens) - 1}


def test_gemma_4s_tags_are_the_same_from_the_gguf_and_from_a_tokenizer_that_marks_them_special():
    expected = real_vocabulary("gemma-4")
    spellings = read_metadata(data_path("vocab/gemma-4.gguf"), {"tokenizer.ggml.tokens"})["tokenizer.ggml.tokens"]
    start = [spelling.decode() for spelling in spellings[:107]]
    tokenizer = wrapped(decoders.Sequence(LLAMA_STEPS), start)
    marked = start[:5] + [spelling for spelling in start if "|" in spelling]
    tokenizer.add_tokens(marked, special_tokens=True)
    vocabulary = hf.vocabulary(model_with(len(start)), tokenizer)
    assert "<|tool_call>" in marked
    assert vocabulary.pieces == expected.pieces[: len(start)]
    assert vocabulary.end_tokens == expected.end_tokens


@pytest.fixture(scope="module")
def on_three_hosts(smollm, tokenizer, mlx_smollm):
    import llama_cpp

    llm = llama_cpp.Llama(str(smollm_gguf()), vocab_only=True, verbose=False)
    return lx.vocabulary(llm), hf.vocabulary(smollm, tokenizer), mlx.vocabulary(*mlx_smollm)


def test_smollm_has_the_same_tokens_on_three_hosts(on_three_hosts):
    first, *others = on_three_hosts
    for vocabulary in others:
        assert vocabulary.pieces == first.pieces
        assert vocabulary.end_tokens == first.end_tokens
        assert vocabulary._special_tokens == first._special_tokens


@pytest.mark.parametrize(
    "make",
    [
        lambda: lx.json_schema(Hero),
        lambda: lx.json_schema(Basket),
        lambda: lx.json_schema(True),
        lambda: lx.regex(r"[^a]{2,8}( \d+)?"),
        lambda: lx.choice(["<|im_end|>", "Good", "Good enough", "東京"]),
        lambda: lx.dynamic(moods),
    ],
)
def test_smollm_has_the_same_masks_on_three_hosts(on_three_hosts, make, smollm, tokenizer, mlx_smollm):
    import mlx.core as mx
    import torch

    constraint, vocabulary, rng = make(), on_three_hosts[0], random.Random(0)
    matcher = constraint.compile(vocabulary).matcher(max_tokens=40)
    on_torch = hf.logits_processor(smollm, tokenizer, constraint, max_tokens=40)
    (on_mlx,) = mlx.logits_processor(*mlx_smollm, constraint, max_tokens=40)
    history = [1, 100]
    while history[-1] not in vocabulary.end_tokens:
        expected = allowed(matcher, vocabulary)
        scores = on_torch(torch.tensor([history]), torch.zeros(1, len(vocabulary)))
        logits = on_mlx(mx.array(history), mx.zeros((1, len(vocabulary))))
        assert np.array_equal(np.flatnonzero(np.isfinite(scores.numpy())), expected)
        assert np.array_equal(np.flatnonzero(np.isfinite(np.array(logits))), expected)
        history.append(int(rng.choice(expected)))
        matcher.advance(history[-1])
