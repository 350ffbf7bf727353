"""Runs the app on a socket until a signal comes, and then until the requests that it has taken are answered."""

from __future__ import annotations

import ctypes
import gc
import os
import platform
import signal
import socket
import sys
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from .errors import log

# A step gives up the interpreter many times, and would wait the default 5 ms each time beside a thread that compiles.
_SWITCH_INTERVAL = 0.0005
# Longer than clients keep an idle connection, so that none sends a request into one that is being closed.
_KEEP_ALIVE_SECONDS = 120
_M_ARENA_MAX = -8


def bound_socket(host: str, port: int) -> socket.socket:
    """It does not listen yet, so that clients are turned away while the model loads."""
    family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    listener = socket.socket(family, kind, protocol)
    try:
        if sys.platform != "win32":  # There it would let two servers share a port.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError:
        listener.close()
        raise
    return listener


class _Server(uvicorn.Server):
    """uvicorn's own handler raises the signal again after the shutdown, so an orderly end looks like a crash."""

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self.should_exit and sig == signal.SIGINT:
            os._exit(128 + sig)  # Worker threads may be inside the model, which must not be freed under them.
        log.warning("stopping once the open requests are answered. Press Ctrl-C again to stop at once.")
        self.should_exit = True


def serve(app: ASGIApp, listener: socket.socket) -> None:
    sys.setswitchinterval(_SWITCH_INTERVAL)
    _keep_memory_flat()
    config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_keep_alive=_KEEP_ALIVE_SECONDS)
    server = _Server(config)
    for number in (signal.SIGINT, signal.SIGTERM):  # A signal may come before uvicorn has set its handlers.
        signal.signal(number, server.handle_exit)
    server.run([listener])


def _keep_memory_flat() -> None:
    # A request that fails or is cancelled leaves cycles, which hold its body and its tables. With all that is loaded by
    # now set aside, full collections are short and can come often.
    gc.freeze()
    gc.collect()
    gc.set_threshold(700, 3, 1)
    # glibc gives threads heaps of their own, and each grows to its own peak.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
