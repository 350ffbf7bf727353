"""Runs one of the Python targets under atheris. Usage: parser_fuzzer.py TARGET CORPUS [libFuzzer's arguments]"""

import importlib
import sys
import warnings
from pathlib import Path

import atheris

name, corpus, *options = sys.argv[1:]
with atheris.instrument_imports(include=["llamacpp_ext"]):
    target = importlib.import_module(f"scripts.fuzz.{name}_target")
for index, seed in enumerate(target.SEEDS):
    Path(corpus, f"seed-{index}").write_bytes(seed)
warnings.simplefilter("ignore")
atheris.Setup([sys.argv[0], *options], target.run_one)
atheris.Fuzz()
