import base64
import io
import os

import pytest
from PIL import Image, ImageDraw, ImageFont
from pydantic import BaseModel

import llamacpp_ext as lx
from llamacpp_ext._llama.loading import load_model

RED, BLUE = Image.new("RGB", (2, 2), "red"), Image.new("RGB", (2, 2), "blue")
DIGITS = lx.regex("[0-9]{4}")


class RecordingHandler:
    """Evaluates the prompt itself and then asks for a completion, as the multimodal handlers do."""

    def load_image(self, url):
        return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))

    def __call__(self, *, llama, messages, **options):
        self.parts = [
            part["text"] if part["type"] == "text" else self.load_image(part["image_url"]["url"]).getpixel((0, 0))
            for part in messages[-1]["content"]
        ]
        llama.reset()
        llama.eval(list(b"image"))
        return llama.create_completion(prompt=llama.input_ids[: llama.n_tokens].tolist())


@pytest.fixture
def seeing(load):
    return load(chat_handler=RecordingHandler())


def test_images_go_in_front_of_the_question_or_in_their_places(seeing):
    messages = [{"role": "user", "content": "What?"}]
    for prompt in ("What?", messages):
        assert DIGITS.matches(lx.generate(seeing, prompt, DIGITS, images=[RED, BLUE]).text)
        assert seeing.chat_handler.parts == [(255, 0, 0), (0, 0, 255), "What?"]
    assert messages == [{"role": "user", "content": "What?"}]
    placed = [{"role": "user", "content": [{"type": "text", "text": "What?"}, {"type": "image"}]}]
    lx.generate(seeing, placed, DIGITS, images=RED)
    assert seeing.chat_handler.parts == ["What?", (255, 0, 0)]
    with pytest.raises(ValueError, match="1 image parts"):
        lx.generate(seeing, placed, DIGITS, images=[RED, BLUE])


def test_a_prompt_with_images_is_evaluated_once_and_never_reused(seeing, passes):
    with pytest.raises(lx.BudgetError):
        lx.generate(seeing, "What?", DIGITS, images=RED, max_tokens=2)
    lx.generate(seeing, "What?", DIGITS, images=RED)
    assert passes == [5, 1, 1, 1]
    assert seeing.n_tokens == 0


def test_a_stream_whose_images_are_lost_says_so(seeing):
    stream = lx.stream(seeing, "What?", DIGITS, images=RED)
    next(stream)
    lx.generate(seeing, "Something else", DIGITS)
    with pytest.raises(lx.BackendError, match="images are lost"):
        next(stream)


class Card(BaseModel):
    FirstName: str
    LastName: str
    ID: int


@pytest.mark.skipif(
    "LLAMACPP_EXT_VISION_GGUF" not in os.environ,
    reason="slow; set LLAMACPP_EXT_VISION_GGUF and LLAMACPP_EXT_VISION_MMPROJ to SmolVLM-256M-Instruct's GGUF files",
)
def test_smolvlm_reads_a_card():
    card = Image.new("RGB", (512, 320), "white")
    text = "First name: Maria\nLast name: Miller\nID: 48213"
    ImageDraw.Draw(card).multiline_text((30, 60), text, "black", ImageFont.load_default(size=36), spacing=24)
    model, projector = os.environ["LLAMACPP_EXT_VISION_GGUF"], os.environ["LLAMACPP_EXT_VISION_MMPROJ"]
    llm = load_model(model, projector=projector, n_ctx=2048)
    result = lx.generate(llm, "Read the first name, last name and ID on the card, as JSON.", Card, images=card)
    assert result.value == Card(FirstName="Maria", LastName="Miller", ID=48213)
