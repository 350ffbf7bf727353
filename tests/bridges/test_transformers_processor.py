"""The logits processor inside `model.generate`, in each of its ways of decoding."""

import copy
import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers

import llamacpp_ext as lx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridges import T5, Hero, moods, passes_of, tiny_torch_model, tokenizer_named

BUDGET = 26


@pytest.fixture
def processor(tiny, tokenizer):
    torch.manual_seed(0)
    return hf.logits_processor(tiny, tokenizer, Hero, max_tokens=BUDGET)


def outputs(model, tokenizer, prompts, processor, **options):
    """The text of each row up to the token that the host stops at, with nothing hidden by the detokenizer."""
    inputs = tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left")
    rows = model.generate(**inputs, logits_processor=processor, max_new_tokens=BUDGET, **options)
    return [text_of(tokenizer, row) for row in rows[:, inputs.input_ids.shape[1] :].tolist()]


def text_of(tokenizer, tokens):
    return tokenizer.decode(tokens[: tokens.index(tokenizer.eos_token_id)])


def assert_heroes(texts, count):
    assert len([Hero.model_validate_json(text) for text in texts]) == count


def test_it_is_the_hosts_own_list(processor):
    assert isinstance(processor, transformers.LogitsProcessorList)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 3),
        ({"do_sample": True, "num_return_sequences": 3}, 9),
        ({"num_beams": 3, "num_return_sequences": 3}, 9),
        ({"num_beams": 3, "num_return_sequences": 2, "do_sample": True}, 6),
        ({"repetition_penalty": 1.3, "remove_invalid_values": True}, 3),
    ],
)
def test_left_padded_batches(tiny, tokenizer, processor, options, count):
    assert_heroes(
        outputs(tiny, tokenizer, ["A hero:", "Write down a hero, as JSON:", "A hero:"], processor, **options), count
    )


def test_beam_sampling_feeds_back_forbidden_tokens(tiny, tokenizer):
    processor = hf.logits_processor(tiny, tokenizer, lx.regex("[ab]"))
    for _ in range(5):
        assert outputs(tiny, tokenizer, ["Pick:"], processor, num_beams=4, do_sample=True)[0] in ("a", "b")


def test_rows_that_stop_without_an_end_token_get_padding(tiny, tokenizer, processor):
    def stop_first_row(input_ids, scores):
        return torch.tensor([True, False])

    inputs = tokenizer(["A hero:", "A knight:"], return_tensors="pt")
    rows = tiny.generate(
        **inputs, logits_processor=processor, stopping_criteria=[stop_first_row], pad_token_id=1, do_sample=True,
        max_new_tokens=BUDGET,
    )  # fmt: skip
    assert_heroes([text_of(tokenizer, rows[1, inputs.input_ids.shape[1] :].tolist())], 1)


def test_drafts_roll_back_and_change_nothing(tiny, tokenizer, processor):
    prompt = ['{"name": "Bob", "age": 31, "armor": "plate"} {"name":"Al","age":2,"armor":"leather"}\n']
    expected = outputs(tiny, tokenizer, prompt, processor)
    draft = tiny_torch_model(tokenizer, seed=1)
    draft.generation_config.assistant_confidence_threshold = 0
    draft.generation_config.num_assistant_tokens = 4
    assert outputs(tiny, tokenizer, prompt, processor, assistant_model=draft) == expected
    assert outputs(tiny, tokenizer, prompt, processor, prompt_lookup_num_tokens=5) == expected
    assert_heroes(outputs(tiny, tokenizer, prompt, processor, assistant_model=draft, do_sample=True), 1)


def test_the_hosts_tensor_is_left_alone(tiny, tokenizer, processor):
    output = tiny.generate(
        torch.tensor([[5, 100]]), logits_processor=processor, max_new_tokens=2,
        return_dict_in_generate=True, output_logits=True, output_scores=True,
    )  # fmt: skip
    assert output.logits[0].isfinite().all()
    assert output.scores[0].isinf().any()


def test_prompt_lookup_drafts_are_not_shortened(tiny, tokenizer):
    text = " 1 2 3 4 5 6"
    processor = hf.logits_processor(tiny, tokenizer, lx.choice([text]))
    with passes_of(tiny) as passes:
        assert outputs(tiny, tokenizer, [f"Count:{text}. Count:"], processor, prompt_lookup_num_tokens=12) == [text]
    assert len(passes) <= 2


def test_a_draft_with_another_tokenizer_is_refused(tiny, tokenizer, processor):
    other = tokenizer_named("distilbert/distilgpt2")
    options = {"assistant_model": tiny_torch_model(other), "tokenizer": tokenizer, "assistant_tokenizer": other}
    with pytest.raises(lx.BackendError, match="same tokenizer"):
        tiny.generate(torch.tensor([[5, 100]]), logits_processor=processor, max_new_tokens=BUDGET, **options)


def test_a_pipeline_reuses_it_over_calls(tiny, tokenizer, processor):
    pipe = transformers.pipeline("text-generation", model=tiny, tokenizer=tokenizer, device="cpu")
    answers = pipe(
        ["A", "A hero", "A hero:", "A"], logits_processor=processor, max_new_tokens=BUDGET, return_full_text=False
    )
    assert_heroes([answer[0]["generated_text"] for answer in answers], 4)


@pytest.mark.parametrize("dropped", [0, 1, 5])
def test_a_prompt_may_be_an_earlier_output(tiny, tokenizer, processor, dropped):
    first = tiny.generate(torch.tensor([[5, 100]]), logits_processor=processor, max_new_tokens=BUDGET)
    prompt = first[:, : first.shape[1] - dropped]
    second = tiny.generate(prompt, logits_processor=[*processor], max_new_tokens=BUDGET)
    assert_heroes([text_of(tokenizer, second[0, prompt.shape[1] :].tolist())], 1)


def test_threads_share_it(tiny, tokenizer, processor):
    def hero(token):
        row = tiny.generate(torch.tensor([[5, token]]), logits_processor=processor, max_new_tokens=BUDGET)
        return text_of(tokenizer, row[0, 2:].tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(hero, range(100, 104))) == list(map(hero, range(100, 104)))


def test_inputs_embeds_start_with_no_ids(tiny, tokenizer, processor):
    for token in (100, 200):
        embeds = tiny.get_input_embeddings()(torch.tensor([[5, token]]))
        row = tiny.generate(inputs_embeds=embeds, logits_processor=processor, max_new_tokens=BUDGET)
        assert_heroes([text_of(tokenizer, row[0].tolist())], 1)


def test_an_encoder_decoder_with_padded_logits():
    model, tokenizer = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5), tokenizer_named(T5)
    processor = hf.logits_processor(model, tokenizer, lx.choice(["positive", "negative"], leading_space=True))
    inputs = tokenizer(
        ["sst2 sentence: a lovely film", "sst2 sentence: dull and awful"], return_tensors="pt", padding=True
    )
    rows = model.generate(**inputs, logits_processor=processor, max_new_tokens=8, num_beams=2)
    assert tokenizer.batch_decode(rows, skip_special_tokens=True) == ["positive", "negative"]


@pytest.mark.parametrize("options", [{"min_new_tokens": 20}, {"no_repeat_ngram_size": 1}])
def test_settings_that_leave_no_token_raise(tiny, tokenizer, options):
    processor = hf.logits_processor(tiny, tokenizer, lx.choice(["1111"]))
    with pytest.raises(lx.BackendError, match="No token is left"):
        outputs(tiny, tokenizer, ["Digits:"], processor, **options)


def test_min_new_tokens_holds_where_the_constraint_allows(tiny, tokenizer):
    processor = hf.logits_processor(tiny, tokenizer, lx.regex("[01]*"), max_tokens=BUDGET)
    texts = outputs(tiny, tokenizer, ["Digits:"] * 8, processor, min_new_tokens=6, do_sample=True)
    assert min(map(len, texts)) >= 6


def test_the_paged_cache_is_refused_rather_than_run_free(tokenizer):
    model = tiny_torch_model(tokenizer)
    with pytest.raises(lx.BackendError, match="paged"):
        model.generate(
            torch.tensor([[5, 100]]), cache_implementation="paged", max_new_tokens=5,
            logits_processor=hf.logits_processor(model, tokenizer, Hero),
        )  # fmt: skip


def test_a_hooked_model_copies_pickles_and_frees(tokenizer):
    model = tiny_torch_model(tokenizer)
    prompt = torch.tensor([[5, 100]])
    expected = model.generate(prompt, max_new_tokens=3)
    processor = hf.logits_processor(model, tokenizer, Hero, max_tokens=BUDGET)
    pickled = pickle.dumps(model)
    assert b"llamacpp_ext" not in pickled
    assert torch.equal(model.generate(prompt, max_new_tokens=3), expected)
    copies = [copy.deepcopy(model), pickle.loads(pickled)]

    gc.disable()
    try:
        reference = weakref.ref(model)
        del model
        assert reference() is None
    finally:
        gc.enable()
    for each in copies:
        assert torch.equal(each.generate(prompt, max_new_tokens=3), expected)
        assert_heroes(outputs(each, tokenizer, ["A"], hf.logits_processor(each, tokenizer, Hero, max_tokens=BUDGET)), 1)
    assert processor


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_masks_keep_the_dtype_and_cover_wider_logits(processor, dtype):
    ids, scores = torch.tensor([[5, 100], [5, 101]]), torch.randn(2, 49152 + 45).to(dtype)
    masked = processor(ids, scores)
    assert masked.dtype == dtype
    assert torch.equal(masked.float(), processor(ids, scores.float()))
    assert masked[:, 49152:].isinf().all() and masked.isfinite().any()


def test_dynamic_and_its_exceptions(tiny, tokenizer):
    constraint = lx.dynamic(moods)
    processor = hf.logits_processor(tiny, tokenizer, constraint)
    assert all(map(constraint.matches, outputs(tiny, tokenizer, ["Mood:"] * 4, processor, do_sample=True)))

    failing = lx.dynamic(lambda text: ["a b c"] if not text else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        outputs(tiny, tokenizer, ["Mood:"], hf.logits_processor(tiny, tokenizer, failing))


def test_too_small_a_budget_is_refused_when_it_is_made(tiny, tokenizer):
    with pytest.raises(lx.BudgetError, match=r"needs \d+ tokens"):
        hf.logits_processor(tiny, tokenizer, Hero, max_tokens=3)
