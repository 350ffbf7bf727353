"""Reads GBNF, the grammar format of llama.cpp. `_grammar/export` writes it."""

from .constraint import gbnf

__all__ = ["gbnf"]
