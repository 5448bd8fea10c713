"""Opens the port. Apart from the service, so that `workyard up` can try it without importing FastAPI."""

import errno
import socket

from workyard.schemas.errors import ConfigurationError

STALLED_CLIENT = 60.0


def listen(host: str, port: int, option: str = "--port") -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:  # TypeError is how a name that cannot be encoded is refused
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            message = f"Port {port} is taken on {host}. Stop what is using it, or choose another with {option}."
            raise ConfigurationError(message, code="PORT_TAKEN") from None
        raise ConfigurationError(f"Cannot listen on {host}, port {port}: {error}.") from None
    # asyncio does this only for sockets of its own making. Without it, each reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The kernel drops a client that takes none of what is sent to it. Closing would wait for that client for ever.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, round(1000 * STALLED_CLIENT))
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
