import base64
import threading
import time
from collections import deque
from contextlib import closing
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.apps.api import app
from tests.harness.api import serve
from tests.harness.ledger import until
from tests.harness.stepped import RealYard
from workyard.orchestrator.maintenance import webhooks
from workyard.orchestrator.maintenance.webhooks import Webhooks, pause_after, signing_key
from workyard.schemas.errors import ConfigurationError, InvalidInput
from workyard.store.store import Store

SECRET = "whsec_" + base64.b64encode(b"a key of thirty-two bytes, or so").decode()
PENDING = "workyard:webhooks"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, body, dict(self.headers)))
        if self.path == "/slow":
            self.server.release.wait()
        status, headers = self.server.replies.popleft() if self.server.replies else (204, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It has its port from the start, but refuses connections until `come_up`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook"
        self.settings = {"callback_hosts": self.host, "callback_secret": SECRET}
        self.requests, self.replies, self.release, self.up = [], deque(), threading.Event(), False

    def come_up(self):
        self.server_activate()
        self.up = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def verified(self):
        return [Webhook(SECRET).verify(body, headers) for _, body, headers in self.requests]

    def close(self):
        self.release.set()
        if self.up:
            self.shutdown()
        self.server_close()


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with closing(Receiver()) as made:
        yield made


@pytest.fixture
def yard(server, receiver):
    receiver.come_up()
    with RealYard(app, server, **receiver.settings) as made:
        yield made


def deliver(yard, after=0, store=None):
    yard._store.skew += after
    sender = Webhooks(store or yard._store, SECRET)
    sender.tick()
    sender.drain(30)


def test_questions_and_the_end_are_sent_signed_and_nothing_else_is(yard, receiver, server):
    holder = yard.start("tool", {"tool": "show", "args": {"title": "first"}})
    job = yard.start("tool", {"tool": "show", "args": {"title": "한글"}}, callback_url=receiver.url)
    assert job.question.type == "lock"
    yard.answer(holder.id, "approve")
    yard.answer(job.id, "approve")
    deliver(yard)
    sent = sorted(receiver.verified(), key=lambda event: tuple(map(int, event["id"].split("-"))))
    kinds = [(event["type"], event["data"].get("type")) for event in sent]
    assert kinds == [("question.opened", "confirm"), ("question.closed", "confirm"), ("job.completed", None)]
    assert sent[-1] == list(yard.manager.events(job.id))[-1].model_dump(mode="json") | {"kind": "tool", "labels": {}}
    _, body, headers = receiver.requests[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body + b" ", headers)
    assert not server.client.exists(PENDING)


def test_a_failure_is_tried_again_under_the_same_id_and_no_redirect_is_followed(yard, receiver):
    receiver.replies += [(503, {"Retry-After": "600"}), (307, {"Location": "/elsewhere"})]
    yard.run("echo", callback_url=receiver.url)
    made = []
    for seconds in (0, 300, 301, 3, 100_000):
        deliver(yard, seconds)
        made.append(len(receiver.requests))
    assert made == [1, 1, 2, 3, 3]
    assert len({(path, body, headers["webhook-id"]) for path, body, headers in receiver.requests}) == 1


@pytest.mark.parametrize(("status", "attempts"), [(410, 1), (500, 3)])
def test_a_receiver_that_is_gone_or_always_fails_is_given_up(yard, receiver, server, monkeypatch, status, attempts):
    monkeypatch.setattr(webhooks, "MAX_ATTEMPTS", 3)
    receiver.replies += [(status, {})] * 5
    yard.run("echo", callback_url=receiver.url)
    for _ in range(4):
        deliver(yard, 3600)
    assert (len(receiver.requests), server.client.exists(PENDING)) == (attempts, 0)
    assert server.client.hget("workyard:counters", "webhooks|dropped") == "1"


def test_a_delivery_whose_sender_died_is_made_by_another(yard, receiver):
    yard.run("echo", callback_url=receiver.url)
    assert yard._store.run("webhooks/claim_webhooks", batch=1, lease=600_000)
    deliver(yard)
    assert receiver.requests == []
    deliver(yard, 601)
    assert [event["type"] for event in receiver.verified()] == ["job.completed"]


def test_a_slow_receiver_holds_up_no_other_delivery(yard, receiver):
    sender = Webhooks(yard._store, SECRET)
    for n, url in enumerate((f"http://{receiver.host}/slow", receiver.url), 1):
        yard.run("echo", callback_url=url)
        sender.tick()
        until(lambda n=n: len(receiver.requests) == n)
    receiver.release.set()
    sender.drain(30)
    assert [path for path, *_ in receiver.requests] == ["/slow", "/hook"]


def test_an_unlisted_host_is_refused_at_the_start_and_at_delivery(yard, receiver, server):
    with pytest.raises(InvalidInput, match="WORKYARD_CALLBACK_HOSTS"):
        yard.run("echo", callback_url=f"http://localhost:{receiver.server_port}/hook")
    yard.run("echo", callback_url=receiver.url)
    with closing(Store(yard._store.settings.model_copy(update={"callback_hosts": []}))) as stricter:
        deliver(yard, store=stricter)
    assert (receiver.requests, server.client.zcard(PENDING)) == ([], 1)


@pytest.mark.parametrize("sender", ["worker", "serve"])
def test_a_callback_survives_its_receiver_being_down(fleet, receiver, sender):
    yard = fleet("tests.apps.api:app", **receiver.settings)
    yard.publish_catalog()
    job = yard.manager.cancel(yard.manager.start("echo", callback_url=receiver.url).id)
    yard.worker() if sender == "worker" else serve(yard)
    until(lambda: yard.server.client.hget("workyard:counters", "webhooks|failed"), "a failed attempt")
    receiver.come_up()
    until(lambda: not yard.server.client.exists(PENDING), "the delivery", 90)
    assert [(event["job_id"], event["type"]) for event in receiver.verified()] == [(job.id, "job.canceled")]


def test_attempts_last_about_three_days_whatever_a_receiver_asks():
    assert 2.5 < sum(map(pause_after, range(1, webhooks.MAX_ATTEMPTS))) / 86400 < 3.5
    assert [pause_after(1, asked) <= 1 for asked in ("", "soon", "-5", "²")] == [True] * 4
    assert pause_after(1, "999999") == webhooks.LONGEST_PAUSE
    assert 590 < pause_after(1, formatdate(time.time() + 600, usegmt=True)) <= 600


@pytest.mark.parametrize("secret", ["whsec_", "a", "비밀"])
def test_a_secret_that_no_receiver_could_use_is_refused(secret):
    with pytest.raises(ConfigurationError, match="WORKYARD_CALLBACK_SECRET"):
        signing_key(secret)
