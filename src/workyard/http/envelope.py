"""What holds for every exchange: a limit on the body that comes in, and protective headers on what goes out."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from workyard.http.access import is_open
from workyard.schemas.settings import Settings

SLACK = 256 * 1024
DEFAULT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data: blob:; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def text_limit(settings: Settings) -> int:
    """For a body with no attachments."""
    return 3 * settings.max_input_bytes + SLACK  # \u escapes can triple UTF-8


def body_limit(path: str, settings: Settings) -> tuple[int, str]:
    """The most that a valid body could weigh, and why. The exact limits are checked once it is parsed."""
    if is_open(path):
        return SLACK, "this route's own"
    text = text_limit(settings)
    if path != "/v1/jobs":
        return text, "from WORKYARD_MAX_INPUT_BYTES"
    attachments = settings.max_attachments * settings.max_attachment_bytes * 3 // 2
    return text + attachments, "from WORKYARD_MAX_INPUT_BYTES and WORKYARD_MAX_ATTACHMENT_BYTES"


class Envelope:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limit, source = body_limit(scope["path"], self._settings)
        declared, received, values = int(Headers(scope=scope).get("content-length", 0)), 0, 0
        # The room for attachments is for a few long strings. Filled with tiny values, it would cost 75 times its size.
        most_values = self._settings.max_input_bytes + SLACK if scope["path"] == "/v1/jobs" else limit
        # All else fits in the usual limit, so a body with attachments names them within it.
        head: bytearray | None = bytearray() if scope["path"] == "/v1/jobs" else None
        usual = text_limit(self._settings)

        def check(size: int) -> None:
            if size > limit:
                raise HTTPException(413, f"The body is over the limit of {limit:,} bytes ({source}).")

        async def receive_within_limit() -> Message:
            nonlocal received, values, head
            check(declared)
            message = await receive()
            received += len(part := message.get("body", b""))
            check(received)
            if head is not None:
                head += part
                if received > usual and b'"attachments"' not in head:
                    raise HTTPException(413, f"The body is over {usual:,} bytes (from WORKYARD_MAX_INPUT_BYTES).")
                head = None if received > usual else head
            values += sum(map(part.count, (b",", b"[", b"{")))  # each of them is a byte of the input too
            if values > most_values:
                raise HTTPException(413, "The input has more values than fit in WORKYARD_MAX_INPUT_BYTES.")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in DEFAULT_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        has_body = scope["method"] in ("POST", "PUT", "PATCH", "DELETE")
        return await self._app(scope, receive_within_limit if has_body else receive, send_with_headers)
