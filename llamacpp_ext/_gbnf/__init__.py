"""GBNF, the grammar format of llama.cpp, in both directions."""

from .constraint import gbnf

__all__ = ["gbnf"]
