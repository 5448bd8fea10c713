import pytest

from workyard import FatalError, Finish, ToolError, TransientError


def test_a_call_made_while_handling_an_error_runs_once_and_is_no_answer_to_a_later_one(workyard, app, define):
    ran = []

    @app.tool
    def send(what: str) -> str:
        ran.append(what)
        if what == "order" and ran.count(what) < 3:
            raise TransientError("Busy.")
        return f"sent {what}"

    def work(state, ctx):
        try:
            ctx.call_tool("send", {"what": "order"})
        except TransientError:
            ctx.call_tool("send", {"what": "warning"})
            raise
        return Finish(ctx.call_tool("send", {"what": "receipt"}))

    assert workyard(define(work)).run("job").output == "sent receipt"
    assert ran == ["order", "warning", "order", "order", "receipt"]


@pytest.fixture
def sent(app):
    """What `send` and `mail` were given. `order` is busy at first, and then fails for good."""
    sent, errors = [], [TransientError("Busy."), TransientError("Busy."), ValueError("Sold out.")]

    @app.tool
    def order() -> None:
        raise errors.pop(0)

    def send(what: str) -> str:
        sent.append(what)
        return what

    app.tool(send)
    app.tool(name="mail", confirm=True)(send)
    return sent


@pytest.mark.parametrize("tool", ["send", "mail"])
def test_the_handlers_of_two_classes_of_error_each_make_their_own_call(workyard, define, sent, tool):
    def work(state, ctx):
        try:
            ctx.call_tool("order")
        except TransientError:
            ctx.call_tool("send", {"what": f"warning {ctx.attempt}"})
            raise
        except ToolError:
            return Finish([ctx.call_tool(tool, {"what": "apology"}), ctx.ask("Anything else?")])

    yard = workyard(define(work), first_backoff=60, max_backoff=60)
    job = yard.start("job").id
    yard.advance(61)
    yard.advance(61)
    if tool == "mail":
        yard.answer(job, "approve")
    yard.answer(job, "reply", text="No")
    assert yard.finish(job).output == ["apology", "No"]
    assert sent == ["warning 1", "apology"]


def test_one_handler_of_two_classes_of_error_makes_the_same_call_once(workyard, define, sent):
    def work(state, ctx):
        try:
            ctx.call_tool("order")
        except (TransientError, FatalError):
            ctx.call_tool("send", {"what": "refund"})
            raise

    assert workyard(define(work)).run("job").error.code == "TOOL_FAILED"
    assert sent == ["refund"]


def test_a_refused_start_in_a_handler_does_not_repeat_the_call_that_was_handled(workyard, app, define):
    ran = []

    @app.tool
    def pay() -> None:
        ran.append("pay")
        raise ValueError("Half done.")

    def work(state, ctx):
        try:
            ctx.call_tool("pay")
        except ToolError:
            ctx.start("leaf")
            ctx.start("leaf")

    app.function(name="leaf")(lambda: None)
    yard = workyard(define(work), max_children=1)
    job = yard.run("job")
    yard.manager.retry(job.id)
    assert job.error.code == yard.finish(job.id).error.code == "LIMIT_EXCEEDED"
    assert ran == ["pay"]
