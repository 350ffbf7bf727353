"""Describes a Pydantic type by a JSON Schema so tight that whatever satisfies it validates in Pydantic."""

from .described import Described, describe

__all__ = ["Described", "describe"]
