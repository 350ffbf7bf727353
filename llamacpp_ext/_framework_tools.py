"""Reads the tool objects of LangChain and LlamaIndex, without importing either."""

from __future__ import annotations

import sys
from typing import Any


def framework_definition(tool: Any) -> dict[str, Any] | None:
    """The tool's definition in OpenAI's form, as its own library writes it. None if it is no such tool."""
    if _is_instance(tool, "langchain_core.tools.base"):
        return dict(sys.modules["langchain_core.utils.function_calling"].convert_to_openai_tool(tool))
    if _is_instance(tool, "llama_index.core.tools.types"):
        return dict(tool.metadata.to_openai_tool(skip_length_check=True))
    return None


def _is_instance(tool: object, module: str) -> bool:
    """An instance can exist only once its module is loaded."""
    return isinstance(tool, getattr(sys.modules.get(module), "BaseTool", ()))
