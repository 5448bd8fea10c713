"""The dashboard's page, and its login."""

import time
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import FileResponse

from workyard.http.access import COOKIE, LOGIN_LASTS, is_token, login_cookie
from workyard.http.backend import Yard, new_router
from workyard.http.bodies import Login
from workyard.http.problems import documented, problem

router = new_router("login")
FOLDER = Path(__file__).parent.with_name("dashboard")


@router.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
async def show_dashboard() -> Response:
    return FileResponse(FOLDER / "index.html")


@router.post("/v1/login", status_code=204, responses=documented(400, 413, 415))
async def log_in(yard: Yard, request: Request, body: Login) -> Response:
    """Trade a token for the dashboard's cookie."""
    response = Response(status_code=204)
    if not yard.settings.api_tokens:
        return response
    if not is_token(body.token, yard.settings.api_tokens):
        return problem(401, "That is not one of WORKYARD_API_TOKENS.")
    # The page's own origin tells of TLS that ended at a proxy.
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    cookie = login_cookie(body.token, int(time.time()) + LOGIN_LASTS)
    response.set_cookie(COOKIE, cookie, max_age=LOGIN_LASTS, httponly=True, samesite="strict", secure=secure)
    return response


@router.post("/v1/logout", status_code=204)
async def log_out() -> Response:
    """Clear the cookie."""
    response = Response(status_code=204)
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
    return response
