"""A service with tenants, for the tests of limits, schedules and bulk actions."""

from workyard import App, FatalError

app = App(builtins=[])


@app.function(key="tenant", concurrency=2, text_field="title")
def invoice(tenant: str = "", title: str = "", error: str | None = None) -> str:
    if error:
        raise FatalError("As asked.", code=error)
    return title


@app.function(key="tenant", concurrency=1, overflow="reject")
def export(tenant: str) -> str:
    return tenant


@app.function
def report(day: str = "today") -> str:
    return day


app.schedule("nightly", report, cron="0 3 * * *", timezone="Asia/Seoul")
