"""The right that each route needs. A route that is not named here is for admins of the whole fleet."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime

import structlog
from fastapi import Request

from workyard.orchestrator.client.tokens import Tokens
from workyard.schemas.access import Action, Caller, Right
from workyard.schemas.errors import RedisUnavailable

ROUTES: dict[Right | None, str] = {
    None: "check_alive check_ready show_dashboard log_in log_out",
    "read": """get_me list_jobs find_job count_matching_jobs count_jobs get_job get_result list_checkpoints list_errors
        list_compensations get_job_graph get_artifact job_events stream_events get_conversation list_kinds get_tools
        get_thread stream_text""",
    "watch": "get_workers get_metrics get_limits list_schedules get_overview list_tool_uses list_group_uses",
    "start": "start_job start_jobs send_message",
    "steer": "cancel_job retry_job send_signal",
    "answer": "answer_question stop_other",
    "manage": "delete_job delete_thread start_bulk_action",
}
NEEDS = {name: right for right, names in ROUTES.items() for name in names.split()}
AUDITED = ("steer", "answer", "manage", "operate")
KEPT_BODY = 500

logger = structlog.get_logger("workyard")


async def authorize(request: Request) -> AsyncIterator[None]:
    """Around every route."""
    name = request.scope["route"].name
    if (right := NEEDS.get(name, "operate")) is None:
        yield
        return
    yard = request.state.yard
    yard.caller.check(right)
    if yard.caller.label and "id" in request.path_params:
        await asyncio.to_thread(yard.scoped.check_owns, request.path_params["id"])
    made = True
    try:
        yield
    except BaseException as error:
        made = isinstance(error, RedisUnavailable) and error.code == "NOT_REPLICATED"  # the primary has it
        raise
    finally:
        if made and right in AUDITED and request.method != "GET" and name != "send_signal":
            body = await request.body() if right in ("manage", "operate") else b""
            await asyncio.to_thread(audit, yard.tokens, yard.caller, name, request.scope["path"], body)


def audit(tokens: Tokens, caller: Caller, name: str, path: str, body: bytes) -> None:
    shown = body[:KEPT_BODY].decode(errors="replace")
    action = Action(at=datetime.now(UTC), by=caller.name, action=name, path=path[:KEPT_BODY], body=shown)
    logger.info("A change was made", **action.model_dump(exclude={"at"}))
    with suppress(RedisUnavailable):  # the change has been made, and the log has it
        tokens.record(action)
