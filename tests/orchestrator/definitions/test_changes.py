"""A deploy in the middle of a job: it goes on with every value, or stops and goes on once that is put right."""

import dataclasses
from contextlib import ExitStack

import pytest
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, create_model, model_validator

from tests.harness.stepped import RealYard
from workyard import App, DefinitionError, FatalError, Finish, InvalidInput
from workyard.workers.runtime.deploy_check import jobs_that_would_stop


def model(config=None, **fields):
    return create_model("Order", __config__=config, **fields)


def holding(**fields):
    return model(lines=(list[create_model("Line", **fields)], []))


def holding_dataclass(name):
    return model(line=(dataclasses.make_dataclass("Line", [(name, int, 0)]) | None, None))


Cents, Amount = model(cents=(int, 0)), model(amount_cents=(int, 0))


def rename(state):
    return {"amount_cents": state.pop("cents", 0), **state}


def begin(state, ctx):
    pass


def confirm(state, ctx):
    ctx.ask("Go on?")


def end(state, ctx):
    pass


def make(state=Cents, phases=(begin, confirm, end), **options):
    app = App(builtins=[])
    workflow = app.workflow("order", state=state, **options)
    for phase in phases:
        function, more = phase if isinstance(phase, tuple) else (phase, {})
        workflow.phase(**more)(function)
    return app


@pytest.fixture
def deploy(server):
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(RealYard(make(*args, **options), server))


def start(yard, given, when="parked"):
    return (yard.start if when == "parked" else yard.manager.start)("order", given).id


def go_on(yard, job):
    yard.work()
    if yard.manager.status(job).question:
        yard.answer(job, "reply", text="yes")
    return yard.finish(job)


def phases_run(yard, job):
    return [checkpoint.phase for checkpoint in yard.manager.checkpoints(job)[1:]]


ALLOW, FORBID = ConfigDict(extra="allow"), ConfigDict(extra="forbid")
RENAMES = {
    "defaulted": (Cents, Amount, {"cents": 4200}),
    "required": (Cents, model(amount_cents=(int, ...)), {"cents": 4200}),
    "extras allowed": (model(ALLOW, cents=(int, 0)), model(ALLOW, amount_cents=(int, 0)), {"cents": 4200}),
    "extras forbidden": (model(FORBID, cents=(int, 0)), model(FORBID, amount_cents=(int, 0)), {"cents": 4200}),
    "aliased": (
        model(cents=(int, Field(0, alias="Cents"))),
        model(amount_cents=(int, Field(0, alias="amount_cents"))),
        {"Cents": 4200},
    ),
    "nested": (holding(cents=(int, 0)), holding(amount_cents=(int, 0)), {"lines": [{"cents": 4200}]}),
    "nested, required": (holding(cents=(int, 0)), holding(amount_cents=(int, ...)), {"lines": [{"cents": 4200}]}),
    "in a dataclass": (holding_dataclass("cents"), holding_dataclass("amount_cents"), {"line": {"cents": 4200}}),
    "to the name of a nested one": (
        model(cents=(int, 0), fee=(create_model("Fee", amount_cents=(int, 0)) | None, None)),
        model(amount_cents=(int, 0), fee=(create_model("Fee", amount_cents=(int, 0)) | None, None)),
        {"cents": 4200},
    ),
}


@pytest.mark.parametrize("when", ["parked", "queued"])
@pytest.mark.parametrize("case", RENAMES)
def test_a_renamed_field_stops_the_job_and_names_both(deploy, case, when):
    old, new, given = RENAMES[case]
    job = start(deploy(old), given, when)
    error = go_on(deploy(new), job).error
    assert error.code == "DEFINITION_CHANGED"
    assert 'amount_cents"' in error.message
    assert 'cents"' in error.message.lower().replace('amount_cents"', "")


def test_a_field_renamed_behind_the_same_alias_stops_a_saved_state_but_not_an_input(deploy):
    yard = deploy(model(cents=(int, Field(0, alias="sum"))))
    parked, queued = start(yard, {"sum": 4200}), start(yard, {"sum": 4200}, "queued")
    yard = deploy(model(amount_cents=(int, Field(0, alias="sum"))))
    assert go_on(yard, parked).error.code == "DEFINITION_CHANGED"
    assert list(go_on(yard, queued).output.values()) == [4200]


class Validated(BaseModel):
    amount_cents: int = 0
    currency: str = "USD"

    @model_validator(mode="before")
    @classmethod
    def _old_name(cls, given):
        return rename(dict(given)) if isinstance(given, dict) and "cents" in given else given


HARMLESS = {
    "added": (Cents, model(cents=(int, 0), currency=(str, "USD")), {"cents": 42}, {"cents": 42, "currency": "USD"}),
    "renamed by a validator": (Cents, Validated, {"cents": 42}, {"amount_cents": 42, "currency": "USD"}),
    "added beside an alias": (
        model(cents=(int, Field(0, validation_alias=AliasChoices("sum", "total")))),
        model(cents=(int, Field(0, validation_alias=AliasChoices("sum", "total"))), currency=(str, "USD")),
        {"sum": 42},
        {"cents": 42, "currency": "USD"},
    ),
    "added beside a dict": (
        model(by_id=(dict[int, dict], {})),
        model(by_id=(dict[int, dict], {}), currency=(str, "USD")),
        {"by_id": {"1": {"a": 2}}},
        {"by_id": {"1": {"a": 2}}, "currency": "USD"},
    ),
}


@pytest.mark.parametrize("when", ["parked", "queued"])
@pytest.mark.parametrize("case", HARMLESS)
def test_a_change_that_loses_nothing_needs_no_help(deploy, case, when):
    old, new, given, output = HARMLESS[case]
    job = start(deploy(old), given, when)
    result = go_on(deploy(new), job)
    assert (result.error, result.output, result.notes) == (None, output, [])


@pytest.mark.parametrize("when", ["parked", "queued"])
@pytest.mark.parametrize("config", [None, FORBID])
def test_a_removed_field_is_noted_at_any_depth(deploy, config, when):
    def order(**more):
        line = create_model("Line", __config__=config, cents=(int, 0), **more)
        return model(config, lines=(list[line], []), left_out=(int, 0), **more)

    job = start(deploy(order(memo=(str, ""))), {"memo": "a", "lines": [{"cents": 42, "memo": "b"}]}, when)
    result = go_on(deploy(order()), job)
    assert result.output == {"lines": [{"cents": 42}], "left_out": 0}
    assert result.notes == ['"order" no longer has the field "lines.memo", "memo", so the job went on without it.']


def test_a_field_that_a_rollback_dropped_comes_back_with_the_next_deploy(deploy):
    wide = model(cents=(int, 0), currency=(str, "USD"))
    job = start(deploy(wide), {"currency": "EUR"}, "queued")
    deploy(Cents).work()
    assert go_on(deploy(wide), job).output["currency"] == "EUR"


@pytest.mark.parametrize("when", ["parked", "queued"])
def test_a_stopped_job_goes_on_once_a_migration_is_deployed(deploy, when):
    job = start(deploy(), {"cents": 4200}, when)
    assert go_on(deploy(Amount), job).status == "failed"
    yard = deploy(Amount, version=2, migrate={1: rename})
    assert yard.manager.retry(job).version == 1
    assert go_on(yard, job).output == {"amount_cents": 4200}
    assert yard.manager.status(job).version == yard.start("order").version == 2
    assert phases_run(yard, job) == ["begin", "confirm", "end"]


@pytest.mark.parametrize("after_step", [None, 0, 1, 2])
def test_each_migration_is_applied_once_to_a_state_an_earlier_checkpoint_and_the_input(deploy, after_step):
    def report(state, ctx):
        if not retried:
            raise FatalError("Not yet.")
        return Finish([state.amount_cents, ctx.input.amount_cents])

    retried, steps = False, {1: rename, 2: lambda state: {"amount_cents": 10 * state["amount_cents"]}}
    job = start(deploy(phases=(begin, confirm, report)), {"cents": 42})
    assert go_on(deploy(Amount, (begin, confirm, report), version=2, migrate={1: rename}), job).status == "failed"
    retried, yard = True, deploy(Amount, (begin, confirm, report), version=3, migrate=steps)
    yard.manager.retry(job, after_step=after_step)
    assert go_on(yard, job).output == [420, 420]


def test_a_rename_in_the_input_alone_stops_the_phase_that_reads_it(deploy):
    def report(state, ctx):
        return Finish(ctx.input.amount_cents)

    empty, phases = model(), (begin, confirm, report)
    job = start(deploy(empty, phases, input=Cents), {"cents": 4200})
    assert go_on(deploy(empty, phases, input=Amount), job).error.code == "DEFINITION_CHANGED"
    yard = deploy(empty, phases, input=Amount, version=2, migrate={1: rename})
    yard.manager.retry(job)
    assert go_on(yard, job).output == 4200


@pytest.mark.parametrize(
    ("migrate", "cause"),
    [
        ({}, "migrate={1: function}"),
        ({1: lambda state: state["missing"]}, "KeyError"),
        ({1: lambda state: None}, "must return a dict"),
        ({1: lambda state: {"amount_cents": "many"}}, "does not fit"),
        ({1: lambda state: {"amount_cents": object()}}, "not JSON"),
        ({1: lambda state: state}, "rename or remove"),
        ({1: lambda state: {"amount_cent": state["cents"]}}, '"amount_cent"'),
    ],
)
def test_a_faulty_migration_stops_the_job_and_loses_nothing(deploy, migrate, cause):
    job = start(deploy(), {"cents": 4200})
    error = go_on(deploy(Amount, version=2, migrate=migrate), job).error
    assert (error.code, cause in error.message) == ("DEFINITION_CHANGED", True)
    yard = deploy(Amount, version=2, migrate={1: rename})
    yard.manager.retry(job)
    assert go_on(yard, job).output == {"amount_cents": 4200}


def test_a_job_of_a_later_version_is_stopped_by_a_rollback(deploy):
    job = start(deploy(version=2), {"cents": 4200})
    assert "needs version 2" in go_on(deploy(), job).error.message


@pytest.mark.parametrize(("order", "cause"), [((confirm, begin, end), "again"), ((begin, end, confirm), "skipped")])
def test_a_phase_moved_across_the_parked_one_stops_the_job_until_it_is_told_where_to_go_on(deploy, order, cause):
    job = start(deploy(), {})
    yard = deploy(phases=order)
    error = go_on(yard, job).error
    assert (error.code, cause in error.message) == ("DEFINITION_CHANGED", True)
    with pytest.raises(InvalidInput, match="no phase 'nowhere'"):
        yard.manager.retry(job, phase="nowhere")
    yard.manager.retry(job, phase="end")
    assert go_on(yard, job).status == "completed"
    assert phases_run(yard, job)[:2] == ["begin", "end"]


def test_an_added_phase_runs_if_it_is_still_ahead(deploy):
    yard = deploy()
    parked, queued = start(yard, {}), start(yard, {}, "queued")
    yard = deploy(phases=((begin, {"name": "first"}), begin, confirm, (begin, {"name": "audit"}), end))
    assert go_on(yard, parked).status == go_on(yard, queued).status == "completed"
    assert phases_run(yard, parked) == ["begin", "confirm", "audit", "end"]
    assert phases_run(yard, queued) == ["first", "begin", "confirm", "audit", "end"]


def test_a_removed_phase_is_noted(deploy):
    job = start(deploy(), {})
    assert go_on(deploy(phases=(begin, confirm)), job).notes == [
        '"order" no longer has the phase "end", so the job went on without it.'
    ]


def test_a_renamed_phase_goes_on_with_its_journal(deploy):
    job = start(deploy(), {})
    yard = deploy(phases=(begin, (confirm, {"name": "approve", "was": ["confirm"]}), end))
    assert yard.answer(job, "reply", text="yes").status == "completed"
    assert phases_run(yard, job) == ["begin", "approve", "end"]


@pytest.mark.parametrize("options", [{"version": 0}, {"migrate": {1: rename}}, {"version": 2, "migrate": {1: "no"}}])
def test_a_bad_version_or_migration_is_refused_where_it_is_defined(options):
    with pytest.raises(DefinitionError, match="version"):
        make(**options)


def test_the_check_lists_what_a_deploy_would_stop_and_changes_nothing(deploy):
    yard = deploy()
    go_on(yard, start(yard, {"cents": 1}))
    parked, queued = start(yard, {"cents": 1}), start(yard, {"cents": 1}, "queued")
    start(yard, {}, "queued")

    def stops(*args, **options):
        return {stop.job.id: stop.code for stop in jobs_that_would_stop(make(*args, **options), yard._store)}

    assert stops() == stops(Amount, version=2, migrate={1: rename}) == {}
    assert stops(Amount) == {parked: "DEFINITION_CHANGED", queued: "DEFINITION_CHANGED"}
    assert stops(phases=(begin, end)) == {parked: "UNKNOWN_PHASE"}
    assert go_on(yard, parked).output == {"cents": 1}
