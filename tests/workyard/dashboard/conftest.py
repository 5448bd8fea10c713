import os
import signal
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest
from playwright.sync_api import expect

from tests.harness.api import Api, announced_url
from tests.harness.browser import browser  # noqa: F401
from tests.harness.fleet import ROOT, WORKYARD, Process
from tests.harness.ledger import FOLDER, Ledger, until
from workyard import GeneralManager
from workyard.schemas.jobs import FINAL_STATUSES, STATUSES
from workyard.schemas.settings import load_settings
from workyard.store.store import Store

APP = "tests.apps.dashboard:app"
expect.set_options(timeout=40_000)


class Up:
    """A real `workyard up`, with its embedded server."""

    def __init__(self, folder):
        self.ledger = Ledger(folder)
        home = folder / "home"
        env = os.environ | {"WORKYARD_HOME": str(home), "WORKYARD_GRACE": "1"}
        env |= {FOLDER: str(folder), "PYTHONPATH": str(ROOT)}
        command = [*WORKYARD, "up", "--app", APP, "--port", "0", "--concurrency", "3"]
        self.process = Process(command, env, folder / "up.log")
        self.manager = GeneralManager(Store(load_settings(home=home)))

    def start(self, kind, status=None, **job_input):
        job_id = self.manager.start(kind, job_input).id
        return self.reaches(job_id, status).id if status else job_id

    def call(self, tool, status=None, **args):
        return self.start("tool", status, tool=tool, args=args)

    def reaches(self, job_id, status):
        return until(lambda: (job := self.manager.status(job_id)).status == status and job, status)

    def cancel_all(self):
        unfinished = [status for status in STATUSES if status not in FINAL_STATUSES]
        until(lambda: not [self.manager.cancel(job.id) for job in self.manager.list(status=unfinished).items])

    @contextmanager
    def http_server_killed(self):
        """`up` is frozen meanwhile, and restarts the server afterwards."""
        up = psutil.Process(self.process.pid)
        (server,) = (child for child in up.children() if "serve" in child.cmdline())
        up.suspend()
        try:
            server.kill()
            yield
        finally:
            up.resume()

    def close(self):
        self.manager.close()
        self.process.popen.send_signal(signal.SIGTERM)
        try:
            self.process.popen.wait(60)
        finally:
            self.process.kill()


class Dashboard:
    """The page, and the places on it that tests keep going back to."""

    def __init__(self, page, url):
        self.page = page
        self.url = url
        self.panel = page.get_by_role("region", name="Job", exact=True)
        self.status = self.panel.locator(".panel-bar .badge")
        self.rows = page.locator("#jobs .row")
        self.message = page.get_by_role("textbox", name="Message")
        self.faults = []
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))

    def open(self, job_id=None):
        self.page.goto(f"{self.url}/#/jobs/{job_id}" if job_id else self.url)
        expect(self.page.locator(".connection")).to_have_text("Live")

    def row(self, job_id):
        return self.page.locator(f'#jobs [data-job="{job_id}"]')

    def card(self, job_id):
        return self.page.locator(f'article[data-job="{job_id}"]')

    def section(self, name):
        return self.panel.get_by_role("region", name=name, exact=True)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()


@pytest.fixture(scope="package")
def running_up(tmp_path_factory):
    with closing(Up(tmp_path_factory.mktemp("up"))) as up:
        up.url = announced_url(up.process, "is up on")
        until(up.manager.workers, "a worker", 90)
        yield up


@pytest.fixture
def up(running_up):
    yield running_up
    running_up.cancel_all()


@pytest.fixture
def visit(browser):  # noqa: F811
    """`visit(url, **context_options)` gives a `Dashboard`. An uncaught error or a breach of the CSP fails the test."""
    boards = []

    def visit(url, **options):
        # With no GPU, animations cost more than all the rest.
        defaults = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}
        context = browser.new_context(**defaults | options)
        context.set_default_timeout(40_000)
        boards.append(Dashboard(context.new_page(), url))
        return boards[-1]

    yield visit
    for board in boards:
        board.page.unroute_all(behavior="ignoreErrors")
        board.page.context.close()
    assert [fault for board in boards for fault in board.faults] == []


@pytest.fixture
def board(up, visit):
    return visit(up.url)


@pytest.fixture
def idle(fleet, visit):
    """`idle(**settings)` gives a fleet with no job and no worker, and its dashboard."""
    with ExitStack() as stack:

        def idle(**settings):
            empty = fleet(APP, **settings)
            empty.publish_catalog()
            api = stack.enter_context(closing(Api(empty.manager)))
            return empty, visit(api.url)

        yield idle
