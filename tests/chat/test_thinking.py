"""Where the answer and the thoughts go, on real templates. `scripts/check_templates.py` runs all of those."""

from unittest import mock

import pytest

import llamacpp_ext as lx
from llamacpp_ext._generation import ranking
from tests.chat.conftest import COUNT, GPT_OSS, MESSAGES, PLAIN, QWEN_3, QWEN_3_5, SMOLLM_3
from tests.support.templates import load_model, saying

ANSWER = '{"answer": 75}'


def turn_of(transcript):
    return (transcript.prompt + transcript.output).rpartition("Weather?")[2]


@pytest.mark.parametrize(
    ("name", "before"),
    [
        (QWEN_3, "assistant\n<think>\n\n</think>\n\n"),
        (QWEN_3_5, "assistant\n<think>\n\n</think>\n\n"),
        (SMOLLM_3, "assistant\n<think>\n\n</think>\n"),
        ("GLM-4.7-Flash", "<|assistant|></think>"),
        (GPT_OSS, "<|start|>assistant<|channel|>final<|message|>"),
        (PLAIN, "<|im_start|>"),
    ],
)
def test_the_answer_stands_past_the_header_and_the_thoughts(model, name, before):
    with saying(ANSWER) as transcript:
        result = lx.generate(model(name), MESSAGES, COUNT, max_tokens=len(ANSWER) + 1)
    assert turn_of(transcript).endswith(before + ANSWER)
    assert (result.text, result.reasoning, result.finish_reason) == (ANSWER, None, "stop")


@pytest.mark.parametrize(
    ("name", "opening", "closing"),
    [
        (QWEN_3, "assistant\n<think>\n", "\n</think>\n\n"),
        (QWEN_3_5, "assistant\n<think>\n", "\n</think>\n\n"),
        (GPT_OSS, "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("Apertus-8B-Instruct", "<|inner_prefix|>", "<|inner_suffix|>"),
        ("ibm-granite-granite-3.3-2B-Instruct", "<think>", "</think><response>"),
        (PLAIN, "Let me think step by step.\n", "\n\nFinal answer:\n"),
    ],
)
def test_thoughts_come_first_and_stream(model, name, opening, closing):
    with saying(f"84 - 9{closing}{ANSWER}") as transcript:
        *partial, result = lx.stream(model(name), MESSAGES, COUNT, thinking=True, max_tokens=200)
    assert turn_of(transcript).endswith(f"{opening}84 - 9{closing}{ANSWER}")
    assert (result.value, result.text, result.reasoning) == ({"answer": 75}, ANSWER, "84 - 9")
    assert bytes(result.tokens).decode() == ANSWER
    assert result.message == {"role": "assistant", "content": ANSWER, "reasoning_content": "84 - 9"}
    assert (partial[0].reasoning, partial[0].text, partial[0].value) == ("8", "", None)
    assert all("84 - 9".startswith(each.reasoning) and ANSWER.startswith(each.text) for each in partial)


@pytest.mark.parametrize("name", [QWEN_3, GPT_OSS, PLAIN])
def test_a_model_that_ends_its_turn_in_its_thoughts_goes_on_to_the_answer(model, name):
    with saying("Done."):
        result = lx.generate(model(name), MESSAGES, lx.choice(["yes"]), thinking=True, max_tokens=500)
    assert (result.reasoning, result.text) == ("Done.", "yes")


@pytest.mark.parametrize(("thinking", "max_tokens", "kept"), [(5, 100, [5]), (True, 100, range(40, 70)), (99, 14, [0])])
def test_endless_thoughts_leave_room_for_the_answer(model, thinking, max_tokens, kept):
    with saying("x" * 200):
        result = lx.generate(model(QWEN_3), MESSAGES, COUNT, thinking=thinking, max_tokens=max_tokens)
    assert len(result.reasoning) in kept
    assert isinstance(result.value["answer"], int)


def test_free_text_after_thoughts_is_cut_as_free_text(model):
    with saying("a</think>" + "b" * 50):
        result = lx.generate(model(QWEN_3), MESSAGES, thinking=True, max_tokens=20)
    assert (result.reasoning, set(result.text), result.finish_reason) == ("a", {"b"}, "length")


@pytest.mark.parametrize("name", [QWEN_3, QWEN_3_5])
@pytest.mark.parametrize(
    ("spec", "wish"),
    [
        (lx.thinking(COUNT), "<think>hm</think>" + ANSWER),
        (lx.thinking(COUNT, start=None), "hm</think>" + ANSWER),
        (lx.gbnf(r'root ::= "<think>" [a-z]* "</think>" [^<]*'), "<think>hm</think>" + ANSWER),
        (lx.gbnf(r'root ::= [a-z]* "</think>" [^<]*'), "hm</think>" + ANSWER),
    ],
)
def test_a_spec_with_its_own_thoughts_has_each_tag_once(model, name, spec, wish):
    with saying(wish) as transcript:
        result = lx.generate(model(name), MESSAGES, spec, max_tokens=100)
    assert "".join(turn_of(transcript).split()).endswith('assistant<think>hm</think>{"answer":75}')
    assert result.text == wish


def test_json_that_quotes_the_closing_tag_is_still_an_answer(model):
    with saying() as transcript:
        lx.generate(model(QWEN_3_5), MESSAGES, {"const": "</think>"})
    assert "".join(turn_of(transcript).split()).endswith('<think></think>"</think>"')


def test_a_tag_may_mix_control_tokens_and_text(model):
    llm, start, end = model(GPT_OSS), "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final"
    with saying(f"{start}hm{end}yes"):
        result = lx.generate(llm, MESSAGES, lx.thinking("yes", start=start, end=end), max_tokens=60)
    assert (result.value, result.reasoning) == ("yes", "hm")
    assert len(result.tokens) == len("-analysis-hm--assistant-finalyes")


def test_a_templates_markers_stay_out_of_strings(model):
    llm = model(GPT_OSS)
    marker = llm.tokenize(b"<|channel|>", add_bos=False, special=True)[0]
    assert marker not in lx.generate(llm, MESSAGES, str, logit_bias={marker: 100}, max_tokens=9).tokens


def test_the_templates_own_switch_asks_for_thoughts_too(model):
    with saying("hm</think>" + ANSWER):
        result = lx.generate(model(QWEN_3_5), MESSAGES, COUNT, chat_template_kwargs={"enable_thinking": True})
    assert (result.reasoning, result.text) == ("hm", ANSWER)


def test_tags_need_not_be_tokens_and_a_template_need_not_be_known(tmp_path):
    template = (
        "{% for m in messages %}{{ m.role }}: {% if m.reasoning_content %}<muse>{{ m.reasoning_content }}</muse>"
        "{% endif %}{{ m.content }}</s>{% endfor %}{% if add_generation_prompt %}assistant: <muse>{% endif %}"
    )
    llm = load_model(tmp_path / "model.gguf", template, control_tags=False)
    for thinking, wish in [(None, ANSWER), (True, "hm</muse>" + ANSWER)]:
        with saying(wish) as transcript:
            assert lx.generate(llm, MESSAGES, COUNT, thinking=thinking, max_tokens=50).text == ANSWER
        assert turn_of(transcript).endswith(f"<muse>{'hm' if thinking else ''}</muse>{ANSWER}")


def test_options_are_ranked_where_the_answer_stands(model):
    llm = model(QWEN_3_5)
    with mock.patch.object(ranking, "rank_encoded", wraps=ranking.rank_encoded) as rank_encoded:
        assert len(lx.rank(llm, MESSAGES, ["yes", "no"])) == 2
    assert llm.detokenize(rank_encoded.call_args.args[1].tokens, special=True).endswith(b"</think>\n\n")


def test_a_raw_prompt_is_left_alone_unless_thinking_is_asked_for(model):
    with saying(ANSWER) as transcript:
        lx.generate(model(QWEN_3_5), "<think>", COUNT)
    assert transcript.prompt.endswith("<think>")
    with saying("hm</think>" + ANSWER):
        assert lx.generate(model(QWEN_3_5), "Sum: <think>", COUNT, thinking=True).reasoning == "hm"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"thinking": "high"}, TypeError, "thinking must be True, False or"),
        ({"thinking": -1}, ValueError, "0 tokens or more"),
        ({"thinking": True, "spec": lx.thinking(COUNT)}, lx.ConstraintError, "lx.thinking already"),
        ({"thinking": True, "spec": COUNT, "max_tokens": 5}, lx.BudgetError, "max_tokens=5"),
    ],
)
def test_mistakes_are_named(model, options, error, message):
    with pytest.raises(error, match=message):
        lx.generate(model(QWEN_3), MESSAGES, **options)
