"""The clock, sleeps, signals and questions of a step. Each is recorded, so a step that runs again sees the same."""

import json
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from workyard.orchestrator.client.options import check_signal_name
from workyard.orchestrator.execution.step import Step
from workyard.schemas import codec
from workyard.schemas.errors import FatalError, InvalidInput, WaitTimeout, describe_faults
from workyard.schemas.patches import adapter_for
from workyard.schemas.steps import Asking, Wait
from workyard.schemas.values import MAX_EVENT_TEXT, check_seconds, milliseconds, shorten
from workyard.store.scripts import steps


def now(step: Step) -> datetime:
    field, entry = step.journal.next("now")
    if "at" not in entry:
        step.journal.write(field, entry := entry | {"at": step.now()})
    step.journal.settled(entry)
    return datetime.fromtimestamp(entry["at"] / 1000, UTC)


def sleep(step: Step, until: float | datetime) -> None:
    if isinstance(until, datetime):
        if until.tzinfo is None:
            raise InvalidInput("ctx.sleep needs a datetime with a time zone, since workers' zones may differ.")
    else:
        check_seconds(max(until, 0) if isinstance(until, int | float) else str(until), "ctx.sleep's argument")
    field, entry = step.journal.next("sleep", until, lenient=True)
    if "over" not in entry:
        moment = step.now()
        entry.setdefault(
            "wake_at", milliseconds(until.timestamp()) if isinstance(until, datetime) else moment + milliseconds(until)
        )
        step.journal.write(field, entry := entry | ({"over": True} if moment >= entry["wake_at"] else {}))
    if "over" not in entry:
        step.park(Wait("sleep", until=entry["wake_at"]))
    step.journal.settled(entry)


def receive(step: Step, name: str, timeout: float | None, model: Any) -> Any:
    check_signal_name(name)
    check_seconds(timeout, "ctx.receive's timeout")
    field, entry = step.journal.next(f"receive {name}")
    if "data" not in entry and "expired" not in entry:
        wake_at, limit = entry.pop("wake_at", None), None if timeout is None else milliseconds(timeout)
        reply = steps.receive(
            step, signal=name, field=field, entry=step.journal.stored_form(entry), timeout=limit, wake_at=wake_at
        )
        entry = json.loads(reply["raw"][0])
    if "expired" in entry:
        step.journal.raising(error := WaitTimeout(f'The signal "{name}" did not come in time.'), field, None)
        raise error
    if "data" not in entry:
        step.park(Wait("signal", until=entry.get("wake_at"), signal=name))
    step.journal.settled(entry)
    value, extras = entry["data"]
    try:
        if not extras:
            return codec.decode(value, None, adapter_for(model or Any))
        return adapter_for(model or Any).validate_python(codec.decode(value, extras, adapter_for(Any)))
    except ValidationError as fault:
        message = f'The data of signal "{name}" does not fit its model: {describe_faults(fault.errors())}.'
        # If this fails the job, a retry waits for the next signal, and does not stumble on this one again.
        step.journal.raising(invalid := FatalError(message, code="INVALID_SIGNAL"), field, None)
        raise invalid from None


def ask(step: Step, prompt: str, timeout: float | None, key: str | None) -> str:
    check_seconds(timeout, "A question's timeout")
    prompt = shorten(str(prompt), MAX_EVENT_TEXT)
    field, entry = step.journal.next("ask", prompt, key=key)
    if "text" not in entry:
        answer = step.journal.answer(field)
        step.journal.write(field, entry := entry | ({"text": answer["text"]} if answer else {}))
    if "text" not in entry:
        step.park(Wait("question", Asking("input", prompt, field, timeout=timeout)))
    step.journal.settled(entry)
    return str(entry["text"])
