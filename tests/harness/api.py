"""The real HTTP server on a free loopback port: in a thread of the test, or as `workyard serve`."""

import json
import re
import threading

import httpx

from tests.harness.fleet import WORKYARD
from tests.harness.ledger import until
from workyard.http.listener import listen, url_of
from workyard.http.server import Server


class Api(httpx.Client):
    """A client of a server that runs in this process, on any manager."""

    def __init__(self, manager, **options):
        listener = listen("127.0.0.1", 0)
        self.url = url_of(listener)
        self.server = Server(manager._store)
        self._thread = threading.Thread(target=self.server.run, args=([listener],), daemon=True)
        self._thread.start()
        # No certificates are loaded, since there is no TLS to check.
        super().__init__(base_url=self.url, timeout=40, trust_env=False, verify=False, **options)

    def start_job(self, kind, input=None, **body):
        response = self.post("/v1/jobs", json={"kind": kind, "input": input, **body})
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def events(self, path, **options):
        options["headers"] = {"accept": "text/event-stream", **options.get("headers", {})}
        return EventStream(self.send(self.build_request("GET", path, **options), stream=True))

    def stop_server(self):
        self.server.should_exit = True
        self._thread.join()

    def close(self):
        super().close()
        self.stop_server()


class EventStream:
    """Iterates over a stream's events, and keeps its last id as a browser would."""

    def __init__(self, response):
        self.response = response
        self.last_id = None
        self._lines = response.iter_lines()

    def message(self):
        """The fields of the next message, or None at the end. A comment is under the empty name."""
        fields = {}
        for line in self._lines:
            if not line:
                self.last_id = fields.get("id", self.last_id)
                return fields
            name, _, value = line.partition(": ")
            fields[name] = value
        return None

    def __iter__(self):
        while (fields := self.message()) is not None:
            if "data" in fields:
                yield {"type": fields["event"]} if "event" in fields else json.loads(fields["data"])

    def through(self, event_type):
        events = []
        for event in self:
            events.append(event)
            if event["type"] == event_type:
                return events
        raise AssertionError(f"The stream ended with no {event_type}: {events}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()


def announced_url(process, words="the dashboard on"):
    def find():
        assert process.alive, process.log.read_text()
        return re.search(rf'{words} (http://[^\s"]+)["\n]', process.log.read_text())

    return until(find, "the server to give its URL", 90)[1]


def serve(fleet, *arguments, port=0, env=None):
    """A `workyard serve` process of this fleet, with its address as `url`."""
    process = fleet.spawn([*WORKYARD, "serve", "--port", str(port), *arguments], env)
    process.url = announced_url(process)
    return process
