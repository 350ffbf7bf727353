"""Lark import."""

from .constraint import lark

__all__ = ["lark"]
