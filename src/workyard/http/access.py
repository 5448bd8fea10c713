"""Who may ask. The rules run before routing, so a new route is closed by default and no stranger's body is read."""

import asyncio
import hmac
import ipaddress
import re
import time
from collections.abc import Sequence
from contextlib import suppress

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workyard.http.backend import Backend
from workyard.http.problems import problem, refusal_of
from workyard.http.throttle import Throttle
from workyard.orchestrator.client.tokens import PREFIX
from workyard.schemas.access import Caller
from workyard.schemas.errors import ConfigurationError, RedisUnavailable
from workyard.schemas.settings import DAY

COOKIE = "workyard_login"
LOGIN_LASTS = 7 * DAY
UNGUESSABLE = 32
RECHECK = 1.0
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


def _foreign_host(request: Request) -> bool:
    """A page on any site can point a name of its own at 127.0.0.1, but cannot hide that name."""
    host = _HOST.fullmatch(request.headers.get("host", "").lower())
    return not (host and is_loopback(host[1] or host[2]))


class Refused(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


class Gate:
    """Finds out whose a request is. `public` says that others than this machine can reach the server."""

    def __init__(self, backend: Backend, *, public: bool) -> None:
        self._backend = backend
        self._admins = backend.settings.api_tokens
        self._throttle = Throttle()
        self.guarded = public or bool(self._admins)
        """Once it is, it stays so, even if Redis loses its tokens."""

    async def is_guarded(self) -> bool:
        if not self.guarded and await asyncio.to_thread(self._backend.tokens.any_made):
            self.guarded = True
        return self.guarded

    async def caller_with(self, request: Request, secret: str) -> Caller | None:
        address = request.client.host if request.client else ""
        pause = self._throttle.seconds_left(address)
        # Behind a proxy, everyone may have the guesser's address. A token that is too long to guess still gets in.
        if is_token(secret, self._admins) and not (pause and len(secret) < UNGUESSABLE):
            return Caller()
        if secret.startswith(PREFIX) and (token := await asyncio.to_thread(self._backend.tokens.with_secret, secret)):
            self.guarded = True
            return Caller.of(token)
        self._refuse_or_count(address, secret, pause)
        return None

    async def yard_for(self, request: Request) -> Backend:
        """Raises `Refused`."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        opened, same_origin = is_open(request.scope["path"]), _is_same_origin(request)
        bearer = scheme.lower() == "bearer" and not opened and await self.is_guarded()
        if bearer and (caller := await self.caller_with(request, secret.strip())):
            return self._backend.for_token(caller)
        # What is open needs no Redis, unless the host's name has to be judged.
        if _foreign_host(request) and not await self.is_guarded():
            message = "Without a token, this server answers only as localhost or a loopback address."
            raise Refused(problem(403, message, "FOREIGN_HOST"))
        if same_origin is False:
            raise Refused(problem(403, "This request comes from a page of another origin.", "FOREIGN_ORIGIN"))
        if opened or not await self.is_guarded():
            return self._backend
        if not (caller := await self._logged_in(request)):
            message = "Send a token in the header Authorization: Bearer TOKEN. `workyard token create` makes one."
            raise Refused(problem(401, message))
        if request.method not in ("GET", "HEAD") and not same_origin:
            message = "The login cookie changes things only from the dashboard's origin."
            raise Refused(problem(403, message, "FOREIGN_ORIGIN"))
        return self._backend.for_token(caller)

    async def _logged_in(self, request: Request) -> Caller | None:
        cookie, address = request.cookies.get(COOKIE, ""), request.client.host if request.client else ""
        if cookie.startswith(PREFIX):
            token = await asyncio.to_thread(self._backend.tokens.with_login, cookie)
            return Caller.of(token) if token else None
        # A cookie is signed with its token, so it would serve as well for guessing.
        pause = self._throttle.seconds_left(address)
        if _is_login(cookie, [token for token in self._admins if not pause or len(token) >= UNGUESSABLE]):
            return Caller()
        if cookie:
            self._refuse_or_count(address, cookie, pause)
        return None

    def _refuse_or_count(self, address: str, guess: str, pause: int) -> None:
        if pause:
            message = f"Too many wrong tokens have come from this address. Try again in {pause} s."
            raise Refused(problem(429, message, "TOO_MANY_GUESSES", {"Retry-After": str(pause)}))
        self._throttle.count(address, guess)


class Access:
    def __init__(self, app: ASGIApp, gate: Gate) -> None:
        self._app = app
        self._gate = gate

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            yard = request.state.yard = await self._gate.yard_for(request)
        except Refused as refused:
            return await refused.response(scope, receive, send)
        except (RedisUnavailable, ConfigurationError) as error:
            # Anyone but a local user is not told Redis's address.
            unknown = problem(503, "Redis cannot be reached, so no token can be checked.", error.code)
            return await (await refusal_of(request, error) if self._is_local(request) else unknown)(
                scope, receive, send
            )
        with suppress(Refused):
            await self._app(scope, receive, self._until_revoked(request, send) if yard.caller.name else send)
        return None

    def _is_local(self, request: Request) -> bool:
        return not self._gate.guarded and not _foreign_host(request)

    def _until_revoked(self, request: Request, send: Send) -> Send:
        """A stream or a long poll outlasts its check, so nothing more is sent without another."""
        checked = time.monotonic()

        async def send_if_allowed(message: Message) -> None:
            nonlocal checked
            if message["type"] == "http.response.body" and time.monotonic() - checked > RECHECK:
                with suppress(RedisUnavailable):
                    await self._gate.yard_for(request)
                checked = time.monotonic()
            await send(message)

        return send_if_allowed
