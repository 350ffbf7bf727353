"""Structured generation on Hugging Face transformers, for text and vision models."""

from llamacpp_ext._extras import needs_extra as _needs_extra

with _needs_extra("transformers"):
    from ._transformers.api import extract, generate, rank, stream
    from ._transformers.model import vocabulary
    from ._transformers.processor import logits_processor

__all__ = ["extract", "generate", "logits_processor", "rank", "stream", "vocabulary"]
