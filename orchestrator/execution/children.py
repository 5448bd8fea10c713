"""Child jobs: each is started once however often its parent's phase runs, and waited for with no worker held."""

import secrets
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from workyard.orchestrator.client.job_reader import JobReader, checked_id
from workyard.orchestrator.client.options import label_keys
from workyard.orchestrator.client.start_request import StartRequest
from workyard.orchestrator.client.starting import CHUNK_JOBS, Batch, StaleEntry, Starter, chunks, refusal_to_create
from workyard.orchestrator.execution.identity import canonical, digest
from workyard.orchestrator.execution.step import Step
from workyard.schemas.errors import FatalError, NotFound, WaitTimeout
from workyard.schemas.jobs import FINAL_STATUSES, JobResult
from workyard.schemas.steps import Entry, Wait
from workyard.schemas.values import milliseconds, shorten
from workyard.store.scripts import jobs, steps

FULL_PAUSE = 1000
LOOK_AT_ONCE = 300


def start_child(step: Step, starter: Starter, request: StartRequest, *, key: str | None, on_parent_end: str) -> str:
    field, entry = step.journal.next(f"start {request.kind}", [request.input], key=key)
    if "children" not in entry:
        create(step, starter, [request], field, entry, on_parent_end=on_parent_end)
    step.journal.settled(entry)
    return str(entry["children"][0])


def start_children(
    step: Step, starter: Starter, requests: Sequence[StartRequest], concurrency: int | None
) -> list[str]:
    """One entry of the journal for each hundred. Each names its inputs, so a replay may bring them in any order."""
    texts = [canonical(request.input) for request in requests]
    left = {index: digest(text)[:12] for index, text in enumerate(texts)}
    places = defaultdict[str, deque[int]](deque)
    for index, name in left.items():
        places[name].append(index)
    ids, window = [""] * len(requests), None
    asked = [f"{len(texts)} inputs", digest(*sorted(left.values())), min(texts, default="")]
    while left:
        field, entry = step.journal.next(f"map {requests[0].kind}", asked, strict=True)
        window = entry.setdefault("window", window or secrets.token_hex(4))
        some = [places[name].popleft() for name in entry.setdefault("inputs", list(islice(left.values(), CHUNK_JOBS)))]
        if len(entry.get("children", ())) < len(some):
            if len(left) == len(requests) > CHUNK_JOBS:  # a bad input refuses all, and is named by its index
                step.read(partial(starter.check, requests, numbered=True))
            chunk = [requests[index] for index in some]
            create(step, starter, chunk, field, entry, window=concurrency, window_id=window, on_parent_end="abandon")
        step.journal.settled(entry)
        for index, child in zip(some, entry["children"], strict=True):
            ids[index] = child
            del left[index]
    return ids


def create(
    step: Step,
    starter: Starter,
    requests: Sequence[StartRequest],
    field: str,
    entry: Entry,
    *,
    on_parent_end: str,
    window: int | None = None,
    window_id: str | None = None,
) -> None:
    label_keys(requests[0].labels)  # refuses what cannot be merged
    labels = {**step.labels, **requests[0].labels}
    requests = [
        replace(r, labels=labels, headers=dict(step.headers)) for r in requests[len(entry.get("children", ())) :]
    ]
    with starter.around(requests):
        batch = step.read(partial(starter.check, requests, numbered=window_id is not None))
        for item in batch.items:
            item.options.pop("reuse", None)  # an equal job cannot stand in for one that is canceled with its parent
            item.options.update({"on_parent_end": "cancel"} if on_parent_end == "cancel" else {})
        for part in chunks([len(item.input) for item in batch.items]):
            children = [*entry.get("children", ()), *(item.options["id"] for item in batch.items[part])]
            recorded = step.journal.stored_form(entry | {"children": children})
            while True:
                try:
                    reply = batch.create(
                        step, batch.items[part], field=field, entry=recorded, window=window, window_id=window_id
                    )
                    break
                except StaleEntry:
                    checked = step.read(partial(starter.check, requests, numbered=window_id is not None, fresh=True))
                    batch = Batch(checked.kind, checked.revision, batch.items)
            if reply.get("refused") == "full":
                step.park(Wait("full", until=reply["now"] + FULL_PAUSE))
            if "refused" in reply:
                step.journal.keep_if_uncaught(error := refusal_to_create(reply, step.settings))
                raise error
            entry["children"] = children


def wait_for_all(step: Step, ids: list[str]) -> list[JobResult]:
    """Not in the journal, so that a parent that is retried sees what has become of its children since."""
    step.check_not_interrupted()
    final, _ = _look(step, ids)
    if len(final) < len(set(ids)):
        step.park(Wait("children", children=len(set(ids))))
    return _results(step, ids)


def wait_for_some(step: Step, ids: list[str], count: int | None, timeout: float | None) -> list[JobResult]:
    """Which were first depends on the moment, so that is recorded."""
    field, entry = step.journal.next("wait", [sorted(map(str, ids)), count])
    enough = min(count or len(ids), len(set(ids)))
    if "final" not in entry:
        final, now = _look(step, ids)
        if timeout is not None:
            entry.setdefault("wake_at", now + milliseconds(timeout))
        in_time = sorted(
            (job_id for job_id, at in final.items() if at <= entry.get("wake_at", at)), key=final.__getitem__
        )
        if len(in_time) >= enough or now >= entry.get("wake_at", now + 1):
            entry["final"] = in_time[:enough]
        step.journal.write(field, entry)
        if "final" not in entry:
            step.park(Wait("children", until=entry.get("wake_at"), children=len(set(ids)), enough=enough))
    chosen = set(entry["final"])
    results = _results(step, [job_id for job_id in ids if job_id in chosen])
    if len(chosen) < enough:
        error = WaitTimeout(f"{len(chosen)} of the {enough} children waited for were final after {timeout:g} s.")
        error.results = results
        step.journal.raising(error, field, None)
        raise error
    step.journal.settled(entry)
    return results


def _look(step: Step, ids: list[str]) -> tuple[dict[str, int], int]:
    """When each child that is final ended, and the time now. Redis notes the others as awaited."""
    for job_id in ids:
        try:
            checked_id(job_id)
        except NotFound:
            raise _not_a_child(job_id) from None
    unique, final, now = list(dict.fromkeys(ids)), {}, 0
    for first in range(0, len(unique), LOOK_AT_ONCE):
        some = unique[first : first + LOOK_AT_ONCE]
        reply = steps.await_children(step, children=some, first=first == 0)
        # This job was canceled and then retried, so the children that went with it go on too.
        if revived := [
            i
            for i, c in zip(some, reply["children"], strict=True)
            if c["status"] == "canceled" and c.get("canceled_with_parent")
        ]:
            for job_id in revived:
                jobs.retry(step, child=job_id)
            reply = steps.await_children(step, children=some, first=first == 0)
        for job_id, child in zip(some, reply["children"], strict=True):
            if child["status"] == "unknown":
                raise _not_a_child(job_id)
            if child["status"] in FINAL_STATUSES:
                final[job_id] = child["finished_at"]
        now = reply["now"]
    return final, now


def _results(step: Step, ids: list[str]) -> list[JobResult]:
    reader, results = JobReader(step.store), {}
    for job_id in dict.fromkeys(ids):
        if (result := step.read(partial(reader.result, job_id))) is None:  # someone has retried it just now
            _look(step, [job_id])
            step.park(Wait("children", children=1))
        results[job_id] = result
    return [results[job_id] for job_id in ids]


def _not_a_child(job_id: object) -> FatalError:
    message = f"ctx.wait takes ids that this job's ctx.start returned, and was given {shorten(repr(job_id), 80)}."
    return FatalError(message, code="NOT_A_CHILD")
