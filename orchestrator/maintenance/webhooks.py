"""Delivers callbacks at least once, signed per Standard Webhooks. Any number of processes may share the work."""

import json
import random
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

import httpx2
import structlog
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from workyard.orchestrator.client.job_reader import labels_of
from workyard.orchestrator.client.options import check_callback_url
from workyard.schemas.errors import ConfigurationError, InvalidInput, RedisUnavailable
from workyard.schemas.jobs import Callback
from workyard.schemas.retry_after import retry_after
from workyard.schemas.values import milliseconds
from workyard.store.scripts import webhooks as scripts
from workyard.store.store import Store

logger = structlog.get_logger("workyard")
INTERVAL = 0.25
AT_ONCE = 32
TIMEOUT = 10
LEASE = 45
LONGEST_PAUSE = 3600
MAX_ATTEMPTS = 90  # about three days
GONE = 410
SHORTEST_SECRET = 32  # the 24 bytes that Standard Webhooks asks for, in base64


def signing_key(secret: str) -> Webhook:
    if len(secret.removeprefix("whsec_")) < SHORTEST_SECRET:
        logger.warning("WORKYARD_CALLBACK_SECRET is short enough to guess. Use: whsec_$(openssl rand -base64 32)")
    try:
        return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        message = "WORKYARD_CALLBACK_SECRET must be base64. Make one with: echo whsec_$(openssl rand -base64 32)"
        raise ConfigurationError(message) from None


def pause_after(attempts: int, asked: str = "") -> float:
    """Seconds until the next attempt: about 1, 2, 4 and so on, or longer if the receiver asked for that."""
    backoff = min(2.0 ** (attempts - 1), LONGEST_PAUSE) * random.uniform(0.75, 1)
    return max(backoff, min(retry_after({"retry-after": asked}) or 0, LONGEST_PAUSE))


def _callback(stored: dict[str, Any]) -> Callback:
    return Callback.model_validate(stored | {"labels": labels_of(stored)})


class Webhooks:
    def __init__(self, store: Store, secret: str) -> None:
        self._store = store
        self._key = signing_key(secret)
        # No redirect is followed, since it could lead to a host that is not listed.
        self._client = httpx2.Client(
            timeout=TIMEOUT,
            follow_redirects=False,
            limits=httpx2.Limits(max_keepalive_connections=0),
            headers={"content-type": "application/json", "user-agent": "workyard"},
        )
        self._senders: list[threading.Thread] = []

    def tick(self) -> bool:
        """Begin the deliveries that are due, each in a thread so that a slow one holds up no other."""
        self._senders = [sender for sender in self._senders if sender.is_alive()]
        if not (room := AT_ONCE - len(self._senders)):
            return False
        deliveries = scripts.claim_webhooks(self._store, batch=room, lease=milliseconds(LEASE)) or []
        for delivery in deliveries:
            self._senders.append(threading.Thread(target=self._deliver, args=(delivery,), daemon=True))
            self._senders[-1].start()
        return len(deliveries) == room

    def drain(self, patience: float = 2) -> None:
        """Give the attempts under way a moment. Those that are cut short are made again when their lease ends."""
        deadline = time.monotonic() + patience
        for sender in self._senders:
            sender.join(max(0, deadline - time.monotonic()))

    def _deliver(self, stored: str) -> None:
        delivery = json.loads(stored)
        url, attempts, event = delivery["url"], delivery["attempts"] + 1, _callback(json.loads(delivery["event"]))
        status, asked = None, ""
        try:
            response = self._post(url, event)
            status, asked = response.status_code, response.headers.get("retry-after", "")
            cause = f"It answered {status}."
        except (httpx2.HTTPError, httpx2.InvalidURL, InvalidInput, UnicodeError) as error:
            cause = str(error) or type(error).__name__
        if status and 200 <= status < 300:
            outcome = "delivered"
        else:
            outcome = "dropped" if status == GONE or attempts >= MAX_ATTEMPTS else "failed"
            message = "Gave up on a callback" if outcome == "dropped" else "A callback failed, and is tried again"
            # Only the host, since the rest of the URL may be a secret.
            logger.warning(message, job=event.job_id, host=urlsplit(url).netloc, attempts=attempts, cause=cause)
        with suppress(RedisUnavailable):
            pause = milliseconds(pause_after(attempts, asked))
            scripts.settle_webhook(self._store, delivery=stored, outcome=outcome, pause=pause)

    def _post(self, url: str, event: Callback) -> httpx2.Response:
        check_callback_url(url, self._store.settings)  # the list may have changed since the job began
        body = event.model_dump_json().encode()
        message_id, now = f"{event.job_id}_{event.id}", datetime.now(UTC)
        headers = {
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._key.sign(message_id, now, body),
        }
        # A request of its own carries no cookie from an earlier reply, and the reply's body is never read.
        request = httpx2.Request("POST", url, content=body, headers={**self._client.headers, **headers})
        response = self._client.send(request, stream=True)
        response.close()
        return response
