import pytest

from tests.harness.api import Api
from tests.harness.model_server import Fault, Pieces
from workyard import App, Context, Price
from workyard.schemas.errors import DefinitionError, InvalidInput

MODEL = "openai:scripted"
A_DOLLAR_A_THOUSAND = Price(input=1000, output=1000)


@pytest.fixture
def yard_with(workyard, model_server):
    def make(name=MODEL, **options):
        app = App(builtins=[])
        app.model(name, **options)

        @app.function
        def chat(ctx: Context, times: int = 1) -> list[str]:
            return [ctx.model.complete(f"Call {number}. {'word ' * 50}", stream=True) for number in range(times)]

        @app.function
        def family(ctx: Context) -> list[str]:
            return [result.status for result in ctx.map(chat, [{}] * 6, concurrency=1)]

        return workyard(app, **model_server.settings | {"model": name})

    model_server.default = "Hello"
    return make


def status(yard, result):
    return yard.manager.status(result.id)


def test_a_job_costs_its_tokens_at_the_given_price_or_the_listed_one(yard_with):
    for yard, prices in (
        (yard_with(price={"input": 2, "output": 10}), (2, 10)),
        (yard_with("openai:gpt-4o"), (2.5, 10)),
    ):
        usage = status(yard, yard.run("chat", {"times": 2})).usage
        assert usage.cost == pytest.approx((usage.input_tokens * prices[0] + usage.output_tokens * prices[1]) / 1e6)


def test_a_model_with_no_price_has_no_cost_and_refuses_max_cost(yard_with):
    yard = yard_with()
    assert status(yard, yard.run("chat")).usage.cost is None
    with pytest.raises(InvalidInput, match="has no known price"):
        yard.manager.start("chat", max_cost=1)
    with pytest.raises(InvalidInput, match="openai:other"):
        yard_with(price=A_DOLLAR_A_THOUSAND, fallback="openai:other").manager.start("chat", max_cost=1)


@pytest.mark.parametrize("amount", [0, -1, float("nan"), "1", True, 1e9])
def test_max_cost_is_an_amount_of_dollars(yard_with, amount):
    with pytest.raises(InvalidInput, match="max_cost must be"):
        yard_with(price=A_DOLLAR_A_THOUSAND).manager.start("chat", max_cost=amount)


def test_max_cost_covers_a_jobs_children_together(yard_with):
    yard = yard_with(price=A_DOLLAR_A_THOUSAND)
    result = yard.run("family", max_cost=0.4)
    children = yard.manager.list(parent_id=result.id).items
    spent = sum(child.usage.cost for child in children if child.usage)
    assert {child.error and child.error.code for child in children} == {None, "COST_BUDGET_EXCEEDED"}
    assert 0.2 < spent <= 0.4
    assert spent == pytest.approx(status(yard, result).budget.spent)


def test_a_job_that_ran_out_of_money_goes_on_with_more_over_http(yard_with, model_server):
    yard = yard_with(price=A_DOLLAR_A_THOUSAND)
    with Api(yard.manager) as api:
        job_id = api.start_job("chat", {"times": 5}, max_cost=0.3)
        assert yard.finish(job_id).error.code == "COST_BUDGET_EXCEEDED"
        assert model_server.requests[0].body["max_completion_tokens"] < 300
        assert api.post(f"/v1/jobs/{job_id}/retry", json={"max_cost": 2}).json()["budget"]["limit"] == 2
    assert yard.finish(job_id).output == ["Hello"] * 5
    assert yard.manager.status(job_id).budget.spent == pytest.approx(yard.manager.status(job_id).usage.cost)


@pytest.mark.parametrize("limit", [{"rate": "2/m"}, {"token_rate": "220/m"}])
def test_calls_past_a_rate_park_until_there_is_room_and_keep_their_order(yard_with, model_server, limit):
    yard = yard_with(**limit)
    jobs = [yard.start("chat") for _ in range(5)]
    assert [job.status for job in jobs] == ["completed"] * 2 + ["waiting"] * 3
    assert jobs[2].waiting.reason == "rate"
    yard.advance(62)
    assert [yard.manager.status(job.id).status for job in jobs] == ["completed"] * 4 + ["waiting"]


def test_a_429_pauses_every_caller_and_uses_up_no_retry(yard_with, model_server):
    yard = yard_with()
    model_server.script(*[Fault(429, headers={"retry-after": "30"})] * 6)
    first, second = yard.start("chat"), yard.start("chat")
    assert (first.waiting.reason, second.waiting.reason, len(model_server.requests)) == ("rate", "rate", 1)
    assert [yard.finish(job.id).output for job in (first, second)] == [["Hello"]] * 2
    assert not yard.manager.errors(first.id) + yard.manager.errors(second.id)


def test_429s_that_never_end_fail_the_job(yard_with, model_server, monkeypatch):
    monkeypatch.setattr("workyard.orchestrator.llm.meter.MAX_REFUSALS", 3)
    model_server.default = Fault(429, headers={"retry-after": "30"})
    assert yard_with().run("chat").error.code == "RATE_LIMIT_EXCEEDED"


@pytest.mark.parametrize("fault", [Fault(429, headers={"retry-after": "30"}), Fault(503), Pieces(["Goodbye", None])])
def test_the_fallback_answers_while_a_model_is_paused_or_down(yard_with, model_server, fault):
    yard = yard_with(fallback="openai:spare")
    model_server.script(fault)
    job = yard.start("chat")
    assert [request.body["model"] for request in model_server.requests] == ["scripted", "spare"]
    assert (job.status, next(yard.manager.stream(job.id)).text) == ("completed", "Hello")


def test_a_request_that_is_refused_does_not_go_to_the_fallback(yard_with, model_server):
    model_server.script(Fault(400))
    assert yard_with(fallback="openai:spare").run("chat").error.code == "MODEL_REQUEST_REFUSED"


@pytest.mark.parametrize("options", [{"rate": "fast"}, {"price": {"input": 1}}, {"fallback": MODEL}, {"fallback": "x"}])
def test_a_bad_definition_is_refused(options):
    with pytest.raises(DefinitionError):
        App().model(MODEL, **options)
