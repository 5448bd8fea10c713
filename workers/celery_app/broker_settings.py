"""Our Redis URL and key names, as Celery and kombu want them."""

import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from workyard.schemas.redis_url import is_sentinel
from workyard.schemas.settings import Settings
from workyard.store.connection import plain_url
from workyard.store.keys import PRIORITY_LEVELS, Keys


def broker_settings(settings: Settings) -> dict[str, Any]:
    """kombu spells a URL differently from redis-py, and by default does not check a TLS certificate."""
    parts = urlsplit(plain_url(settings))
    query = dict(parse_qsl(parts.query))
    use_ssl: dict[str, Any] | None = None
    if parts.scheme == "unix":
        url = f"redis+socket://{parts.netloc}{parts.path}?{urlencode({'virtual_host': query.get('db', '0')})}"
    else:
        url = f"redis://{parts.netloc}/{query.get('db', parts.path.strip('/') or '0')}"
    if parts.scheme == "rediss":
        use_ssl = {name: value for name, value in query.items() if name.startswith("ssl_")}
        use_ssl.setdefault("ssl_cert_reqs", ssl.CERT_REQUIRED)
        if "ssl_check_hostname" in use_ssl:
            use_ssl["ssl_check_hostname"] = use_ssl["ssl_check_hostname"].lower() not in ("0", "f", "false", "n", "no")
    return {
        "broker_url": url,
        "broker_user": query.get("username"),
        "broker_password": query.get("password"),
        "broker_use_ssl": use_ssl,
        "broker_transport_options": {
            "global_keyprefix": Keys(settings.namespace)("broker", ""),
            "priority_steps": list(PRIORITY_LEVELS),
            # Leases make up for a lost message sooner, and more surely, than kombu's own record of unacked ones.
            "ack_emulation": False,
            "polling_interval": 0.25,  # BRPOP's timeout, which a stopping worker has to wait out
            "socket_connect_timeout": 2,
            "socket_timeout": 10,
            "socket_keepalive": True,
            **({"workyard_sentinel": settings.url} if is_sentinel(settings.url) else {}),  # see patches.py
        },
    }
