"""A small model on MLX repairs broken JSON. The result is always a valid Basket, spaces and all.

Usage: python examples/repair_json.py [MODEL]
"""

import sys
from enum import Enum

import mlx_lm
from pydantic import BaseModel, Field

from llamacpp_ext.bridges import mlx


class Fruit(str, Enum):
    apples = "green sour apples"
    bananas = "yellow ripe bananas"
    cherries = "red sweet cherries"


class Basket(BaseModel):
    fruits: list[Fruit] = Field(min_length=1)


BROKEN = "{fruits: ['yellow ripe bananas',"

model, tokenizer = mlx_lm.load(sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct")
messages = [{"role": "system", "content": "Repair the JSON."}, {"role": "user", "content": BROKEN}]
result = mlx.generate(model, tokenizer, messages, Basket, max_tokens=24)
print(result.value.model_dump_json())
