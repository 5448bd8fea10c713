"""A job's events as lines for a person."""

from typing import Any

from workyard.cli.output import compact, describe_wait
from workyard.schemas.jobs import Event, Waiting
from workyard.schemas.values import shorten

Line = tuple[str, str]
"""Text and its style."""

_THEN = {"retry": "will run again", "rollback": "rolling back", "fail": "giving up"}
_INTERRUPTED = {"crash": "lost its worker", "drain": "was handed back", "timeout": "ran out of time"}
_MARKS = {"completed": "✓", "in_progress": "▸", "failed": "✗", "skipped": "-"}


def describe(event: Event) -> Line | None:
    """None for an event that says nothing new to someone who is watching."""
    data = event.data
    match event.type:
        case "phase.completed":
            return f"✓ {data['phase']}  {_duration(data['duration_ms'])}", "green"
        case "phase.failed" if data["action"] != "fail":
            return f"✗ {data['phase']}: {data['error']['message']} ({_THEN[data['action']]})", "red"
        case "phase.interrupted":
            return f"↻ {data['phase']} {_INTERRUPTED.get(data['reason'], 'was interrupted')}", "yellow"
        case "tool.started":
            slot = f" on {data['slot']}" if "slot" in data else ""
            return f"→ {data['tool']}{slot} {_brief(data['args'])}", "cyan"
        case "tool.finished":
            outcome = data["result"] if "result" in data else data.get("error", {}).get("message", "outcome unknown")
            return f"← {data['tool']}{' (cached)' if data.get('cached') else ''} {_brief(outcome)}", "cyan"
        case "log" | "tool.log":
            fields = (f"{k}={_brief(v)}" for k, v in data.items() if k not in ("message", "phase", "tool", "call"))
            return " ".join([" ", data["message"], *fields]), "dim"
        case "model.called":
            return _model_call(data), "dim"
        case "agent.todos":
            return _checklist("Todo:", [(todo["status"], todo["content"]) for todo in data["todos"]]), "magenta"
        case "planner.plan":
            steps = [(step["status"], step["description"]) for step in data["steps"]]
            return _checklist(f"Plan: {_brief(data['strategy'])}", steps), "magenta"
        case "planner.progress":
            counts = f"facts: {data['facts']}, open questions: {data['open_questions']}"
            return (
                f"  iteration {data['iteration']}: {data['steps_done']} of {data['steps_total']} steps, {counts}",
                "dim",
            )
        case "children.progress":
            return f"  {data['done']} of {data['total']} children done", "dim"
        case "job.waiting" if data["reason"] in ("delay", "timer", "rate", "sleep"):
            return f"… waiting {_duration(data['until'] - event.at.timestamp() * 1000)} ({data['reason']})", "dim"
        case "job.waiting" if data["reason"] == "signal":
            how = f"workyard send {event.job_id[:8]} {data['signal']} [JSON]"
            return f"… {describe_wait(Waiting.model_validate(data))}: {how}", "yellow"
        case "signal.received":
            return f"← signal {data['name']}", "cyan"
        case "job.compensating":
            return f"↩ undoing its work after {data['error']['code']}, with {data['count']} to undo", "magenta"
        case "job.compensated" if "error" in data:
            return f"✗ compensation {data['tool']}: {data['error']['message']}", "red"
        case "job.compensated":
            return f"✓ compensation {data['tool']}", "magenta"
    return None


def describe_fully(event: Event) -> Line:
    text, style = describe(event) or (f"{event.type} {_brief(event.data, 400) if event.data else ''}", "")
    return f"{event.at.astimezone():%H:%M:%S} {text.strip()}", style


def _model_call(data: dict[str, Any]) -> str:
    cost = (
        f"  model: {data['input_tokens']:,} tokens in, {data['output_tokens']:,} out, {_duration(data['duration_ms'])}"
    )
    # Text without a call is the answer or a reply in JSON, and each of those is shown in its own way.
    return f"{cost}: {_brief(data['text'])}" if data["text"] and data["tool_calls"] else cost


def _checklist(title: str, items: list[tuple[str, str]]) -> str:
    return "\n".join([title, *(f"  [{_MARKS.get(status, ' ')}] {_brief(text)}" for status, text in items)])


def _brief(value: Any, length: int = 160) -> str:
    return shorten(" ".join(compact(value).split()), length)


def _duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
