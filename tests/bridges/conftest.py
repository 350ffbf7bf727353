import pytest

from tests.support.bridges import CARD, SMOLLM, tiny_mlx_model, tiny_torch_model, tokenizer_named


@pytest.fixture(scope="session")
def tokenizer():
    return tokenizer_named(SMOLLM)


@pytest.fixture(scope="session")
def tiny(tokenizer):
    return tiny_torch_model(tokenizer)


@pytest.fixture(scope="session")
def smollm():
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(SMOLLM, dtype="float32")


@pytest.fixture(scope="session")
def mlx_smollm():
    """The model and its wrapped tokenizer. float32 makes cached and uncached passes agree."""
    import mlx.core as mx
    import mlx_lm

    model, wrapper = mlx_lm.load(SMOLLM)
    model.set_dtype(mx.float32)
    return model, wrapper


@pytest.fixture(scope="session")
def wrapper(mlx_smollm):
    return mlx_smollm[1]


@pytest.fixture(scope="session")
def mlx_tiny(tokenizer):
    return tiny_mlx_model(tokenizer)


@pytest.fixture(scope="session")
def card():
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (512, 320), "white")
    lines = "First name: {FirstName}\nLast name: {LastName}\nID: {ID}".format(**CARD)
    ImageDraw.Draw(image).multiline_text((30, 60), lines, "black", ImageFont.load_default(size=36), spacing=30)
    return image
