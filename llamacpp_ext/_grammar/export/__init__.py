"""Writes a grammar as GBNF, the grammar format of llama.cpp."""
