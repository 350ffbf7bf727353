import copy
from unittest import mock

import pytest
import torch
import transformers

import llamacpp_ext as lx
from llamacpp_ext.bridges import transformers as hf
from tests.support.bridges import CARD, CARD_QUESTION, CARD_SCHEMA, SMOLVLM, TINY

DIGITS = lx.regex("[0-9]{6}")
QUESTION = [{"role": "user", "content": "Which?"}]


@pytest.fixture(scope="module")
def processor():
    return transformers.AutoProcessor.from_pretrained(SMOLVLM, do_image_splitting=False)


@pytest.fixture(scope="module")
def tiny_vlm():
    """SmolVLM's architecture, shrunk, with random weights."""
    config = transformers.AutoConfig.from_pretrained(SMOLVLM)
    config.text_config.update({**TINY, "head_dim": 16, "max_position_embeddings": 1024})
    config.vision_config.update(
        {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    )
    torch.manual_seed(0)
    return transformers.AutoModelForImageTextToText.from_config(config).float().eval()


def inputs_given(model, *arguments, **options):
    with mock.patch.object(model, "generate", wraps=model.generate) as generate:
        assert hf.generate(model, *arguments, DIGITS, **options).text.isdigit()
    return generate.call_args.kwargs


def test_smolvlm_reads_a_card_with_a_templated_prompt(processor, card):
    model = transformers.AutoModelForImageTextToText.from_pretrained(SMOLVLM, dtype="float32")
    prompt = f"<|im_start|>User:<image>{CARD_QUESTION}<end_of_utterance>\nAssistant:"
    result = hf.generate(model, processor, prompt, CARD_SCHEMA, images=[card], max_tokens=60)
    assert (result.value, result.finish_reason) == (CARD, "stop")


def test_every_way_to_give_images_makes_the_same_inputs(tiny_vlm, processor, card, tmp_path):
    other = card.rotate(180)
    card.save(path := tmp_path / "card.png")
    expected = processor(
        text="<|im_start|>User:<image><image>Which?<end_of_utterance>\nAssistant:",
        images=[card, other],
        return_tensors="pt",
    )
    text = {"type": "text", "text": "Which?"}
    for prompt, images in [
        (QUESTION, [card, other]),
        (QUESTION, (path, other)),
        ([{"role": "user", "content": [{"type": "image"}, {"type": "image"}, text]}], [str(path), other]),
        ([{"role": "user", "content": [{"type": "image", "path": path}, {"type": "image"}, text]}], other),
        (
            [{"role": "user", "content": [{"type": "image", "image": card}, {"type": "image", "image": other}, text]}],
            None,
        ),
    ]:
        before = copy.deepcopy(prompt)
        given = inputs_given(tiny_vlm, processor, prompt, images=images)
        assert torch.equal(given["input_ids"], expected["input_ids"])
        assert torch.equal(given["pixel_values"], expected["pixel_values"])
        assert prompt == before


def test_batches_streams_and_no_image(tiny_vlm, processor, card):
    alone = [hf.generate(tiny_vlm, processor, QUESTION, DIGITS, images=images) for images in (card, None, [card, card])]
    assert hf.generate(tiny_vlm, processor, [QUESTION] * 3, DIGITS, images=[card, None, [card, card]]) == alone
    assert list(hf.stream(tiny_vlm, processor, QUESTION, DIGITS, images=card))[-1] == alone[0]
    assert len(hf.rank(tiny_vlm, processor, QUESTION, [" yes", " no"])) == 2


def test_pixels_take_the_models_dtype(tiny_vlm, processor, card):
    model = copy.deepcopy(tiny_vlm).to(torch.bfloat16)
    assert inputs_given(model, processor, QUESTION, images=card)["pixel_values"].dtype == torch.bfloat16


class OlderProcessor:
    """Has the interface of Phi-3-vision's remote code: text first, no other keywords, and no template of its own."""

    def __init__(self, inner):
        self.inner, self.tokenizer, self.image_processor = inner, copy.deepcopy(inner.tokenizer), inner.image_processor
        self.tokenizer.chat_template = "{% for m in messages %}<|im_start|>{{ m['content'] + '<end>' }}{% endfor %}"

    def __call__(self, text, images=None, padding=False, truncation=None, max_length=None, return_tensors=None):
        self.text = text
        for number in range(1, len(images) + 1):
            assert f"<|image_{number}|>" in text, "total images must be the same as the number of image tags"
            text = text.replace(f"<|image_{number}|>", "<image>")
        return self.inner(text=text, images=images, return_tensors=return_tensors)


def test_an_older_processor_that_takes_text_first(tiny_vlm, processor, card):
    older = OlderProcessor(processor)
    inputs_given(tiny_vlm, older, QUESTION, images=[card, card])
    assert older.text == "<|im_start|><|image_1|>\n<|image_2|>\nWhich?<end>"
    inputs_given(tiny_vlm, older, [{"role": "user", "content": "Read <|image_1|>"}], images=card)
    assert older.text == "<|im_start|>Read <|image_1|><end>"
    inputs_given(tiny_vlm, older, "<|image_1|> Templated", images=[card])
    assert older.text == "<|image_1|> Templated"
    with pytest.raises(lx.BackendError, match="placeholder"):
        hf.generate(tiny_vlm, older, "No tag", DIGITS, images=[card])


@pytest.mark.parametrize("function", [hf.generate, hf.stream])
def test_positional_images_get_the_right_call(tiny_vlm, processor, card, function):
    for arguments in (([card], CARD_SCHEMA), (CARD_SCHEMA, [card]), (card,)):
        with pytest.raises(TypeError, match=r"\(model, processor, prompt, spec, images=\[image\]\)"):
            function(tiny_vlm, processor, "<image>", *arguments)


def test_a_text_only_model_gets_the_right_call(tiny, tokenizer, processor, card):
    text_only = copy.deepcopy(tiny)
    text_only.resize_token_embeddings(len(processor.tokenizer), mean_resizing=False)
    for model, holder in ((tiny, tokenizer), (text_only, processor)):
        with pytest.raises(lx.BackendError, match=r"text-only.*AutoProcessor.*images=\[image\]"):
            hf.generate(model, holder, QUESTION, DIGITS, images=[card])


def test_images_and_their_places_must_agree(tiny_vlm, processor, card, tmp_path):
    for prompt, images, message in [
        ("No placeholder", [card], r"placeholder \(<image>\)"),
        ("<image> but no image", None, "images="),
        ([{"role": "user", "content": [{"type": "image"}]}], None, "1 empty image part"),
        ([QUESTION, QUESTION], [card], "2 entries"),
        (QUESTION, tmp_path / "absent.png", "absent.png"),
    ]:
        with pytest.raises(lx.BackendError, match=message):
            hf.generate(tiny_vlm, processor, prompt, DIGITS, images=images)
