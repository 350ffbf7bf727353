"""One schema and one model on llama.cpp, transformers and MLX.

Usage: python examples/three_hosts.py "$(python scripts/make_gguf.py)"
"""

import sys

import llama_cpp
import mlx.core as mx
import mlx_lm
from pydantic import BaseModel
from transformers import AutoModelForCausalLM, AutoTokenizer

import llamacpp_ext as lx
from llamacpp_ext.bridges import mlx
from llamacpp_ext.bridges import transformers as hf

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The capital of France, as JSON:"


class Capital(BaseModel):
    city: str
    country: str


llm = llama_cpp.Llama(sys.argv[1], verbose=False)
print("llama.cpp:", repr(lx.generate(llm, PROMPT, Capital, max_tokens=32).text))

model, tokenizer = AutoModelForCausalLM.from_pretrained(NAME, dtype="float32"), AutoTokenizer.from_pretrained(NAME)
print("transformers:", repr(hf.generate(model, tokenizer, PROMPT, Capital, max_tokens=32).text))

mlx_model, mlx_tokenizer = mlx_lm.load(NAME)
mlx_model.set_dtype(mx.float32)
print("MLX:", repr(mlx.generate(mlx_model, mlx_tokenizer, PROMPT, Capital, max_tokens=32).text))
