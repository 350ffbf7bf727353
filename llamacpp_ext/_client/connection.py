"""HTTP to one llama-server: the API key, time-outs, retries, server-sent events, and failures as BackendError."""

from __future__ import annotations

import ipaddress
import json
import ssl
import time
import weakref
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import httpx

from .._errors import BackendError, RefusalError

_BAD_REQUEST = {400, 413, 422}
_BUSY = {429, 503}
_GATEWAY_FAILURES = {502, 504}
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 8.0
_CONNECT_TIMEOUT = 10.0
_PROBE_TIMEOUT = 5.0
# A busy server says so, and is worth waiting for. One that does not answer is most likely gone.
_RECONNECTIONS = 2


class NoSuchEndpointError(BackendError):
    """The server, or a gateway in front of it, does not offer this path."""


class Connection:
    """Threads may share it."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None, retries: int) -> None:
        base = _base_url(url)
        if api_key and not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
            raise ValueError("api_key must be printable ASCII, with no space or line break around it.")
        self.name = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._timeout = timeout
        self._retries = retries
        self._client = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {api_key}"} if api_key else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout or _CONNECT_TIMEOUT, _CONNECT_TIMEOUT)),
            limits=httpx.Limits(max_connections=None),
            # Loading the certificates is slow, and plain HTTP never uses them. An empty context trusts nobody.
            verify=base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not _is_loopback(base.host),  # A proxy from the environment cannot reach this machine's ports.
        )
        self.close = weakref.finalize(self, self._client.close)

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """The one object that the server answers with."""
        return next(iter(list(self.events(path, body))), {})

    def events(self, path: str, body: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        """The objects of a streamed answer, or the only one of a plain answer. Closing this cancels the request."""
        headers = {"Content-Type": "application/json"}
        with self._response("POST", path, content=json.dumps(body), headers=headers) as response:
            if not response.is_success:
                raise self._refusal(path, response)
            is_stream = "text/event-stream" in response.headers.get("Content-Type", "")
            for data in _event_data(response) if is_stream else [response.read()]:
                yield self._checked_object(data)

    def get(self, path: str, query: dict[str, str]) -> tuple[int, dict[str, Any]]:
        """The status, and the object if there is one. Raises only if the server is gone or stays busy."""
        with self._response("GET", path, params=query) as response:
            if response.status_code in _BUSY:
                raise self._refusal(path, response)
            return response.status_code, _object(response.read()) or {}

    @contextmanager
    def _response(self, method: str, path: str, **contents: Any) -> Iterator[httpx.Response]:
        if self._client.is_closed:
            raise BackendError(f"{self.name}: this Server is closed.")
        try:
            with closing(self._send_patiently(self._client.build_request(method, path, **contents))) as response:
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise BackendError(f"{self.name}: cannot connect: {error}. Is llama-server running there?") from error
        except httpx.TimeoutException as error:
            raise BackendError(
                f"{self.name}: timed out after {self._timeout:g} s without an answer. Raise the timeout, or set "
                "max_tokens."
            ) from error
        except httpx.HTTPError as error:
            raise BackendError(f"{self.name}: the connection was lost: {error}") from error

    def probe(self, path: str) -> tuple[int | None, dict[str, Any]]:
        """One quick GET, never repeated: the status, or None if there is no answer, and the object if there is one."""
        try:
            response = self._client.get(path, timeout=_PROBE_TIMEOUT)
        except httpx.HTTPError:
            return None, {}
        return response.status_code, _object(response.content) or {}

    def _send_patiently(self, request: httpx.Request) -> httpx.Response:
        """Repeats a request only before its answer begins, so no text is ever delivered twice."""
        give_up_at = time.monotonic() + (self._timeout or float("inf"))
        attempts = failures = 0
        pause = _FIRST_PAUSE
        while True:
            attempts += 1
            is_last = attempts > self._retries or time.monotonic() + pause > give_up_at
            wait = pause
            try:
                response = self._client.send(request, stream=True)
            except (httpx.NetworkError, httpx.RemoteProtocolError):
                failures += 1
                if is_last or failures > _RECONNECTIONS:
                    raise
            else:
                failures += response.status_code in _GATEWAY_FAILURES
                if is_last or failures > _RECONNECTIONS or response.status_code not in _BUSY | _GATEWAY_FAILURES:
                    return response
                response.close()
                with suppress(ValueError):
                    wait = min(max(pause, int(response.headers.get("Retry-After", ""))), _LONGEST_PAUSE)
            time.sleep(wait)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _refusal(self, path: str, response: httpx.Response) -> BackendError:
        status, content = response.status_code, response.read()
        reason = _error_message(_object(content) or {}) or response.text[:200].strip() or response.reason_phrase
        message = f"{self.name}{path}: HTTP {status}: {reason.rstrip('.')}."
        if status in (404, 405):
            return NoSuchEndpointError(f"{message} Is this the address of a llama-server?")
        if status in (401, 403):
            return BackendError(f"{message} Give the API key that the server was started with.")
        if status in _BUSY:
            return BackendError(f"{message} The server is still loading or busy; more retries would wait longer.")
        # Some servers answer 500 to messages that their template refuses, and to images without a projector.
        is_refusal = status == 500 and (path == "/apply-template" or "input is not supported" in reason)
        return RefusalError(message) if is_refusal or status in _BAD_REQUEST else BackendError(message)

    def _checked_object(self, data: bytes) -> dict[str, Any]:
        event = _object(data)
        if event is None:
            raise BackendError(f"{self.name}: expected a JSON object from llama-server, got {data[:80]!r}.")
        if message := _error_message(event):
            raise BackendError(f"{self.name}: {message}")
        return event


def _base_url(url: str) -> httpx.URL:
    """OpenAI clients are given an address that ends in /v1, and people paste that one."""
    if not isinstance(url, str):
        raise TypeError(f"The URL must be a str, not {type(url).__name__}.")
    try:
        parsed = httpx.URL(url.strip() if "://" in url else f"http://{url.strip()}")
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 1 << 16:
            return parsed.copy_with(path=parsed.path.rstrip("/").removesuffix("/v1") + "/")
    except httpx.InvalidURL:
        pass
    raise ValueError(f"{url!r} is not the address of a server, such as http://127.0.0.1:8080.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _event_data(response: httpx.Response) -> Iterator[bytes]:
    """Splits bytes, because httpx's own lines also end at U+2028 and the like, which a model may write."""
    unfinished = b""
    for chunk in response.iter_bytes():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            field, _, data = line.partition(b":")
            if field == b"error":  # Older servers report a failure in a field of its own.
                yield b'{"error":' + data + b"}"
            elif field == b"data" and data.strip() != b"[DONE]":
                yield data


def _object(data: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _error_message(event: dict[str, Any]) -> str:
    error = event.get("error") or ""
    return str(error.get("message", error) if isinstance(error, dict) else error)
