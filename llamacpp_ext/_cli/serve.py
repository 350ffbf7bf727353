"""Serve OpenAI's API, from a model in this process or from llama-servers."""

from __future__ import annotations

import ipaddress
import logging
import os
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import PurePath
from typing import TYPE_CHECKING

from .._client.pool import Pool
from .._extras import needs_extra
from . import console, models, options, values
from .exits import Exit, UsageError

if TYPE_CHECKING:
    from .._serve.backends import Backend

_KEY_VARIABLE = "LLAMACPP_EXT_API_KEY"
_LOCAL_PARALLEL = 16
# The bridges take their context from the model. This only bounds the text that is worth tokenizing.
_BRIDGE_CONTEXT = 1 << 17
_SERVER_OPTIONS = ("server_api_key", "timeout")


def add_arguments(parser: ArgumentParser) -> None:
    models.add_arguments(parser, runs=True)
    parser.set_defaults(image=[])
    group = parser.add_argument_group("llama-server")
    group.add_argument("--server", action="append", metavar="URL", help="in place of a local model; repeatable")
    group.add_argument("--server-api-key", metavar="KEY", help="default: the variable LLAMA_API_KEY")
    group.add_argument("--timeout", type=values.number(float, 0.001), metavar="SECONDS", help="default: 600")
    group = parser.add_argument_group("listening")
    group.add_argument("--host", default="127.0.0.1", help="default: %(default)s, for this machine alone")
    group.add_argument("--port", type=values.number(int, 0, 65535), default=8000, help="default: 8000; 0 picks one")
    group.add_argument(
        "--api-key", metavar="KEY", help=f"that clients must send; default: the variable {_KEY_VARIABLE}"
    )
    group.add_argument("-q", "--quiet", action="store_true", help="log no line for each request")
    group = parser.add_argument_group("limits")
    group.add_argument(
        "--parallel",
        type=values.count,
        metavar="N",
        help=f"answers decoded at once; default: {_LOCAL_PARALLEL}, or each server's slots",
    )
    group.add_argument(
        "--queue", type=values.number(int, 0), default=128, metavar="N", help="requests that may wait; default: 128"
    )
    group.add_argument("--max-body", type=values.count, default=16, metavar="MB", help="default: 16")
    group = parser.add_argument_group("for requests that leave them out")
    group.add_argument("--temperature", type=values.number(float, 0), default=1.0, metavar="T", help="default: 1")
    group.add_argument("--max-tokens", type=values.count, metavar="N", help="default: the room in the context")


def run(arguments: Namespace) -> Exit:
    options.check_host(arguments, _SERVER_OPTIONS)
    api_key = os.environ.get(_KEY_VARIABLE) if arguments.api_key is None else arguments.api_key
    if api_key is not None and not (api_key and api_key.isascii() and api_key.isprintable() and " " not in api_key):
        raise UsageError(f"--api-key or {_KEY_VARIABLE} must be printable ASCII, not empty and without spaces.")
    with needs_extra("serve"):
        from .._serve.app import make_app
        from .._serve.jobs import Defaults
        from .._serve.listener import bound_socket, serve

    try:
        listener = bound_socket(arguments.host, arguments.port)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot listen on --host {arguments.host} --port {arguments.port}: {reason}.") from None
    with listener:
        backend = _remote(arguments) if arguments.server else _local(arguments)
        defaults = Defaults(arguments.temperature, arguments.max_tokens)
        app = make_app(
            backend, defaults, api_key=api_key, queue_length=arguments.queue, largest_body=arguments.max_body << 20
        )
        _start_log(arguments.quiet)
        host, port, *_ = listener.getsockname()
        if api_key is None and not ipaddress.ip_address(host).is_loopback:
            console.report("warning: anyone who can reach this port can use the model. Set --api-key.")
        listener.listen()
        console.report(f"serving {backend.name} at http://{f'[{host}]' if ':' in host else host}:{port}/v1")
        serve(app, listener)
    return Exit.OK


def _local(arguments: Namespace) -> Backend:
    from .._serve.backends import Local

    model = models.load(arguments)
    model.vocabulary()  # A vocabulary that cannot be used fails now, and the first request need not wait for it.
    is_llamacpp = arguments.backend in (None, "llamacpp")
    name = PurePath(os.path.abspath(arguments.model)).name if os.path.exists(arguments.model) else arguments.model
    context_size = arguments.context or (models.DEFAULT_CONTEXT if is_llamacpp else _BRIDGE_CONTEXT)
    return Local(
        name, arguments.parallel or _LOCAL_PARALLEL, context_size, model.bound("generate"), model.bound("stream")
    )


def _remote(arguments: Namespace) -> Backend:
    from .._serve.backends import Remote

    # Another server is a better answer to a busy one than a long wait.
    upstream = Namespace(**vars(arguments) | {"api_key": arguments.server_api_key, "retries": 1})
    return Remote(Pool(options.servers(upstream, None), arguments.parallel, console.report), arguments.model)


def _start_log(is_quiet: bool) -> None:
    logging.basicConfig(format=f"{console.PROGRAM}: %(message)s")
    logging.getLogger("uvicorn.access").setLevel(logging.WARNING if is_quiet else logging.INFO)
    # By default Python remembers the text of every warning, and requests can bring endless new ones.
    warnings.simplefilter("always", UserWarning)
