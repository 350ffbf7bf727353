"""Rewrites of a grammar that keep its language. `export/gbnf.py` and `_gbnf/constraint.py` give their order."""
