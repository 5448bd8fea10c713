"""The tasks of celery_tasks.py, served by Workyard."""

from tests.apps.celery_tasks import app as theirs
from tests.harness.ledger import Ledger
from workyard import App, Context

app = App(builtins=(), celery=theirs)


@app.function
def ask_theirs(ctx: Context, canvas: dict) -> list:
    try:
        return ["value", ctx.call_task(canvas, remote=True)]
    except ValueError as error:
        return ["caught", str(error)]


@app.tool()
def charge() -> None:
    Ledger().write("charged")
