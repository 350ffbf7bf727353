"""Turns a prompt into tokens.

Messages go through the model's own chat handler, whichever kind it is. A handler has no way to give just its prompt,
so it is run on a stand-in for the model, which stops it when it asks for a completion.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

from .._errors import BackendError
from .._generation.arguments import Prompt, checked_prompt
from .._generation.images import Images, count_parts, load_images, with_image_urls
from .host import llama_cpp


@dataclass(frozen=True)
class EncodedPrompt:
    tokens: list[int]
    has_images: bool = False
    """If so the handler has evaluated it already, and it cannot be evaluated again: images have no tokens."""


def encode_prompt(llm: Any, prompt: Prompt, images: Images | None = None) -> EncodedPrompt:
    checked = checked_prompt(prompt)
    pictures = load_images(images, "llamacpp")
    if isinstance(checked, str) and not pictures:
        return EncodedPrompt(_text_tokens(llm, checked))
    messages = [{"role": "user", "content": checked}] if isinstance(checked, str) else checked
    messages = with_image_urls(messages, pictures)
    has_images = count_parts(messages, "image_url") > 0
    if has_images and not hasattr(llm.chat_handler, "load_image"):
        raise BackendError(
            "This model has no multimodal chat handler, so it cannot read images. Load it with "
            'lx.Llama("model.gguf", chat_handler=MTMDChatHandler("mmproj.gguf")), from llama_cpp.llama_chat_format, '
            "and call lx.generate(llm, prompt, spec, images=[image])."
        )
    return EncodedPrompt(_chat_tokens(llm, messages), has_images)


def _text_tokens(llm: Any, text: str) -> list[int]:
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


class _StandIn:
    def __init__(self, llm: Any) -> None:
        self.__dict__["_llm"] = llm

    def __getattr__(self, name: str) -> Any:
        return getattr(self._llm, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._llm, name, value)

    def create_completion(self, prompt: str | list[int], *_: Any, **__: Any) -> NoReturn:
        raise _PromptFound(prompt)

    __call__ = create_completion


def _chat_tokens(llm: Any, messages: list[dict[str, Any]]) -> list[int]:
    stand_in: Any = _StandIn(llm)
    conversation: Any = messages
    try:
        llama_cpp.Llama.create_chat_completion(stand_in, conversation)
    except _PromptFound as found:
        (prompt,) = found.args
        return _text_tokens(llm, prompt) if isinstance(prompt, str) else list(prompt)
    except Exception as error:
        raise BackendError(f"The model's chat handler could not make a prompt of these messages: {error}") from error
    raise BackendError("The model's chat handler never asks for a completion. Pass the prompt as a templated str.")
