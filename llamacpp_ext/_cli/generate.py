"""Generate an answer that satisfies a constraint, or one for each row of a prompts file."""

from __future__ import annotations

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import Any

from .._constraint import Constraint
from .._generation.result import Result
from . import constraints, options, single, values
from .batch.prompts import Layout, Row
from .batch.recipe import content_digest, text_digest
from .batch.run import beside_input, run_batch
from .batch.template import Template
from .exits import Exit, UsageError
from .options import flags, given

_CHAT_OPTIONS = ("system", "chat_template_kwargs", "describe", "thinking")


def add_arguments(parser: ArgumentParser) -> None:
    parser.set_defaults(command="generate", has_spans=False)
    constraints.add_arguments(parser)
    group = parser.add_argument_group("prompt")
    group.add_argument(
        "-p",
        "--prompt",
        type=values.text,
        metavar="TEXT",
        help="default: standard input. Beside --input, a template such as 'Classify: {subject} {body}'",
    )
    group.add_argument("--prompt-file", metavar="FILE", help="the same, as a whole file")
    group.add_argument("-i", "--input", metavar="FILE", help="a batch: CSV, TSV, JSON, JSON Lines, or lines in a .txt")
    group.add_argument("--column", type=values.text, metavar="NAME", help="of --input; default: prompt or messages")
    group.add_argument(
        "--chat", action=BooleanOptionalAction, help="use the chat template; default: only if another option needs it"
    )
    group.add_argument("--system", type=values.text, metavar="TEXT", help="a system message")
    group.add_argument("--describe", action="store_true", default=None, help="tell the model what the constraint is")
    group.add_argument("--image", action="append", default=[], metavar="FILE", help="an image; repeatable")
    options.add_arguments(parser, streams=True)


def run(arguments: Namespace) -> Exit:
    _check_combination(arguments)
    constraint = constraints.load_if_given(arguments)
    single.check_output(arguments, constraint, [arguments.prompt_file, *arguments.image])
    return _run_one(arguments, constraint) if arguments.input is None else _run_batch(arguments, constraint)


def _run_one(arguments: Namespace, constraint: Constraint[Any] | None) -> Exit:
    prompt = _prompt(_read_prompt(arguments), arguments.image, arguments)
    call = options.for_call(arguments) | ({"images": arguments.image} if arguments.image else {})
    host = options.one_host(arguments, constraint)
    if arguments.stream:
        return single.write(host.stream(prompt, constraint, **call), arguments, constraint)
    return single.write([host.generate(prompt, constraint, **call)], arguments, constraint)


def _run_batch(arguments: Namespace, constraint: Constraint[Any] | None) -> Exit:
    def ask(host: options.Host, rows: list[Row]) -> list[Result[Any]]:
        images = [[*arguments.image, *(beside_input(name, arguments) for name in row.images)] for row in rows]
        prompts = [_prompt(row.prompt, each, arguments) for row, each in zip(rows, images, strict=True)]
        call: dict[str, Any] = options.for_call(arguments) | ({"images": images} if any(images) else {})
        results: list[Result[Any]] = host.generate(prompts, constraint, **call)
        return results

    template = Template.parse(_read_prompt(arguments)) if given(arguments, "prompt", "prompt_file") else None
    if arguments.column is not None:
        template = Template.of_column(arguments.column)
    own_options = {
        "system": arguments.system,
        "descriptions": text_digest(constraint.describe()) if arguments.describe and constraint else None,
        "image": [content_digest(name) for name in arguments.image] or None,
        "mmproj": arguments.mmproj and content_digest(arguments.mmproj),
        "chat": None if given(arguments, *_CHAT_OPTIONS) else arguments.chat,
    }
    return run_batch(arguments, constraint, Layout(template), ask, own_options)


def _check_combination(arguments: Namespace) -> None:
    if len(prompts := given(arguments, "prompt", "prompt_file", "column")) > 1:
        raise UsageError(f"give only one of {flags(prompts)}.")
    if arguments.column is not None and arguments.input is None:
        raise UsageError("--column names a column of --input, which is missing.")
    options.check(arguments)
    if arguments.stream and (other := given(arguments, "input", "confidence")):
        raise UsageError(f"--stream is for one prompt's text, not for {flags(other)}.")
    if arguments.chat is False and (templated := given(arguments, *_CHAT_OPTIONS)):
        raise UsageError(f"{flags(templated)} needs the chat template, which --no-chat turns off.")
    for image in arguments.image:
        if not os.path.isfile(image):
            raise UsageError(f"--image {image}: there is no such file.")


def _read_prompt(arguments: Namespace) -> str:
    return single.read(arguments.prompt, arguments.prompt_file, "prompt", "--prompt, --prompt-file")


def _prompt(prompt: str | list[dict[str, Any]], images: list[str], arguments: Namespace) -> str | list[dict[str, Any]]:
    is_chat = arguments.chat if arguments.chat is not None else bool(images or given(arguments, *_CHAT_OPTIONS))
    if isinstance(prompt, str) and is_chat:
        prompt = [{"role": "user", "content": prompt}]
    if not isinstance(prompt, str) and arguments.system is not None and prompt[0]["role"] != "system":
        prompt = [{"role": "system", "content": arguments.system}, *prompt]
    return prompt
