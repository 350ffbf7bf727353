"""Generate an answer that satisfies a constraint, or one for each row of a prompts file."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from .._client.server import Server
from .._constraint import Constraint
from .._errors import BackendError
from .._files import unify_line_ends
from .._generation.options import Options, Settings
from .._generation.result import Result
from . import console, constraints, models, output, values
from .batch.answers import Answers, AnswersFile, AnswersStream
from .batch.progress import record_outcomes
from .batch.prompts import Row, read_rows
from .batch.recipe import Recipe, constraint_digests, content_digest
from .batch.schedule import in_turn, is_usable, model_file, over_servers
from .exits import Exit, UsageError

_SERVER_OPTIONS = ("api_key", "timeout", "retries", "parallel", "approximate")
_SETTINGS = [name for name in Options.__annotations__ if name not in ("fast_forward", "parallel")]
_CHAT_OPTIONS = ("system", "chat_template_kwargs")
_NOTES = {
    "budget": "the token budget shaped the ending. A larger --max-tokens leaves the model more room.",
    "length": "the text was cut at the token limit.",
}


def add_arguments(parser: ArgumentParser) -> None:
    constraints.add_arguments(parser)
    group = parser.add_argument_group("prompt")
    group.add_argument("-p", "--prompt", type=values.text, metavar="TEXT", help="default: standard input")
    group.add_argument("--prompt-file", metavar="FILE", help="one prompt, the whole file")
    group.add_argument(
        "-i", "--input", metavar="FILE", help="a batch: JSON Lines, or a .txt with a prompt on each line"
    )
    group.add_argument(
        "--chat", action=BooleanOptionalAction, help="use the chat template; default: only if another option needs it"
    )
    group.add_argument("--system", type=values.text, metavar="TEXT", help="a system message")
    group.add_argument("--chat-template-kwargs", type=values.json, metavar="JSON", help="the template's variables")
    group.add_argument("--image", action="append", default=[], metavar="FILE", help="an image; repeatable")
    models.add_arguments(parser, runs=True)
    group = parser.add_argument_group("llama-server")
    group.add_argument("--server", action="append", metavar="URL", help="in place of a local model; repeatable")
    group.add_argument("--api-key", metavar="KEY", help="default: the variable LLAMA_API_KEY")
    group.add_argument("--timeout", type=values.number(float, 0.001), metavar="SECONDS", help="default: 600")
    group.add_argument("--retries", type=values.number(int, 0), metavar="N", help="while loading or busy; default: 8")
    group.add_argument(
        "--parallel", type=values.count, metavar="N", help="rows at once on a server; default: its slots"
    )
    group.add_argument("--approximate", action="store_true", default=None, help="allow a looser grammar")
    group = parser.add_argument_group("sampling")
    group.add_argument("--max-tokens", type=values.count, metavar="N", help="the budget, the end token included")
    group.add_argument("--temperature", type=values.number(float, 0), metavar="T", help="default: 0, which is greedy")
    group.add_argument("--top-k", type=values.number(int, 0), metavar="N", help="sample from the N likeliest tokens")
    group.add_argument(
        "--top-p", type=values.number(float, 0, 1), metavar="P", help="sample from this probability mass"
    )
    group.add_argument("--min-p", type=float, metavar="P", help="drop tokens below this share of the likeliest")
    group.add_argument("--repeat-penalty", type=float, metavar="X", help="default: 1, which is none")
    group.add_argument("--presence-penalty", type=float, metavar="X", help="default: 0")
    group.add_argument("--frequency-penalty", type=float, metavar="X", help="default: 0")
    group.add_argument(
        "-l", "--logit-bias", action="append", type=values.bias, metavar="ID+BIAS", help="such as 15-inf; repeatable"
    )
    group.add_argument(
        "--stop", "-r", "--reverse-prompt", action="append", type=values.text, metavar="TEXT", help="ends the text"
    )
    group.add_argument("--seed", type=int, metavar="N", help="makes sampling repeatable")
    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="FILE", help="write here; a batch resumes from what the file holds")
    group.add_argument("--stream", action="store_true", help="print the answer as it grows")
    group.add_argument("-q", "--quiet", action="store_true", help="show no progress and no notes")


def run(arguments: Namespace) -> Exit:
    _check_combination(arguments)
    if arguments.logit_bias is not None:
        arguments.logit_bias = dict(arguments.logit_bias)
    try:
        Settings.take(_given(arguments, *_SETTINGS))
    except (TypeError, ValueError) as error:
        raise UsageError(str(error)) from None
    constraint = constraints.load_if_given(arguments)
    sources = [arguments.constraint, arguments.input, arguments.prompt_file, arguments.model, *arguments.image]
    output.check(arguments.output, sources, partial(_could_be_answer, constraint) if arguments.input is None else None)
    return _run_one(arguments, constraint) if arguments.input is None else _run_batch(arguments, constraint)


def _could_be_answer(constraint: Constraint[Any] | None, content: bytes) -> bool:
    text = content.decode()
    return text.endswith("\n") and (constraint is None or constraint.matches(text[:-1]))


def _run_one(arguments: Namespace, constraint: Constraint[Any] | None) -> Exit:
    call = _call(_read_prompt(arguments), [], arguments)
    host: Server | models.LocalModel
    if arguments.server:
        servers = _servers(arguments, constraint)
        host = next((server for server in servers[:-1] if is_usable(server)), servers[-1])
    else:
        host = models.load(arguments, constraint)
    results = host.stream(spec=constraint, **call) if arguments.stream else [host.generate(spec=constraint, **call)]
    reason = _write(results, arguments.output)
    if reason in _NOTES and not arguments.quiet:
        console.report(f"note: {_NOTES[reason]}")
    return Exit.OK


def _run_batch(arguments: Namespace, constraint: Constraint[Any] | None) -> Exit:
    def ask(host: Server | models.LocalModel, row: Row) -> Result[Any]:
        return host.generate(
            spec=constraint, **_call(row.prompt, [_beside_input(name, arguments) for name in row.images], arguments)
        )

    rows = read_rows(arguments.input)
    servers = _servers(arguments, constraint) if arguments.server else []
    answers: Answers = AnswersStream(arguments.output, rows)
    if output.is_file(arguments.output):
        answers = AnswersFile(arguments.output, rows, constraint, _recipe(arguments, constraint, rows, servers))
    pending = answers.pending()
    if servers or not pending:  # A finished batch loads no model.
        outcomes = over_servers(servers, pending, ask, arguments.parallel)
    else:
        outcomes = in_turn(partial(ask, models.load(arguments, constraint)), pending)
    return record_outcomes(outcomes, answers, len(rows), len(pending), quiet=arguments.quiet)


def _recipe(arguments: Namespace, constraint: Constraint[Any] | None, rows: list[Row], servers: list[Server]) -> Recipe:
    options = _given(arguments, *_SETTINGS, "system", "context")
    options["image"] = [content_digest(name) for name in arguments.image] or None
    options["mmproj"] = arguments.mmproj and content_digest(arguments.mmproj)
    options["chat"] = None if _given(arguments, *_CHAT_OPTIONS) else arguments.chat
    return {
        "constraint": constraint_digests(constraint),
        "model": (arguments.model or model_file(servers)) if servers else content_digest(arguments.model),
        "row_images": {name: content_digest(_beside_input(name, arguments)) for row in rows for name in row.images},
        "options": options,
    }


def _beside_input(name: str, arguments: Namespace) -> str:
    return os.path.join(os.path.dirname(arguments.input), name)


def _check_combination(arguments: Namespace) -> None:
    if len(prompts := _given(arguments, "prompt", "prompt_file", "input")) > 1:
        raise UsageError(f"give only one of {_flags(prompts)}.")
    if not arguments.server and arguments.model is None:
        raise UsageError("name a model with --model, or a llama-server with --server.")
    if arguments.server and (local := _given(arguments, *models.LOCAL_OPTIONS)):
        raise UsageError(f"{_flags(local)} cannot be used with --server.")
    if not arguments.server and (remote := _given(arguments, *_SERVER_OPTIONS)):
        raise UsageError(f"{_flags(remote)} can be used only with --server.")
    if arguments.stream and arguments.input is not None:
        raise UsageError("--stream is for one prompt, not for --input.")
    if arguments.chat is False and (templated := _given(arguments, *_CHAT_OPTIONS)):
        raise UsageError(f"{_flags(templated)} needs the chat template, which --no-chat turns off.")
    for image in arguments.image:
        if not os.path.isfile(image):
            raise UsageError(f"--image {image}: there is no such file.")


def _read_prompt(arguments: Namespace) -> str:
    prompt: str | None = arguments.prompt
    if prompt is None:
        if arguments.prompt_file is None and sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty():
            raise UsageError("a prompt is needed: --prompt, --prompt-file, --input, or standard input.")
        prompt = unify_line_ends(console.read(arguments.prompt_file or "-")).strip("\n")
    if not prompt:
        raise UsageError("the prompt is empty. Give --prompt, --prompt-file or --input.")
    return prompt


def _call(prompt: str | list[dict[str, Any]], images: list[str], arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments of `generate` and `stream`, but for the spec."""
    images = [*arguments.image, *images]
    is_chat = arguments.chat if arguments.chat is not None else bool(images or _given(arguments, *_CHAT_OPTIONS))
    if isinstance(prompt, str) and is_chat:
        prompt = [{"role": "user", "content": prompt}]
    if not isinstance(prompt, str) and arguments.system is not None and prompt[0]["role"] != "system":
        prompt = [{"role": "system", "content": arguments.system}, *prompt]
    options = _given(arguments, *_SETTINGS, "approximate")
    return {"prompt": prompt, **options, **({"images": images} if images else {})}


def _servers(arguments: Namespace, constraint: Constraint[Any] | None) -> list[Server]:
    options = _given(arguments, "api_key", "model", "timeout", "retries")
    options.setdefault("api_key", os.environ.get("LLAMA_API_KEY"))
    try:
        servers = [Server(url, **options) for url in dict.fromkeys(arguments.server)]
    except ValueError as error:
        raise UsageError(str(error)) from None
    if constraint is not None:
        for server in servers:
            with suppress(BackendError):  # A server that is down may come back.
                server._check(constraint, bool(arguments.approximate))  # Fails once, not in every row.
    return servers


def _write(results: Iterable[Result[Any]], name: str | None) -> str | None:
    """Writes what each result adds to the one before, and returns the finish reason."""
    shown, reason = "", None
    with output.replace(name) as file:
        try:
            for result in results:
                if not result.text.startswith(shown):  # A server's text may be corrected; a terminal's cannot.
                    shown = ""
                    print(file=file)
                print(result.text[len(shown) :], end="", file=file, flush=True)
                shown, reason = result.text, result.finish_reason
        finally:
            if shown or reason is not None:
                print(file=file)
    return reason


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _flags(names: Iterable[str]) -> str:
    return ", ".join(f"--{name.replace('_', '-')}" for name in names)
