from workyard import Finish, TransientError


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
