"""Every failure as a status and OpenAI's error object."""

from __future__ import annotations

import logging
from typing import Any

from jinja2 import TemplateError
from starlette.responses import JSONResponse

from .._client.pool import NoServerError
from .._errors import BackendError, BudgetError, ConstraintError, Error, LimitError, RefusalError

_LONGEST_MESSAGE = 2000
_TYPES = {401: "authentication_error", 429: "rate_limit_error"}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "2"}}
# The first kind that fits counts. The library raises ValueError and TypeError for a caller's mistakes.
_KINDS: list[tuple[tuple[type[Exception], ...], int, str]] = [
    ((BudgetError,), 400, "budget_exceeded"),
    ((LimitError,), 400, "constraint_too_costly"),
    ((ConstraintError,), 400, "invalid_constraint"),
    ((RefusalError, TemplateError, ValueError, TypeError), 400, "invalid_value"),
    ((NoServerError,), 503, "no_server"),
    ((BackendError,), 502, "backend_failed"),
]

log = logging.getLogger("llamacpp_ext.serve")


class ApiError(Error):
    """`param` is the field of the request that is at fault."""

    def __init__(self, message: str, param: str | None = None, *, status: int = 400, code: str = "invalid_value"):
        super().__init__(message)
        self.param, self.status, self.code = param, status, code

    @classmethod
    def of(cls, error: Exception, param: str | None = None) -> ApiError:
        """Logs what is not the client's fault."""
        if isinstance(error, ApiError):
            return error
        for kinds, status, code in _KINDS:
            if isinstance(error, kinds):
                if status >= 500:
                    log.error("%s", error)
                return cls(str(error), param, status=status, code=code)
        log.error("A request failed.", exc_info=error)
        message = f"The server failed with {type(error).__name__}. Its log says more."
        return cls(message, status=500, code="internal_error")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        message = str(self)[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()
        return {"error": {"message": message, "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, _HEADERS.get(self.status))
