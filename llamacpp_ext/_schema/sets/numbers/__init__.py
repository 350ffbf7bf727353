"""Sets of JSON numbers, and the texts that spell their members."""

from .sets import NumberSet

__all__ = ["NumberSet"]
