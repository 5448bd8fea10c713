from tests.orchestrator.conftest import add
from workyard.orchestrator.execution.step import Step
from workyard.orchestrator.maintenance.reconciler import Reconciler


def test_outages_hold_off_the_leases_of_live_workers_but_not_of_one_that_was_already_silent(workyard, define):
    app = define(add)
    yard, workflow = workyard(app, lease=500), app.workflows["job"]

    def claim(worker):
        job = yard.manager.start("job")
        assert Step(yard._store, job.id, 1, None).claim(workflow, workflow.phases["add"], worker) == "claimed"
        return job.id

    def tick_after(*pauses):
        for seconds in pauses:
            yard._store.skew += seconds
            Reconciler(yard._store).tick()
        return [len(yard.manager.errors(job_id)) for job_id in jobs]

    jobs = [claim("dead")]
    tick_after(0, 150, 150)
    jobs.append(claim("alive"))

    assert tick_after(700) == [1, 0]
    assert tick_after(700, 100, 100) == [1, 0]  # a second outage, before it could renew
    assert tick_after(110) == [1, 1]
