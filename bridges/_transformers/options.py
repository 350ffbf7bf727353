"""Sorts the options of a call into the shared settings and those for `model.generate`, and picks the loop."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from llamacpp_ext._errors import BackendError
from llamacpp_ext._generation.options import Settings

from .hooks import paged_refusal
from .model import TransformersModel

_OPTIONS_OF_BOTH_LOOPS = {"eos_token_id", "pad_token_id", "repetition_penalty"}
# The settings of a model's generation config that only `model.generate` heeds, by the values that turn them off.
_OFF: dict[str, tuple[Any, ...]] = {
    **dict.fromkeys(("num_beams", "num_return_sequences", "guidance_scale", "encoder_repetition_penalty"), (1,)),
    **dict.fromkeys(("min_length", "min_new_tokens", "no_repeat_ngram_size", "encoder_no_repeat_ngram_size"), (0,)),
    **dict.fromkeys(("epsilon_cutoff", "eta_cutoff", "penalty_alpha", "prompt_lookup_num_tokens"), (0,)),
    **dict.fromkeys(("bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias"), ([],)),
    **dict.fromkeys(("remove_invalid_values", "token_healing", "use_mtp"), (False,)),
    **dict.fromkeys(("assistant_early_exit", "dola_layers", "exponential_decay_length_penalty", "top_h"), ()),
    **dict.fromkeys(("forced_eos_token_id", "max_time", "prefill_chunk_size", "watermarking_config"), ()),
    "cache_implementation": ("dynamic", "hybrid"),
    "typical_p": (1,),
    "use_cache": (True,),
}


def take_settings(model: TransformersModel, options: dict[str, Any]) -> Settings:
    """Removes the shared options from `options`, and refuses those of the rest that cannot work."""
    settings = Settings.take(options)
    for name in ("max_new_tokens", "max_length"):
        if name in options:
            raise TypeError(f"Pass max_tokens instead of {name}, so that the output is complete within it.")
    if model.setting("cache_implementation") == "paged":
        raise paged_refusal()
    if options.get("assistant_tokenizer") is not None:
        raise BackendError(
            "A draft model with another tokenizer cannot be constrained. Use one with the same tokenizer."
        )
    if (penalty := model.setting("repetition_penalty")) is not None and not penalty > 0:
        raise ValueError(f"repetition_penalty must be above 0, where 1 is no penalty, not {penalty}.")
    sampling = settings.sampling
    temperature = (sampling.temperature or 1.0) if options.pop("do_sample", sampling.temperature > 0) else 0.0
    min_p = model.setting("min_p") if sampling.min_p is None else sampling.min_p
    return replace(settings, sampling=replace(sampling, temperature=temperature, min_p=min_p))


def needs_own_loop(model: TransformersModel, options: dict[str, Any]) -> bool:
    return (
        not options.keys() <= _OPTIONS_OF_BOTH_LOOPS
        or any(model.setting(name) not in (None, *off) for name, off in _OFF.items())
        or not model.has_plain_forward()
    )
