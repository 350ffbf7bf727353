"""A job's results as OpenAI's objects: whole, and as the chunks of a stream."""

from __future__ import annotations

import time
import uuid
from typing import Any, TypeAlias

from .._generation.openai_choices import Chunks, choice, completion_tokens
from .._generation.result import Result
from .fields import ChatRequest, CompletionRequest
from .jobs import Job

Object: TypeAlias = dict[str, Any]


class Reply:
    def __init__(self, job: Job, model: str) -> None:
        self._job = job
        self._is_chat = isinstance(job.request, ChatRequest)
        self._chunks: list[Chunks] = []
        self._ended: dict[int, Result[Any]] = {}
        kind = "chat.completion.chunk" if job.request.stream else "chat.completion"
        self._head = {
            "id": f"{'chatcmpl' if self._is_chat else 'cmpl'}-{uuid.uuid4().hex}",
            "object": kind if self._is_chat else "text_completion",
            "created": int(time.time()),
            "model": model,
        }

    @property
    def is_whole(self) -> bool:
        return len(self._ended) == len(self._job.outputs)

    def add(self, index: int, result: Result[Any]) -> list[Object]:
        """Takes the latest result of one choice, and gives the chunks that it adds to a stream."""
        request, entries = self._job.request, []
        if result.finish_reason is not None:
            self._ended[index] = result
        if not request.stream:
            return []
        if not self._chunks:  # The openai package fails unless the choices first appear in order.
            self._chunks = [Chunks(each) for each in range(len(self._job.outputs))]
            entries = [entry for chunks in self._chunks for entry in chunks(Result(None, "", [], None))]
        entries += self._chunks[index](result)
        usage = {"usage": None} if request.stream_options.include_usage else {}
        return [self._head | {"choices": [self._entry(entry, result)]} | usage for entry in entries]

    def last_chunks(self) -> list[Object]:
        is_wanted = self._job.request.stream_options.include_usage
        return [self._head | {"choices": [], "usage": self._usage()}] if is_wanted else []

    def whole(self) -> Object:
        choices = [self._entry(choice(result, index), result) for index, result in sorted(self._ended.items())]
        return self._head | {"choices": choices, "usage": self._usage()}

    def _entry(self, entry: Object, result: Result[Any]) -> Object:
        """`entry` is a chat's choice, with a message or a delta."""
        if entry["finish_reason"] is not None:
            entry["hurried"] = result.hurried
        if self._is_chat:
            return entry
        part, request = entry.pop("message", None) or entry.pop("delta"), self._job.request
        is_echoed = isinstance(request, CompletionRequest) and request.echo and "role" in part
        echo = self._job.outputs[entry["index"]].prompt if is_echoed else ""
        return {"text": f"{echo}{part.get('content', '')}", **entry}

    def _usage(self) -> Object:
        """A prompt counts once, however many choices it has."""
        results = self._ended.values()
        prompt = sum(result._prompt_tokens for index, result in self._ended.items() if index % self._job.request.n == 0)
        completion = sum(map(completion_tokens, results))
        return {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "completion_tokens_details": {
                "reasoning_tokens": sum(result._other_tokens for result in results if result.reasoning)
            },
        }
