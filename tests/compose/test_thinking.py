import pickle
import random
from itertools import product

import pytest
from pydantic import BaseModel

import llamacpp_ext as lx
from tests.support.masks import allowed, byte_vocabulary
from tests.support.models import smollm_gguf

YES_OR_NO = lx.choice(["yes", "no"])
WORDS = (b" hmm", b"yes", b"</", b"think", b">\n\n", b".</")
PLAIN = byte_vocabulary(*WORDS)
SPECIAL = byte_vocabulary(*WORDS, special_tokens=["<think>", "</think>", "<other>"])
ADDED = byte_vocabulary(*WORDS, b"<think>", b"</think>")
HMM, YES, OPEN, CLOSE, OTHER = 256, 257, 262, 263, 264


class Answer(BaseModel):
    reason: str
    score: int


def advanced(constraint, vocabulary, tokens):
    matcher = constraint.compile(vocabulary).matcher()
    for token in tokens:
        matcher.advance(token)
    return matcher


def test_the_value_is_the_answers():
    constraint = lx.thinking(Answer)
    text = '<think>\n{"score": 1} </thin é\n</think>\n\n{"reason": "</think>", "score": 2}'
    assert constraint.parse(text) == Answer(reason="</think>", score=2)
    assert not constraint.matches(text.removeprefix("<think>"))
    assert lx.thinking(Answer, start=None).parse(text.removeprefix("<think>")).score == 2


def test_the_answer_follows_the_first_end_tag():
    constraint = lx.thinking(YES_OR_NO)
    assert constraint.matches("<think></think>no")
    for text in ["<think>a</think>b</think>no", "<think>no", "<think></think>", "<think></think>" + " " * 9 + "no"]:
        assert not constraint.matches(text)


def test_the_gap_after_the_tag_is_no_part_of_the_answer():
    assert lx.thinking(lx.regex("(?s).*")).parse("<think></think>\n\nfree") == "free"
    assert lx.thinking(lx.choice(["yes"], leading_space=True)).parse("<think></think>\n yes") == "yes"


@pytest.mark.parametrize("end", ["a", "aa", "ab", "aba", "aab", "abab"])
def test_tags_that_overlap_themselves(end):
    constraint = lx.thinking("!", start=end, end=end)
    for size in range(8):
        for text in map("".join, product("ab", repeat=size)):
            assert constraint.matches(f"{end}{text}!") == (end in text and text.partition(end)[2] == ""), text


def test_tags_as_special_tokens():
    constraint = lx.thinking(YES_OR_NO)
    assert allowed(advanced(constraint, SPECIAL, []), SPECIAL).tolist() == [OPEN]
    thinking = set(allowed(advanced(constraint, SPECIAL, [OPEN, HMM]), SPECIAL).tolist())
    assert {HMM, CLOSE} <= thinking and not thinking & {OPEN, OTHER, *SPECIAL.end_tokens}
    for closing in ([CLOSE], b"</think>"):
        matcher = advanced(constraint, SPECIAL, [OPEN, HMM, *closing])
        assert not {HMM, CLOSE} & set(allowed(matcher, SPECIAL).tolist())
        matcher.advance(YES)
        assert matcher.is_complete and matcher.text == "<think> hmm</think>yes"


def test_tags_as_text_may_be_split_anywhere():
    assert advanced(lx.thinking(YES_OR_NO), PLAIN, [*b"<think>", HMM, 261, 259, 260, YES]).is_complete
    assert advanced(lx.thinking(YES_OR_NO), ADDED, [OPEN, HMM, CLOSE, YES]).is_complete


@pytest.mark.parametrize("vocabulary", [PLAIN, SPECIAL, ADDED], ids=["plain", "special", "added"])
@pytest.mark.parametrize("limit", [0, 1, 5])
def test_thoughts_have_their_own_limit(vocabulary, limit):
    matcher = advanced(lx.thinking(YES_OR_NO, start=None, max_tokens=limit), vocabulary, [HMM] * limit)
    tokens = allowed(matcher, vocabulary).tolist()
    assert ord("<") in tokens and set(tokens) <= {ord("<"), 258, CLOSE}


@pytest.mark.parametrize("vocabulary", [PLAIN, SPECIAL], ids=["plain", "special"])
@pytest.mark.parametrize(("end", "limit"), [("</think>", None), ("</think>", 4), ("##", 3), ("#.#", 2)])
def test_a_model_that_never_stops_thinking_still_answers(vocabulary, end, limit):
    constraint = lx.thinking(Answer, end=end, max_tokens=limit)
    tables = constraint.compile(vocabulary)
    rng = random.Random(0)
    for spare in range(0, 40, 3):
        matcher = tables.matcher(max_tokens=tables.min_tokens + spare)
        for _ in range(tables.min_tokens + spare - 1):
            tokens = [token for token in allowed(matcher, vocabulary).tolist() if token not in vocabulary.end_tokens]
            if tokens:
                matcher.advance(rng.choice([token for token in tokens if token in (HMM, *b"#.<")] or tokens))
        assert isinstance(constraint.parse(matcher.text), Answer)


def test_streams_nothing_until_the_answer_begins():
    texts = ["<thi", "<think>[1", "<think>[1</think>\n", "<think>[1</think>\n[2, 3,"]
    assert list(map(lx.thinking(list[int])._partial_reader(), texts)) == [None, None, None, [2, 3]]


def test_pickles():
    assert pickle.loads(pickle.dumps(lx.thinking(YES_OR_NO, start=None, end="|", max_tokens=3))).parse("a|no") == "no"


@pytest.mark.parametrize(
    "options", [{"end": ""}, {"end": None}, {"start": ""}, {"max_tokens": -1}, {"max_tokens": 1.5}]
)
def test_bad_arguments(options):
    with pytest.raises(lx.ConstraintError, match=next(iter(options))):
        lx.thinking(YES_OR_NO, **options)


def test_on_a_real_model():
    llm = lx.Llama(str(smollm_gguf()), n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False)
    messages = [{"role": "user", "content": "Think at length: is the sea salty?"}]
    result = lx.generate(llm, messages, lx.thinking(YES_OR_NO, max_tokens=8), max_tokens=24, temperature=0)
    assert result.value in ("yes", "no")
    assert result.text.startswith("<think>") and result.text.endswith(result.value)
