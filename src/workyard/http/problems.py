"""Every refusal is an RFC 9457 problem document with our `code`."""

import json
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import redis
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import Match

from workyard.schemas import errors
from workyard.schemas.values import shorten

MEDIA_TYPE = "application/problem+json"
STATUS_BY_CODE = {"IDEMPOTENCY_CONFLICT": 422, "INBOX_FULL": 429}
STATUS_BY_CLASS: dict[type[errors.WorkyardError], int] = {  # the first that fits
    errors.LimitExceeded: 413,
    errors.InvalidInput: 422,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.TooManyJobs: 429,
    errors.RedisUnavailable: 503,
    errors.TransientError: 503,
    errors.ConfigurationError: 503,
}
CODE_BY_STATUS = {
    400: "MALFORMED_REQUEST",
    401: "UNAUTHORIZED",
    403: "FORBIDDEN",
    404: "NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    413: "LIMIT_EXCEEDED",
    415: "UNSUPPORTED_MEDIA_TYPE",
    422: "INVALID_INPUT",
    500: "INTERNAL_ERROR",
}
HEADERS_BY_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}
_SILENCE = (redis.ConnectionError, redis.TimeoutError)


class Problem(BaseModel):
    """An RFC 9457 problem document. Branch on `code`; `detail` is for people."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    code: str


def problem(status: int, detail: str, code: str | None = None, headers: Mapping[str, str] | None = None) -> Response:
    code = code or CODE_BY_STATUS.get(status, HTTPStatus(status).name)
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=shorten(detail, 2000), code=code)
    headers = {**HEADERS_BY_STATUS.get(status, {}), **(headers or {})}
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """These refusals, for a route's OpenAPI entry."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}


async def refusal_of(request: Request, error: errors.WorkyardError) -> Response:
    by_class = next((status for kind, status in STATUS_BY_CLASS.items() if isinstance(error, kind)), 422)
    detail = error.message
    if isinstance(error.__cause__, _SILENCE) and not request.app.state.backend.settings.redis_url:
        detail = "The embedded Redis does not answer."  # the advice to start `workyard up` is for a terminal
    return problem(STATUS_BY_CODE.get(error.code, by_class), detail, error.code)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    if isinstance(cause := error.__cause__, json.JSONDecodeError):
        return problem(400, f"The body is not JSON: {cause}.")
    if isinstance(error.body, bytes):
        return problem(415, "Send the body as JSON, with the header Content-Type: application/json.")
    faults = [{**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors()[:10]]
    return problem(422, f"{errors.describe_faults(faults)}.")


async def _http_error(request: Request, error: HTTPException) -> Response:
    if isinstance(error.__cause__, RecursionError):
        return problem(413, "The body is nested too deep (WORKYARD_MAX_JSON_DEPTH).")
    detail = error.detail
    if error.status_code in (404, 405):
        detail = f"There is no route {request.method} {shorten(request.scope['path'], 200)}. See /openapi.json."
    if error.status_code == 405:  # Starlette names the methods of only the first route with this path
        routes = [route for route in request.app.routes if route.matches(request.scope)[0] == Match.PARTIAL]
        routes = [route for route in routes if "{" not in route.path] or routes  # /v1/jobs/count is no job's id
        allowed = sorted({method for route in routes for method in route.methods}) or ["GET", "HEAD"]
        return problem(405, detail, headers={"Allow": ", ".join(allowed)})
    return problem(error.status_code, detail, headers=error.headers)


async def _crashed(request: Request, error: Exception) -> Response:
    return problem(500, "The server failed. Its log has the cause.")


HANDLERS: dict[Any, Any] = {
    errors.WorkyardError: refusal_of,
    RequestValidationError: _invalid,
    HTTPException: _http_error,
    Exception: _crashed,
}
