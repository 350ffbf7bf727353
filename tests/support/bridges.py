"""Models for the bridges' tests: real ones, and tiny random ones on real tokenizers where any weights will do."""

import enum
import runpy
import sys
from contextlib import contextmanager
from functools import cache, wraps
from importlib import import_module
from unittest import mock

from pydantic import BaseModel, Field, constr

from .data import ROOT, data_path

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
T5 = "google-t5/t5-small"
CARD = {"FirstName": "Grace", "LastName": "Hopper", "ID": 70512}
CARD_QUESTION = "Read the card. Answer in JSON with FirstName, LastName and ID."
CARD_SCHEMA = """{
  "type": "object",
  "properties": {"FirstName": {"type": "string"}, "LastName": {"type": "string"}, "ID": {"type": "integer"}},
  "required": ["FirstName", "LastName", "FirstName", "ID"]
}"""
TINY = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
}


class Armor(str, enum.Enum):
    leather = "leather"
    chainmail = "chainmail"
    plate = "plate"


class Hero(BaseModel):
    name: constr(min_length=3, max_length=10)
    age: int
    armor: Armor


class Fruit(str, enum.Enum):
    apples = "green sour apples"
    bananas = "yellow ripe bananas"


class Basket(BaseModel):
    fruits: list[Fruit] = Field(min_length=1)


class Review(BaseModel):
    mentions_the_delivery_time: bool
    recommends_the_product_to_others: bool
    asks_for_a_refund_or_a_replacement: bool
    was_written_by_a_verified_customer: bool


def moods(text):
    if not text:
        return ["very good", "very bad"]
    if text.endswith(")"):
        return None
    return [f" ({points} points)" for points in (range(1, 6) if text == "very bad" else range(6, 11))]


@cache
def tokenizer_named(name):
    """A hub name, or "phi-3" for the tokenizer that transformers makes from the GGUF vocabulary."""
    from transformers import AutoTokenizer

    if name == "phi-3":
        return AutoTokenizer.from_pretrained(data_path("vocab"), gguf_file="phi-3.gguf")
    return AutoTokenizer.from_pretrained(name)


def tiny_torch_model(tokenizer, seed=0, architecture="llama", **settings):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    torch.manual_seed(seed)
    ids = {name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}
    settings = {"vocab_size": len(tokenizer), "initializer_range": 0.3, **TINY, **ids, **settings}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **settings)).eval()


def tiny_mlx_model(tokenizer, seed=0, architecture="llama", **settings):
    import mlx.core as mx

    module = import_module(f"mlx_lm.models.{architecture}")
    mx.random.seed(seed)
    settings = {"vocab_size": len(tokenizer), "tie_word_embeddings": False, **TINY, **settings}
    model = module.Model(module.ModelArgs.from_dict({"model_type": architecture, **settings}))
    mx.eval(model.parameters())
    return model


@contextmanager
def passes_of(model):
    """Yields a list that gets the number of tokens in each pass of a torch or MLX model."""
    passes = []
    name = "forward" if hasattr(model, "forward") else "__call__"
    original = getattr(type(model), name)

    @wraps(original)
    def counted(self, *arguments, **options):
        if self is model:
            passes.append((arguments[0] if arguments else options["input_ids"]).shape[1])
        return original(self, *arguments, **options)

    with mock.patch.object(type(model), name, counted):
        yield passes


def run_example(name, *arguments):
    with mock.patch.object(sys, "argv", [name, *map(str, arguments)]):
        return runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
