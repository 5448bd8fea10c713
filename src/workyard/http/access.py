"""Who may ask. The rules run before routing, so a new route is closed by default and no stranger's body is read."""

import hmac
import ipaddress
import re
import time
from collections.abc import Sequence

from fastapi import Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from workyard.http.problems import problem
from workyard.schemas.settings import DAY

COOKIE = "workyard_login"
LOGIN_LASTS = 7 * DAY
OPEN_PATHS = ("/", "/healthz", "/readyz", "/v1/login", "/v1/logout")
STATIC = "/static"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::[0-9]{1,5})?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_open(path: str) -> bool:
    return path in OPEN_PATHS or path.startswith(f"{STATIC}/")


def _same(a: str, b: str) -> bool:
    return hmac.compare_digest(a.encode(errors="replace"), b.encode(errors="replace"))


def is_token(candidate: str, tokens: Sequence[str]) -> bool:
    return any(_same(candidate, token) for token in tokens)


def login_cookie(token: str, expires: int) -> str:
    """Signed with the token and not holding it: any server can check it, and it goes when its token does."""
    return f"{expires}.{hmac.new(token.encode(), f'workyard login {expires}'.encode(), 'sha256').hexdigest()}"


def _is_login(cookie: str, tokens: Sequence[str]) -> bool:
    expires = re.match(r"([0-9]{1,12})\.", cookie)
    if not expires or int(expires[1]) < time.time():
        return False
    return any(_same(cookie, login_cookie(token, int(expires[1]))) for token in tokens)


def _is_same_origin(request: Request) -> bool | None:
    """None if the request does not say where it comes from."""
    # Only a browser can set this one, and it stays true behind a proxy that rewrites Host.
    site = request.headers.get("sec-fetch-site")
    if site == "same-origin":
        return True
    if (origin := request.headers.get("origin")) is None:
        return None
    host = request.headers.get("host", "").lower()
    return site is None and origin.lower() in (f"http://{host}", f"https://{host}")


def refusal(request: Request, tokens: Sequence[str]) -> Response | None:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and is_token(credentials.strip(), tokens):
        return None
    if not tokens:
        # A page on any site can point a name of its own at 127.0.0.1, but cannot hide that name.
        host = _HOST.fullmatch(request.headers.get("host", "").lower())
        if not (host and is_loopback(host[1] or host[2])):
            message = "Without WORKYARD_API_TOKENS, this server answers only as localhost or a loopback address."
            return problem(403, message, "FOREIGN_HOST")
    same_origin = _is_same_origin(request)
    if same_origin is False:
        return problem(403, "This request comes from a page of another origin.", "FOREIGN_ORIGIN")
    if not tokens or is_open(request.scope["path"]):
        return None
    if not _is_login(request.cookies.get(COOKIE, ""), tokens):
        return problem(401, "Send one of WORKYARD_API_TOKENS in the header Authorization: Bearer TOKEN.")
    if request.method not in ("GET", "HEAD") and not same_origin:
        return problem(403, "The login cookie changes things only from the dashboard's origin.", "FOREIGN_ORIGIN")
    return None


class Access:
    def __init__(self, app: ASGIApp, tokens: Sequence[str]) -> None:
        self._app = app
        self._tokens = tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refused = refusal(Request(scope), self._tokens) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send)
