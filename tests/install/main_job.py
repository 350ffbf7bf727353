"""What an installed package does with no extras. It runs in a clean environment, outside the checkout."""

import ctypes
import importlib.util
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

import llamacpp_ext as lx


class Person(BaseModel):
    name: str = Field(pattern="^[A-Z][a-z]+$")
    age: int = Field(ge=0, le=120)


assert not {"llama_cpp", "torch", "transformers", "mlx", "httpx"} & set(sys.modules)
assert Path(sys.prefix).resolve() in Path(lx.__file__).resolve().parents
for shipped in ("py.typed", "native/llamacpp_ext.h", "native/llama/sampler.c", "bridges/mlx.py"):
    assert (files("llamacpp_ext") / shipped).is_file(), shipped

constraint = lx.json_schema(Person)
vocabulary = lx.Vocabulary([bytes([byte]) for byte in range(256)] + [None], end_tokens=[256])
matcher, mask = constraint.compile(vocabulary).matcher(max_tokens=30), np.zeros(9, np.int32)
while not matcher.is_complete:
    matcher.fill_mask(mask)
    matcher.advance(np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little"))[-1])
assert isinstance(constraint.parse(matcher.text), Person)
assert lx.gbnf(constraint.to_gbnf()).matches(matcher.text)

command = Path(sys.executable).with_name("llamacpp-ext")
assert "root ::=" in subprocess.run([command, "gbnf", "--regex", "a+"], capture_output=True, text=True).stdout
if sys.platform != "win32":
    plugin = subprocess.run([command, "llama-server", "--plugin-path"], capture_output=True, text=True).stdout.strip()
    assert Path(plugin).parent == Path(lx.__file__).resolve().parent
    assert ctypes.CDLL(plugin)

if not importlib.util.find_spec("llama_cpp"):
    try:
        lx.Llama("model.gguf")
    except lx.BackendError as error:
        assert "[llamacpp]" in str(error)
    else:
        raise AssertionError("lx.Llama needs its extra")
print("ok")
