"""The real model that the tests run on."""

import runpy
from functools import cache

from .data import ROOT


@cache
def smollm_gguf():
    """The path of SmolLM2-135M-Instruct as a GGUF file, which is converted once and then kept."""
    script = runpy.run_path(str(ROOT / "scripts" / "make_gguf.py"))
    return script["ensure_converted"](script["default_path"]())
