"""The manager as one token sees it: it acts under the token's name, and with a label only on such jobs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Unpack

from workyard.managers import GeneralManager
from workyard.orchestrator.client.filters import Filters
from workyard.orchestrator.client.job_reader import labels_of, no_such_job
from workyard.orchestrator.client.operations import Action, Rate
from workyard.orchestrator.client.start_request import StartRequest, digest
from workyard.orchestrator.client.starting import Starter
from workyard.schemas.access import SCOPE_HEADER, Caller, own_thread
from workyard.schemas.catalog import Inventory, Use
from workyard.schemas.errors import Forbidden, NotFound
from workyard.schemas.jobs import STATUSES, Event, Job, Page, Status
from workyard.schemas.threads import Thread
from workyard.store.scripts import reads

AT_ONCE = 100


def with_label(caller: Caller, labels: Mapping[str, str] | None) -> dict[str, str]:
    if any((labels or {}).get(name, value) != value for name, value in caller.labels.items()):
        raise Forbidden(f'The token "{caller.name}" is only for jobs with the label {caller.label}.')
    return {**(labels or {}), **caller.labels}


def own_key(caller: Caller, key: str | None) -> str | None:
    """Two labels may use the same idempotency or debounce key, and never meet."""
    return digest([caller.label, key]) if caller.label and key else key


class _ScopedStarter(Starter):
    def __init__(self, starter: Starter, caller: Caller) -> None:
        vars(self).update(vars(starter))
        self._caller = caller

    def start(
        self, requests: Sequence[StartRequest], *, numbered: bool = False, internal: bool = False
    ) -> list[tuple[Job, bool]]:
        # The input of a bulk action or an end hook could name anyone's jobs.
        if requests and not internal and self._catalog.entry(requests[0].kind, fresh=False)[0].internal:
            raise Forbidden(f'The kind "{requests[0].kind}" is not for a token to start.')
        return super().start(list(map(self._stamped, requests)), numbered=numbered)

    def _stamped(self, request: StartRequest) -> StartRequest:
        return replace(
            request,
            headers=request.headers | ({SCOPE_HEADER: self._caller.label} if self._caller.label else {}),
            labels=with_label(self._caller, request.labels),
            idempotency_key=own_key(self._caller, request.idempotency_key),
            debounce=own_key(self._caller, request.debounce),
        )


class ScopedManager(GeneralManager):
    """Methods that are not here trust their job's id, which `rights.py` has checked with `check_owns`."""

    def __init__(self, manager: GeneralManager, caller: Caller) -> None:
        vars(self).update(vars(manager))
        self._starter = _ScopedStarter(self._starter, caller)
        self._caller = caller
        self._scope = caller.label

    def owned(self, job_ids: Sequence[str]) -> set[str]:
        ids = list(dict.fromkeys(job_ids))
        if not self._scope:
            return set(ids)
        parts = (reads.read_jobs(self._store, jobs=ids[n : n + AT_ONCE])["jobs"] for n in range(0, len(ids), AT_ONCE))
        return {job["id"] for part in parts for job in part if job and self._has_label(labels_of(job))}

    def check_owns(self, job_id: str) -> None:
        """Another's job cannot be told from one that does not exist."""
        if self._scope and not self._has_label(labels_of(self._reader.record(job_id))):
            raise no_such_job(job_id)

    def shown(self, job: Job) -> Job:
        """Without the holders that are other labels' jobs."""
        question, waiting = job.question, job.waiting
        holders = [*(question.holders if question else ()), *(waiting.holders if waiting else ())]
        if not self._scope or not holders:
            return job
        own, changes = self.owned([holder.job_id for holder in holders]), dict[str, Any]()
        if question:
            choices = [choice for choice in question.choices if choice != "stop_other" or self._owns_victim(job.id)]
            changes["question"] = question.model_copy(
                update={"holders": _own(question.holders, own), "choices": choices}
            )
        if waiting:
            stoppable = waiting.stoppable if waiting.stoppable in own else None
            changes["waiting"] = waiting.model_copy(
                update={"holders": _own(waiting.holders, own), "stoppable": stoppable}
            )
        return job.model_copy(update=changes)

    def shown_event(self, event: Event) -> Event:
        if not self._scope or event.type != "question.opened" or not (holders := event.data.get("holders")):
            return event
        own = self.owned([holder["job_id"] for holder in holders])
        return event.model_copy(update={"data": event.data | {"holders": [h for h in holders if h["job_id"] in own]}})

    def submit(self, request: StartRequest) -> tuple[Job, bool]:
        job, created = super().submit(request)
        return self.shown(job), created

    def start_many(self, *args: Any, **options: Any) -> list[Job]:
        return list(map(self.shown, super().start_many(*args, **options)))

    def find(self, idempotency_key: str) -> Job:
        try:
            return self.status(super().find(own_key(self._caller, idempotency_key) or "").id)
        except NotFound:
            raise NotFound("No job has this idempotency key. It may have expired.", code="JOB_NOT_FOUND") from None

    def resolve(self, prefix: str) -> str:
        if not self._scope:
            return super().resolve(prefix)
        found = [job.id for job in self.list(search=prefix, limit=20).items if job.id.startswith(prefix.lower())]
        if len(found) != 1:
            raise no_such_job(prefix)
        return found[0]

    def status(self, job_id: str) -> Job:
        if not self._has_label((job := super().status(job_id)).labels):
            raise no_such_job(job_id)
        return self.shown(job)

    def list(self, **filters: Any) -> Page[Job]:
        filters["labels"] = with_label(self._caller, filters.get("labels")) or None
        page = super().list(**filters)
        return Page[Job](items=[self.shown(job) for job in page.items], next_cursor=page.next_cursor)

    def count(self, **filters: Unpack[Filters]) -> int:
        return super().count(**self._narrowed(filters))

    def counts(self, kind: str | None = None, *, parent_id: str | None = None) -> dict[Status, int]:
        if not self._scope:
            return super().counts(kind, parent_id=parent_id)
        return {status: self.count(status=status, kind=kind, parent_id=parent_id) for status in STATUSES}

    def send(self, job_id: str, name: str, data: Any = None, idempotency_key: str | None = None) -> Job:
        return self.shown(super().send(job_id, name, data, idempotency_key))

    def cancel(self, job_id: str, *, compensate: bool = True, by: str | None = None) -> Job:
        self.check_owns(job_id)
        return self.shown(super().cancel(job_id, compensate=compensate, by=self._caller.name))

    def answer(self, job_id: str, question_id: str, choice: str, **options: Any) -> Job:
        if choice == "stop_other" and not self._owns_victim(job_id):
            raise Forbidden(f"The holder is not a job with the label {self._scope}, so this token may not stop it.")
        question = super().status(job_id).question
        if question and question.needs_approver(choice) and not self._caller.name:
            raise Forbidden(f"Only these named tokens may approve {question.tool}: {', '.join(question.approvers)}.")
        options["by"] = self._by(options.get("by"))
        return self.shown(super().answer(job_id, question_id, choice, **options))

    def stop_other(self, job_id: str, holder_id: str, *, by: str | None = None) -> Job:
        self.check_owns(holder_id)
        return self.shown(super().stop_other(job_id, holder_id, by=self._by(by)))

    def thread(self, name: str, *, last: int = 100) -> Thread:
        return super().thread(own_thread(self._scope, name), last=last)

    def delete_thread(self, name: str) -> None:
        super().delete_thread(own_thread(self._scope, name))

    def tools(self) -> Inventory:
        inventory = super().tools()
        if not self._scope:
            return inventory
        uses: Sequence[Use] = [*inventory.tools, *inventory.groups]
        own = self.owned([one.job_id for use in uses for ones in (use.holders, use.waiters) for one in ones])

        def narrowed(use: Any) -> Any:
            changes = {"holders": _own(use.holders, own), "waiters": _own(use.waiters, own), "last_day": None}
            return use.model_copy(update=changes | ({"slot_use": []} if hasattr(use, "slot_use") else {}))

        return Inventory(tools=[*map(narrowed, inventory.tools)], groups=[*map(narrowed, inventory.groups)])

    def _bulk(self, action: Action, filters: Filters, rate: Rate, as_of: datetime | None) -> Job:
        given = any(value is not None for value in filters.values())  # no filter at all is still refused
        return super()._bulk(action, self._narrowed(filters) if given else filters, rate, as_of)

    def _narrowed(self, filters: Filters) -> Filters:
        return filters | {"labels": with_label(self._caller, filters.get("labels")) or None}

    def _has_label(self, labels: Mapping[str, str]) -> bool:
        return self._caller.labels.items() <= labels.items()

    def _by(self, claimed: str | None) -> str | None:
        return self._caller.name or claimed

    def _owns_victim(self, job_id: str) -> bool:
        """The victim is a lock request, whose job never changes."""
        if not self._scope or not (victim := self._reader.record(job_id).get("asking", {}).get("victim")):
            return True
        holder = self._store.send(("HGET", self._store.key("lock_request", victim), "job"))
        return not holder or bool(self.owned([holder.decode()]))


def _own(entries: Sequence[Any], own: set[str]) -> list[Any]:
    return [entry for entry in entries if entry.job_id in own]
