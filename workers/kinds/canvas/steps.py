"""The steps of a canvas job. Each does one thing: run a task, wait for its time, fork, or start links."""

import logging
import socket
import traceback
import uuid
from contextlib import suppress
from copy import deepcopy
from datetime import datetime, timedelta
from typing import Any, NoReturn

from celery import signals
from celery.app.task import Context as Request
from celery.exceptions import ChordError, Reject, TaskRevokedError, TimeLimitExceeded
from celery.utils.time import maybe_make_aware, rate
from kombu.exceptions import EncodeError
from pydantic import BaseModel

from workyard.orchestrator.definitions.workflow import Finish, Goto
from workyard.orchestrator.execution.context import Context
from workyard.orchestrator.execution.current import naming_calls
from workyard.orchestrator.execution.task_calls import ChildFailed, ReportedError
from workyard.schemas.errors import FatalError
from workyard.toolbox.exits import describe
from workyard.workers.celery_app.user_tasks import Attempt, run_task, takes_the_error
from workyard.workers.kinds.canvas import failures, retries, wire
from workyard.workers.kinds.canvas import plan as plans
from workyard.workers.kinds.canvas.plan import Node, Options, Plan
from workyard.workers.kinds.canvas.routes import Routes
from workyard.workers.kinds.canvas.wire import KIND

_HOST = socket.gethostname()

logger = logging.getLogger("workyard")


class CanvasState(BaseModel):
    todo: list[dict[str, Any]] = []
    """The rest of the plan. Its first call has been given the latest result."""
    links: list[Any] = []
    """Plans to start, now that the task that they follow is committed."""
    output: Any = None
    lineage: dict[str, Any] = {}
    """`root_id`, `parent_id`, `group` and `group_index`, for requests."""
    remote: dict[str, Any] | None = None


class CanvasStep:
    def __init__(self, routes: Routes, state: CanvasState, ctx: Context) -> None:
        self._routes = routes
        self._app = routes.app
        self._state = state
        self._ctx = ctx

    def run(self) -> Goto | Finish:
        state = self._state
        if state.links:
            for link in state.links:
                self._ctx.start(KIND, self._child(link))
            state.links = []
            return self._go_on()
        node = state.todo[0]
        if "fork" in node:
            return self._fork(node)
        if "queue" not in node:
            phase, after = self._route(node, self._ctx.step), self._delay(node)
            if after or phase != self._ctx.phase:
                return Goto(phase, after=after, label=plans.describe([node]))
        return self._call(node)

    def time_out(self) -> NoReturn:
        """The task's process has been killed."""
        if self._state.links or "task" not in (call := self._state.todo[0]):
            raise FatalError("The step ran past its time limit.", code="PHASE_TIMEOUT")
        if "queue" not in call:  # it was routed by the run that is lost
            self._route(call, self._ctx.step)
        task, request = self._routes.task(call), Request(self._request(call))
        error = TimeLimitExceeded(request.time_limit)
        task.backend.mark_as_failure(request.id, error, store_result=not task.ignore_result)
        task.on_failure(error, request.id, request.args, request.kwargs, None)
        given = {"args": request.args, "kwargs": request.kwargs, "traceback": None, "einfo": None}
        signals.task_failure.send(sender=task, task_id=request.id, exception=error, **given)
        self._fail([call], error, request.id, plans.task_name(call), request, reported=False)

    def _go_on(self) -> Goto | Finish:
        state = self._state
        if not (state.links or state.todo):
            return Finish(state.output)
        if state.links:
            return Goto(self._ctx.phase, label="links")
        node, phase = state.todo[0], self._ctx.phase
        with suppress(Exception):  # a router that raises must fail the next step, and not undo this one
            if "task" in node and "queue" not in node and not self._is_timed(node):
                phase = self._route(node, self._ctx.step + 1)
        waits = any(node.get("options", {}).get(name) for name in ("countdown", "eta")) and "queue" not in node
        return Goto(phase, label=f"{'timer for ' if waits else ''}{plans.describe([node])}")

    def _is_timed(self, call: Node) -> bool:
        """Such a call is routed by a step that has made no other call, as it reads the clock through the journal."""
        timing = call.get("options", {}).keys() & {"countdown", "eta", "expires"}
        return bool(timing) or self._routes.task(call).expires is not None

    def _route(self, call: Node, step: int) -> str:
        call["queue"] = self._routes.queue_of(call)
        own_id = uuid.uuid5(uuid.UUID(self._ctx.job_id), str(step))
        call["id"] = call.get("options", {}).get("task_id") or call.get("id") or str(own_id)
        return self._routes.phases[call["queue"]]

    def _delay(self, call: Node, *, resent: bool = False) -> float | None:
        """Also makes `eta` and `expires` absolute, as Celery does when it sends a task."""
        if not self._is_timed(call):
            return None
        options, own_expiry = call.get("options", {}), self._routes.task(call).expires
        timing, now = Options.model_validate({"expires": own_expiry} | options), self._ctx.now()
        sent_at = self._ctx.job().created_at if self._ctx.step == 1 and not resent else now

        def moment(given: float | datetime | None) -> datetime | None:
            if isinstance(given, float):
                return sent_at + timedelta(seconds=given)
            return given and maybe_make_aware(given, self._app.timezone, naive_as_utc=True)

        eta = moment(timing.countdown or timing.eta)
        call |= {name: at.isoformat() for name, at in (("eta", eta), ("expires", moment(timing.expires))) if at}
        return max(0, (eta - now).total_seconds()) if eta else None

    def _request(self, call: Node) -> dict[str, Any]:
        task, options = self._routes.task(call), wire.decode(call["options"]) if "options" in call else {}
        args, kwargs = wire.decode([call.get("args", []), call.get("kwargs", {})])
        limits = [options.get(name) or getattr(task, name) for name in ("time_limit", "soft_time_limit")]
        stamped = options.get("stamped_headers")
        return {
            **(options.get("headers") or {}),
            "root_id": call["id"],
            **self._state.lineage,
            "id": call["id"],
            "correlation_id": call["id"],
            "task": task.name,
            "args": args,
            "kwargs": kwargs,
            "retries": options.get("retries", 0),
            "eta": call.get("eta"),
            "expires": call.get("expires"),
            "shadow": options.get("shadow"),
            "headers": options.get("headers"),
            "stamped_headers": stamped,
            "stamps": {name: options.get(name) for name in stamped or ()},
            "timelimit": limits,
            "ignore_result": options.get("ignore_result", task.ignore_result),
            "hostname": _HOST,
            "delivery_info": {"exchange": "", "routing_key": call["queue"], "priority": None, "redelivered": False},
            "chain": [_named(node) for node in self._state.todo[:0:-1]] or None,
            "callbacks": [_named(link[0]) for link in call.get("link", ())] or None,
        }

    def _call(self, call: Node) -> Goto | Finish:
        ctx, task = self._ctx, self._routes.task(call)
        retries.restore(ctx, call)
        request = self._request(call)
        name = request["shadow"] or plans.task_name(call)
        with naming_calls(lambda: f"try {request['retries']}"):
            if per_second := rate(task.rate_limit):
                ctx.throttle(task.name, per_second)
            expired = "expires" in call and ctx.now() >= datetime.fromisoformat(call["expires"])
        if expired:
            task.backend.mark_as_revoked(call["id"], "expired", store_result=not task.ignore_result)
            signals.task_revoked.send(task, request=Request(request), terminated=False, signum=None, expired=True)
            self._fail([], TaskRevokedError("expired"), call["id"], name)
        if limit := request["timelimit"][0]:
            ctx.limit_time(limit)
        ahead = {part: len(request[part] or ()) for part in ("chain", "callbacks")}
        attempt, calls = Attempt(task, call["id"], self._show_state), ctx.framework.calls_made
        run_task(attempt, request["args"], request["kwargs"], request)
        if "retry" in attempt.sent:
            return self._retry(call, attempt, made_calls=ctx.framework.calls_made > calls)
        if "replace" in attempt.sent:
            return self._replace(call, attempt.sent["replace"])
        if isinstance(attempt.value, Reject) and attempt.state == "REJECTED" and attempt.value.requeue:
            return self._go_on()
        if attempt.state in ("FAILURE", "REJECTED"):
            self._fail([call] if attempt.state == "FAILURE" else [], attempt.value, call["id"], name, attempt.request)
        if attempt.state != "SUCCESS":
            return self._stop(f"{name} raised {type(attempt.value).__name__}, so nothing after it ran.")
        left = {part: len(getattr(attempt.request, part) or ()) for part in ahead}
        if any(left[part] not in (0, ahead[part]) for part in ahead):
            message = f"{name} changed request.chain or request.callbacks. They can only be emptied. Use self.replace."
            raise FatalError(message, code="UNSUPPORTED_CANVAS")
        if not left["callbacks"]:
            call.pop("link", None)
        if left["chain"] < ahead["chain"]:
            ctx.note(f"{name} emptied request.chain, so nothing after it ran.")
            del self._state.todo[1:]
        return self._succeed(call, self._encoded(call, attempt))

    def _encoded(self, call: Node, attempt: Attempt) -> Any:
        try:
            return wire.encode(attempt.task.backend.prepare_value(attempt.value))
        except (TypeError, ValueError, RecursionError) as error:
            unread = not (self._state.todo[1:] or call.get("link") or "group" in self._state.lineage)
            if unread and (attempt.request.ignore_result or not self._app.conf.result_backend):
                self._ctx.note(f"The result of {attempt.task.name} is not JSON, and was not kept: {error}.")
                return None  # Celery would never have written it
            self._fail([call], EncodeError(error), call["id"], attempt.task.name, attempt.request, reported=False)

    def _succeed(self, node: Node, result: Any) -> Goto | Finish:
        state = self._state
        del state.todo[0]
        state.links = node.get("link", [])
        for plan in (state.todo, *state.links):
            plans.give(plan, [result])
        state.output = None if state.todo else result
        if "id" in node:
            state.lineage = {"root_id": node["id"]} | state.lineage | {"parent_id": node["id"]}
        return self._go_on()

    def _stop(self, why: str) -> Finish:
        self._ctx.note(why)
        return Finish(None, partial=True)

    def _retry(self, call: Node, attempt: Attempt, *, made_calls: bool) -> Goto | Finish:
        self._state.todo[0] = again = retries.sent_again(call, attempt.sent["retry"])
        if made_calls and retries.can_replay(self._ctx, call, again, self._routes.queue_of(again), attempt):
            retries.retry_in_step(self._ctx, again, attempt, lambda: self._delay(again, resent=True))
        return self._go_on()

    def _replace(self, call: Node, signature: Any) -> Goto | Finish:
        plan = plans.make_plan(wire.canvas_input(signature)["canvas"])
        plans.add_errbacks(plan, call.get("link_error", []))
        last = plan[-1]
        last |= {"id": call["id"], "link": [*last.get("link", ()), *call.get("link", ())]}
        self._state.todo[:1] = plan
        return self._go_on()

    def _fork(self, fork: Node) -> Goto | Finish:
        ctx = self._ctx
        group = str(uuid.uuid5(uuid.UUID(ctx.job_id), str(ctx.step)))
        inputs = [self._child(member, group=group, group_index=n) for n, member in enumerate(fork["fork"])]
        results = ctx.map(KIND, inputs)
        try:
            if any(result.status in ("failed", "canceled") for result in results):
                results = ctx.join(result.id for result in results)
        except ChildFailed as failure:
            first = next(result for result in failure.results if result.status in ("failed", "canceled"))
            error, culprit = failures.exception_of(first, ctx.child_artifact)
            if body := self._state.todo[1:]:
                cause, error = error, ChordError(f"Dependency {culprit} raised {error!r}")
                error.__cause__ = cause
            self._fail(plans.body_calls(body), error, culprit, plans.describe([fork]), cause=failure)
        if ignored := [result for result in results if result.status != "completed"]:
            return self._stop(" ".join(ignored[0].notes))
        return self._succeed(fork, [result.output for result in results])

    def _child(self, plan: Plan, **lineage: Any) -> dict[str, Any]:
        inherited = {name: value for name, value in self._state.lineage.items() if name in ("root_id", "parent_id")}
        return {"canvas": {"subtask_type": "plan", "kwargs": {"plan": plan}}, "lineage": inherited | lineage}

    def _fail(
        self,
        calls: list[Node],
        error: BaseException,
        task_id: str,
        name: str,
        request: Any = None,
        *,
        cause: BaseException | None = None,
        reported: bool = True,
    ) -> NoReturn:
        """Call the errbacks of `calls`, and fail the job."""
        for number, call in enumerate(calls):
            given = {"id": call.get("id") or call.get("options", {}).get("task_id") or task_id, "task": call["task"]}
            given["args"], given["kwargs"] = wire.decode([call.get("args", []), call.get("kwargs", {})])
            for position, errback in enumerate(call.get("link_error", ())):
                self._call_errback(errback, request or Request(given), error, f"{number}.{position}")
        failures.keep(self._ctx, error, task_id)
        kind = ReportedError if reported else FatalError
        raise kind(f"{name} raised {describe(error)}", code=failures.TASK_FAILED) from cause or error

    def _call_errback(self, errback: Plan, request: Any, error: BaseException, place: str) -> None:
        if len(errback) == 1 and "task" in (call := errback[0]):
            args, kwargs = wire.decode([call.get("args", []), call.get("kwargs", {})])
            signature = self._routes.task(call).signature(args, kwargs, immutable=call.get("immutable", False))
            if takes_the_error(self._app, signature):
                try:
                    signature(request, error, "".join(traceback.format_exception(error)))
                except Exception:
                    logger.exception("The errback %s raised an exception", call["task"])
                return
        plans.give(errback := deepcopy(errback), [request.id])
        # Each failure of the step has errbacks of its own.
        self._ctx.start(KIND, self._child(errback), key=f"errback {place} {len(self._ctx.errors())}")

    def _show_state(self, state: Any, meta: Any) -> None:
        numbers = meta if isinstance(meta, dict) else {}
        done, total = numbers.get("current", numbers.get("done")), numbers.get("total")
        if all(isinstance(number, int | float) and 0 <= number < float("inf") for number in (done, total)):
            self._ctx.progress(done, total, state)  # type: ignore[arg-type]
        else:
            self._ctx.emit("task.state", {"state": state, "meta": meta})


def _named(node: Node) -> dict[str, Any]:
    """What a request shows of a node that is still to come."""
    return {"task": node.get("task", "celery.group"), "args": (), "kwargs": {}, "options": {}, "subtask_type": None}
