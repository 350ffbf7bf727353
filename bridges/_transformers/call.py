"""Runs `model.generate` for one job.

Forced tokens are fed through the host's public interface: a stopping criterion halts generation where the constraint
leaves no choice, and it resumes from the KV cache with those tokens appended, so that they cost one pass together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from transformers import LogitsProcessorList, StoppingCriteriaList

from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.options import Sampling

from .._job import Job
from .._masks import Masks
from .hooks import paged_refusal
from .inputs import Inputs, has_images, text_only_refusal
from .model import context_of, generation_setting
from .processor import Processor

OnTokens = Callable[[list[int]], None]

# Any other option may depend on where the prompt ends, or keep state that resuming would lose.
_OPTIONS_THAT_RESUME = {"do_sample", "eos_token_id", "min_p", "pad_token_id", "repetition_penalty", "typical_p"}
_SETTINGS_THAT_DO_NOT_RESUME = (
    "assistant_early_exit",
    "begin_suppress_tokens",
    "cache_implementation",
    "guidance_scale",
    "prefill_chunk_size",
    "prompt_lookup_num_tokens",
    "use_mtp",
)
# A model's own defaults for prose, such as a summariser's, would contradict a constraint.
_PROSE_SETTINGS = {"min_length": 0, "min_new_tokens": None, "no_repeat_ngram_size": 0}


def check_options(model: Any, options: dict[str, Any]) -> None:
    for name in ("max_new_tokens", "max_length"):
        if name in options:
            raise TypeError(f"Pass max_tokens instead of {name}, so that the output is complete within it.")
    if generation_setting(model, "cache_implementation", options) == "paged":
        raise paged_refusal()
    if options.get("assistant_tokenizer") is not None:
        raise BackendError(
            "A draft model with another tokenizer cannot be constrained. Use one with the same tokenizer."
        )


def room_left(model: Any, inputs: Inputs, options: dict[str, Any]) -> int | None:
    context = context_of(model)
    return None if context is None else context - _prompt_length(model, inputs, options)


def _prompt_length(model: Any, inputs: Inputs, options: dict[str, Any]) -> int:
    """How many tokens of a returned sequence come before the output."""
    length = inputs["input_ids"].shape[1] if not model.config.is_encoder_decoder else 1
    return int(length + _forces_bos(model, inputs, options))


def _forces_bos(model: Any, inputs: Inputs, options: dict[str, Any]) -> bool:
    starts_alone = model.config.is_encoder_decoder or inputs["input_ids"].shape[1] == 1
    return starts_alone and generation_setting(model, "forced_bos_token_id", options) is not None


class Call:
    def __init__(
        self, model: Any, inputs: Inputs, job: Job, sampling: Sampling, fast_forward: bool, options: dict[str, Any]
    ) -> None:
        self._model = model
        self._inputs = inputs
        self._job = job
        self._forces_bos = _forces_bos(model, inputs, options)
        self._prompt_length = _prompt_length(model, inputs, options)
        self._fast_forward = fast_forward and self._can_resume(options)
        self._options = self._generate_options(sampling, options)
        self.prompt: list[int] = []
        """What precedes the output in the host's first sequence. It is known once a streamed run has begun."""

    def run(self, on_tokens: OnTokens | None = None) -> list[tuple[list[int], list[int]]]:
        """Each sequence's prompt and output. `on_tokens` gets the tokens of a single one as they are settled."""
        if self._fast_forward and self._job.masks is not None:
            self.prompt[:] = self._inputs["input_ids"][0].tolist()
            sequences = [self._run_skipping_forced(self._job.masks, on_tokens)]
        else:
            streaming = (
                {} if on_tokens is None else {"streamer": _Streamer(on_tokens, self.prompt, self._prompt_length)}
            )
            limit = self._job.max_tokens + self._forces_bos
            sequences = self._generate(**self._inputs, **streaming, max_new_tokens=limit).sequences.tolist()
        return [(sequence[: self._prompt_length], sequence[self._prompt_length :]) for sequence in sequences]

    def _run_skipping_forced(self, masks: Masks, on_tokens: OnTokens | None) -> list[int]:
        ids = self._inputs["input_ids"]
        limit = self._prompt_length + self._job.max_tokens
        pause = StoppingCriteriaList([_PauseAtForced(masks)])
        cache: dict[str, Any] = {}
        while True:
            forced = masks.forced_after(ids[0].cpu().numpy())
            ids = torch.cat([ids, ids.new_tensor([forced])], dim=1)
            if forced and on_tokens is not None:
                on_tokens(forced)
            length = ids.shape[1]
            if length >= limit or (length > self._prompt_length and int(ids[0, -1]) in masks.vocabulary.end_tokens):
                return list(ids[0].tolist())
            output = self._generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=limit - length,
                stopping_criteria=pause,
                streamer=None if on_tokens is None else _Streamer(on_tokens, [], length),
                **cache,
            )
            ids = output.sequences
            cache = {name: value for name, value in output.items() if name in ("cache", "past_key_values")}

    def _generate(self, **arguments: Any) -> Any:
        try:
            return self._model.generate(**{**self._options, **arguments})
        except ValueError as error:
            if has_images(self._inputs) and "not used by the model" in str(error) and "pixel_values" in str(error):
                raise text_only_refusal(f"{type(self._model).__name__} does not take them") from error
            raise

    def _can_resume(self, options: dict[str, Any]) -> bool:
        model = self._model
        return (
            len(self._inputs["input_ids"]) == 1
            and options.keys() <= _OPTIONS_THAT_RESUME
            and not (has_images(self._inputs) or model.config.is_encoder_decoder or self._forces_bos)
            # A recurrent state is not sure to take several tokens at once after the prompt.
            and not getattr(model, "_is_stateful", False)
            and generation_setting(model, "use_cache") is not False
            and all(generation_setting(model, name) in (None, 1) for name in ("num_beams", "num_return_sequences"))
            and not any(generation_setting(model, name) for name in _SETTINGS_THAT_DO_NOT_RESUME)
        )

    def _generate_options(self, sampling: Sampling, options: dict[str, Any]) -> dict[str, Any]:
        ends = list(self._job.vocabulary.end_tokens)
        merged: dict[str, Any] = {"do_sample": False, "temperature": None, "top_k": None, "top_p": None}
        if options.get("do_sample", sampling.temperature > 0):
            merged = {
                "do_sample": True,
                "temperature": float(sampling.temperature) or 1.0,
                "top_k": int(sampling.top_k or 0),
                "top_p": 1.0 if sampling.top_p is None else float(sampling.top_p),
            }
        merged |= {"pad_token_id": ends[0], "max_length": None}
        if (masks := self._job.masks) is None:
            merged |= options
        else:
            processors = [*(options.get("logits_processor") or ()), Processor(masks, forces_bos=self._forces_bos)]
            merged |= {**_PROSE_SETTINGS, **options, "logits_processor": LogitsProcessorList(processors)}
        return merged | {"eos_token_id": ends, "return_dict_in_generate": True}


class _PauseAtForced:
    """A stopping criterion."""

    def __init__(self, masks: Masks) -> None:
        self._masks = masks

    def __call__(self, input_ids: torch.Tensor, scores: Any, **_: Any) -> torch.Tensor:
        return torch.tensor([bool(self._masks.forced_after(input_ids[0].cpu().numpy()))], device=input_ids.device)


class _Streamer:
    """transformers puts the prompt first, and then the tokens as they are settled."""

    def __init__(self, on_tokens: OnTokens, prompt: list[int], prompt_length: int) -> None:
        self._on_tokens = on_tokens
        self._prompt = prompt
        self._prompt_length = prompt_length

    def put(self, value: torch.Tensor) -> None:
        tokens = value.flatten().tolist()
        missing = self._prompt_length - len(self._prompt)
        self._prompt += tokens[:missing]
        if tokens[missing:]:
            self._on_tokens(tokens[missing:])

    def end(self) -> None:
        pass
