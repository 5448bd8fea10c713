"""One real worker and one scripted model for a whole test module, since a worker takes seconds to load LangChain."""

from contextlib import closing

import pytest

from tests.harness.fleet import Fleet
from tests.harness.ledger import until
from tests.harness.model_server import ModelServer

APP = "tests.apps.agents:app"


class AgentFleet(Fleet):
    def __init__(self, folder, model):
        super().__init__(folder, APP, first_backoff=0.01, lease=30, **model.settings)
        self.model = model

    def start(self, kind, *replies, **job_input):
        self.model.script(*replies)
        return self.manager.start(kind, {"goal": "Do it"} | job_input).id

    def run(self, kind, *replies, **job_input):
        return self.result(self.start(kind, *replies, **job_input))

    def result(self, job_id):
        return self.manager.result(job_id, timeout=120)

    def question(self, job_id, question_type, after=None):
        def opened():
            job = self.manager.status(job_id)
            assert not job.final, job
            return job.question and job.question.type == question_type and job.question != after and job.question

        return until(opened, f"a question of type {question_type}", 60)

    def calls_of(self, job_id):
        return [entry["call"] for entry in self.ledger.read("ran", job=job_id)]

    def data(self, job_id, event_type):
        return [event.data for event in self.events(job_id, event_type)]

    def slots_in_use(self):
        inventory = self.manager.tools()
        return [lock.name for lock in (*inventory.tools, *inventory.groups) if lock.holders or lock.waiting]


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory):
    with closing(ModelServer()) as model, closing(AgentFleet(tmp_path_factory.mktemp("agents"), model)) as fleet:
        fleet.worker("--pool", "threads", concurrency=100)
        yield fleet


@pytest.fixture
def agents(shared_fleet):
    """Whatever a test does, it must leave no slot in use."""
    shared_fleet.model.reset()
    yield shared_fleet
    until(lambda: not shared_fleet.slots_in_use(), "every slot to be free")
