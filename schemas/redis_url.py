"""Reads WORKYARD_REDIS_URL. No error shows any of it, since what was taken for a host may be part of a password."""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

SENTINEL_PORT = 26379
_UNREADABLE = "its host or port cannot be read. Percent-encode a password's #, / and ?, as in %23"
_SENTINEL = re.compile(r"sentinel(s?)://([^/?#]*@)?([^/?#@]+)/([^/?#@]+)(?:/(\d*))?(?:\?([^#]*))?")


class SentinelUrl(NamedTuple):
    hosts: list[str]
    service: str
    tls: bool
    sentinel_options: dict[str, str]
    of_primary: str
    """A plain URL with the credentials, the database and the options. Its host stands for the primary."""


def checked_url(url: str) -> str:
    """Raises `ValueError`."""
    # Celery spells these values as Python's constants, and redis-py does not.
    url = re.sub(r"(?<=[?&]ssl_cert_reqs=)CERT_(\w+)", lambda found: found[1].lower(), url)
    if is_sentinel(url):
        read_sentinel_url(url)
    elif not url.startswith(("redis://", "rediss://", "unix://")):
        raise ValueError("it must begin with redis://, rediss://, sentinel://, sentinels:// or unix://")
    elif not url.startswith("unix://") and not _has_plain_address(url):
        raise ValueError(_UNREADABLE)
    return url


def is_sentinel(url: str) -> bool:
    return url.startswith(("sentinel://", "sentinels://"))


def read_sentinel_url(url: str) -> SentinelUrl:
    found = _SENTINEL.fullmatch(url)
    if not found or not all(host and _has_plain_address(f"//{host}?{found[6] or ''}") for host in found[3].split(",")):
        raise ValueError(f"it must be like sentinel://HOST:PORT,HOST:PORT/SERVICE/DB, or {_UNREADABLE}")
    tls, credentials, hosts, service, database, query = found.groups("")
    given = dict(parse_qsl(query))
    own = {name: value for name, value in given.items() if not name.startswith("sentinel_")}
    theirs = {name.removeprefix("sentinel_"): value for name, value in given.items() if name not in own}
    return SentinelUrl(
        hosts=[host if urlsplit(f"//{host}").port else f"{host}:{SENTINEL_PORT}" for host in hosts.split(",")],
        service=unquote(service),
        tls=bool(tls),
        sentinel_options={name: value for name, value in own.items() if name.startswith("ssl_")} | theirs,
        of_primary=f"redis{tls}://{credentials}primary.invalid/{database or 0}?{urlencode(own)}",
    )


def _has_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return False
    # An @ may stand in an option's value, as in ?username=me@work.
    options_are_whole = all("=" in option.partition("@")[0] for option in parts.query.split("&") if "@" in option)
    return options_are_whole and "@" not in parts.path + parts.fragment
