"""Turns a prompt into tokens.

Messages go through the model's own chat handler, whichever kind it is. A handler has no way to give just its prompt,
so it is run on a stand-in for the model, which stops it when it asks for a completion.
"""

from __future__ import annotations

import inspect
import weakref
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from .._chat.template import Template
from .._errors import BackendError, RefusalError
from .._generation.images import Images, count_parts, load_images, with_image_urls
from .._generation.model import EncodedPrompt
from .host import llama_cpp

_DEFAULT = "chat_template.default"

# A multimodal handler evaluates the prompt as it makes it. This marks, for each model, the last that it did so for.
_evaluated_images: weakref.WeakKeyDictionary[Any, object] = weakref.WeakKeyDictionary()


def encode_prompt(
    llm: Any, prompt: str | list[dict[str, Any]], images: Images | None, template_options: Mapping[str, Any]
) -> EncodedPrompt:
    pictures = load_images(images, "llamacpp")
    if isinstance(prompt, str) and not pictures:
        return EncodedPrompt(text_tokens(llm, prompt))
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    messages = with_image_urls(messages, pictures)
    if not count_parts(messages, "image_url"):
        return EncodedPrompt(_chat_tokens(llm, messages, template_options))
    if not hasattr(llm.chat_handler, "load_image"):
        raise RefusalError(
            "This model has no multimodal chat handler, so it cannot read images. Load it with "
            'lx.Llama("model.gguf", chat_handler=MTMDChatHandler("mmproj.gguf")), from llama_cpp.llama_chat_format, '
            "and call lx.generate(llm, prompt, spec, images=[image])."
        )
    mark = _evaluated_images[llm] = object()
    start_counting_cells(llm)
    tokens = _chat_tokens(llm, messages, template_options)
    return EncodedPrompt(tokens, mark, extra_cells(llm, len(tokens)))


def has_its_images(llm: Any, prompt: EncodedPrompt) -> bool:
    """Whether the prompt has images, and they are still in the cache. They cannot be evaluated again."""
    if prompt.media is None or _evaluated_images.get(llm) is not prompt.media:
        return False
    return bool(llm.input_ids[: min(llm.n_tokens, len(prompt.tokens))].tolist() == prompt.tokens)


def start_counting_cells(llm: Any) -> None:
    llama_cpp.llama_synchronize(llm.ctx)
    llama_cpp.llama_perf_context_reset(llm.ctx)


def extra_cells(llm: Any, positions: int) -> int:
    """How many more cells of the cache than `positions` have been filled since `start_counting_cells`.

    With multimodal rotary positions, an image takes a cell for each patch but only a position for each row. llama.cpp
    tells no count of cells, but it counts what it evaluates. Neither of its counts goes below 1.
    """
    llama_cpp.llama_synchronize(llm.ctx)
    counts = llama_cpp.llama_perf_context(llm.ctx)
    extra = int(counts.n_p_eval + counts.n_eval - positions)
    return extra if extra > 1 else 0


def text_tokens(llm: Any, text: str) -> list[int]:
    tokens: list[int] = llm.tokenize(text.encode(), add_bos=True, special=True)
    start = llm.token_bos()
    if tokens[:2] == [start, start]:
        # The text is templated already.
        return tokens[1:]
    if not tokens and start < 0:
        raise ValueError("The prompt is empty, and this model has no token to begin a text with.")
    return tokens or [start]


class _PromptFound(BaseException):
    """Not an Exception, so that no handler catches it."""


class WithVariables:
    """Stands in for a model before its chat handler: the template gets `variables`, and `complete` the prompt."""

    def __init__(self, llm: Any, variables: Mapping[str, Any], complete: Callable[..., Any]) -> None:
        self.__dict__.update(_llm=llm, create_completion=complete)
        if variables:
            handler = _template_handler(llm, with_tools="tools" in variables)
            if handler is None:
                raise RefusalError(
                    f"chat_template_kwargs needs a chat template, and the format {llm.chat_format!r} has none."
                )
            self.__dict__["chat_handler"] = lambda **arguments: handler(**arguments | dict(variables))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._llm, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._llm, name, value)

    def __call__(self, *positional: Any, **named: Any) -> Any:
        return self.create_completion(*positional, **named)


def model_of(caller: Any) -> Any:
    return caller._llm if isinstance(caller, WithVariables) else caller


def has_plain_handler(llm: Any) -> bool:
    """Whether the chat handler only makes a prompt and completes it. Others have their own way of calling tools."""
    handler = llm.chat_handler or llm._chat_handlers.get(llm.chat_format)
    handler = handler or llama_cpp.llama_chat_format.get_chat_completion_handler(llm.chat_format)
    return hasattr(handler, "load_image") or _formatter_of(handler) is not None


def chat_template(llm: Any, *, with_tools: bool) -> Template | None:
    handler = _template_handler(llm, with_tools=with_tools)
    if isinstance(handler, llama_cpp.llama_chat_format.MTMDChatHandler):
        handler = llm._chat_handlers.get(_DEFAULT)  # It renders the model's own template.
    formatter = _formatter_of(handler)
    if isinstance(formatter, llama_cpp.llama_chat_format.Jinja2ChatFormatter):
        return Template(formatter.template, formatter.bos_token, formatter.eos_token)
    return None


def _formatter_of(handler: Any) -> Any:
    """A handler that was made from a formatter keeps it in a closure."""
    if not inspect.isfunction(handler):
        return None
    cells = dict(zip(handler.__code__.co_freevars, handler.__closure__ or (), strict=True))
    return cells["chat_formatter"].cell_contents if "chat_formatter" in cells else None


def _template_handler(llm: Any, *, with_tools: bool) -> Any:
    """A handler that passes its surplus keywords on to a template. The built-in chat formats would ignore them."""
    handlers = llm._chat_handlers
    guessed = llama_cpp.llama_chat_format.guess_chat_format_from_gguf_metadata(llm.metadata)
    if llm.chat_handler or llm.chat_format not in (guessed, _DEFAULT):
        return llm.chat_handler or handlers.get(llm.chat_format)
    return (with_tools and handlers.get("chat_template.tool_use")) or handlers.get(_DEFAULT)


def _chat_tokens(llm: Any, messages: list[dict[str, Any]], template_options: Mapping[str, Any]) -> list[int]:
    def stop(prompt: str | list[int], *_: Any, **__: Any) -> NoReturn:
        raise _PromptFound(prompt)

    stand_in: Any = WithVariables(llm, template_options, stop)
    conversation: Any = messages
    try:
        llama_cpp.Llama.create_chat_completion(stand_in, conversation)
    except _PromptFound as found:
        (prompt,) = found.args
        return text_tokens(llm, prompt) if isinstance(prompt, str) else list(prompt)
    except Exception as error:
        raise RefusalError(f"The model's chat handler could not make a prompt of these messages: {error}") from error
    raise BackendError("The model's chat handler never asks for a completion. Pass the prompt as a templated str.")
