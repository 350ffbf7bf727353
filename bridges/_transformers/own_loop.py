"""Runs `model.generate`, for what only it can do: beams, drafts, images, and its own options."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from transformers import LogitsProcessorList

from llamacpp_ext._generation.call import Call
from llamacpp_ext._generation.options import Settings
from llamacpp_ext._generation.result import Result
from llamacpp_ext._generation.turns import turn

from .._follower import Follower
from .._masks import other_tokenizer
from .inputs import padded, text_only_refusal
from .model import TransformersModel, source_of
from .processor import CULPRITS
from .stepping import PrivateState, pulled

# A model's own defaults for prose, such as a summariser's, would contradict a constraint.
_PROSE_SETTINGS = {"min_length": 0, "min_new_tokens": None, "no_repeat_ngram_size": 0}


class OwnLoop:
    def __init__(self, model: TransformersModel, spec: Any, settings: Settings, options: dict[str, Any]) -> None:
        self._model = model
        self._call = Call(model, spec, settings)
        self._state = PrivateState(model.host, settings.sampling.seed)
        sampling, ends = settings.sampling, list(model.vocabulary.end_tokens)
        drawing: dict[str, Any] = {"temperature": None, "top_k": None, "top_p": None, "min_p": None}
        if sampling.temperature:
            drawing = {
                "temperature": float(sampling.temperature),
                "top_k": int(sampling.top_k or 0),
                "top_p": 1.0 if sampling.top_p is None else float(sampling.top_p),
                "min_p": sampling.min_p,
            }
        self._options = {
            "do_sample": bool(sampling.temperature),
            **drawing,
            "pad_token_id": ends[0],
            "max_length": None,
        }
        self._options |= {} if spec is None else _PROSE_SETTINGS
        self._options |= {**options, "eos_token_id": ends, "return_dict_in_generate": True}

    def generate(self, prompts: Sequence[Any], images: Sequence[Any]) -> list[Result[Any]]:
        """Text prompts run `parallel` at a time. Those with images run in turn, since processors batch differently."""
        with turn(self._model.host), self._state:
            starts = [self._call.start(*pair) for pair in zip(prompts, images, strict=True)]
            batches = [[start] for start in starts]
            if len(starts) > 1 and not any(start.prompt.media for start in starts) and self._model.pads:
                # Padding takes room in the context.
                longest = max(start.prompt.size for start in starts)
                widened = [replace(start.prompt, extra_cells=longest - start.prompt.size) for start in starts]
                starts, size = list(map(self._call.start_encoded, widened)), self._call.settings.parallel
                batches = [starts[first : first + size] for first in range(0, len(starts), size)]
            outputs = [pair for batch in batches for pair in self._run([Follower(each, CULPRITS) for each in batch])]
        return [follower.result(tokens) for follower, tokens in outputs]

    def stream(self, prompt: Any, images: Any) -> Iterator[Result[Any]]:
        with turn(self._model.host):
            follower = Follower(self._call.start(prompt, images), CULPRITS)

        def work(on_tokens: Callable[[list[int]], None]) -> None:
            self._run([follower], streamer=_Streamer(on_tokens, follower.start.prompt.size))

        return follower.stream(pulled(work, self._model.host, self._state))

    def _run(self, followers: list[Follower], **more: Any) -> list[tuple[Follower, list[int]]]:
        """Each of the host's sequences, as its prompt's follower and its output."""
        host, first = self._model.host, followers[0].start
        sources = [source_of(follower.start.prompt) for follower in followers]
        pad_token, left = self._model.vocabulary.end_tokens[0], not host.config.is_encoder_decoder
        inputs = first.prompt.media or padded(sources, host.device, left=left, pad_token=pad_token)
        # The prompt's size includes a first token that the host forces, which it counts as new.
        given = inputs["input_ids"].shape[1] if left else 1
        processors = [*(self._options.get("logits_processor") or ()), _Processor(followers)]
        more |= {
            "logits_processor": LogitsProcessorList(processors),
            "max_new_tokens": first.prompt.size + first.max_tokens - given,
        }
        try:
            rows = host.generate(**{**self._options, **inputs, **more}).sequences[:, first.prompt.size :].tolist()
        except ValueError as error:
            if first.prompt.media and "not used by the model" in str(error) and "pixel_values" in str(error):
                raise text_only_refusal(f"{type(host).__name__} does not take them") from error
            raise
        return [(followers[index * len(followers) // len(rows)], row) for index, row in enumerate(rows)]


class _Processor:
    """The host keeps the rows of each prompt next to each other."""

    def __init__(self, followers: list[Follower]) -> None:
        self._followers = followers
        self._width: int | None = None

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        followers = self._followers
        prompt_length = followers[0].start.prompt.size
        if input_ids.shape[1] < prompt_length:
            return scores
        self._width = self._width or scores.shape[1]
        if self._width != scores.shape[1]:
            raise other_tokenizer(scores.shape[1], self._width)
        # A copy, since transformers goes on using the tensor that it passed.
        masked = scores.detach().to("cpu", torch.float32, copy=True)
        for row, (tokens, logits) in enumerate(zip(input_ids[:, prompt_length:].tolist(), masked.numpy(), strict=True)):
            followers[row * len(followers) // len(masked)].score(row, tokens, logits)
        return masked.to(scores)


class _Streamer:
    """transformers puts the prompt first, and then the tokens as they are settled."""

    def __init__(self, on_tokens: Callable[[list[int]], None], prompt_length: int) -> None:
        self._on_tokens = on_tokens
        self._to_skip = prompt_length

    def put(self, value: torch.Tensor) -> None:
        tokens = value.flatten().tolist()
        output, self._to_skip = tokens[self._to_skip :], max(self._to_skip - len(tokens), 0)
        if output:
            self._on_tokens(output)

    def end(self) -> None:
        pass
