"""Structured generation on MLX, for mlx-lm and mlx-vlm."""

from llamacpp_ext._extras import needs_extra as _needs_extra

with _needs_extra("mlx"):
    from ._mlx.api import extract, generate, rank, stream
    from ._mlx.model import vocabulary
    from ._mlx.processor import logits_processor

__all__ = ["extract", "generate", "logits_processor", "rank", "stream", "vocabulary"]
