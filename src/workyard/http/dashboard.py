"""The dashboard's page, its login, and who is logged in."""

import asyncio
import time
from pathlib import Path
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import FileResponse

from workyard.http.access import COOKIE, LOGIN_LASTS, Refused, login_cookie
from workyard.http.backend import Yard, new_router
from workyard.http.bodies import Login
from workyard.http.problems import documented, problem
from workyard.orchestrator.client.tokens import KEPT_ACTIONS, PREFIX
from workyard.schemas.access import Action, Caller
from workyard.schemas.jobs import Page

router = new_router("login")
FOLDER = Path(__file__).parent.with_name("dashboard")


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def show_dashboard() -> Response:
    return FileResponse(FOLDER / "index.html")


@router.post("/v1/login", status_code=204, responses=documented(400, 413, 415))
async def log_in(yard: Yard, request: Request, body: Login) -> Response:
    """Trade a token for the dashboard's cookie."""
    response, gate = Response(status_code=204), request.app.state.gate
    if not await gate.is_guarded():
        return response
    try:
        caller = await gate.caller_with(request, body.token)
    except Refused as refused:
        return refused.response
    if not caller:
        return problem(401, "That token is not known, or has been revoked.")
    if caller.name:
        cookie = await asyncio.to_thread(yard.tokens.log_in, caller.name, body.token, LOGIN_LASTS)
    else:
        cookie = login_cookie(body.token, int(time.time()) + LOGIN_LASTS)
    # The page's own origin tells of TLS that ended at a proxy.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, cookie, max_age=LOGIN_LASTS, httponly=True, samesite="strict", secure=secure)
    return response


@router.post("/v1/logout", status_code=204)
def log_out(yard: Yard, request: Request) -> Response:
    """Clear the cookie. A named token's login also ends."""
    if (cookie := request.cookies.get(COOKIE, "")).startswith(PREFIX):
        yard.tokens.log_out(cookie)
    response = Response(status_code=204)
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    return response


@router.get("/v1/me")
async def get_me(yard: Yard) -> Caller:
    """The token's name, role and label, and what it may do."""
    return yard.caller


@router.get("/v1/audit")
def list_actions(yard: Yard, limit: Annotated[int, Query(ge=1, le=KEPT_ACTIONS)] = 100) -> Page[Action]:
    """The latest changes that were made over HTTP, newest first, and by which token."""
    return Page[Action](items=yard.manager.audit_log(limit))
