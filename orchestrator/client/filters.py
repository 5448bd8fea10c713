"""Which jobs a list, a count or a bulk action is about."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from workyard.orchestrator.client.job_reader import MAX_PAGE, JobReader
from workyard.orchestrator.client.options import check_text
from workyard.schemas.errors import InvalidInput
from workyard.schemas.jobs import Job, Page, Status

AT_ONCE = 200
MAX_EXAMINED = 20_000
WITH_ERRORS: tuple[Status, ...] = ("failed", "canceled")


class Filters(TypedDict, total=False):
    status: Status | Sequence[Status] | None
    kind: str | None
    labels: Mapping[str, str] | None
    parent_id: str | None
    since: datetime | None
    until: datetime | None
    error_code: str | None
    search: str | None


def page_of(reader: JobReader, filters: Filters, limit: int, cursor: str | None) -> Page[Job]:
    """`error_code` and `search` have no index, so the jobs that the other filters leave are examined."""
    indexed = _indexed(filters)
    if filters.get("error_code") is None and filters.get("search") is None:
        return reader.page(**indexed, limit=limit, cursor=cursor)
    if not isinstance(limit, int) or not 1 <= limit <= MAX_PAGE:
        raise InvalidInput(f"limit must be from 1 to {MAX_PAGE}, not {limit!r}.")
    jobs: list[Job] = []
    for _ in range(MAX_EXAMINED // AT_ONCE):
        records, following = reader.records(**indexed, limit=AT_ONCE, cursor=cursor)
        for record in records:
            if _matches(record, filters):
                if len(jobs) == limit:
                    return Page[Job](items=jobs, next_cursor=cursor)
                jobs.append(reader.as_job(record))
            cursor = f"{record['order']}.{record['id']}"
        if (cursor := following) is None:
            break
    return Page[Job](items=jobs, next_cursor=cursor)


def count_of(reader: JobReader, filters: Filters) -> int:
    indexed = _indexed(filters)
    by_index = filters.get("error_code") is None and filters.get("search") is None
    counted = reader.count(**indexed) if by_index else None
    return sum(1 for _ in _records(reader, filters)) if counted is None else counted


def _records(reader: JobReader, filters: Filters) -> Iterator[dict[str, Any]]:
    cursor = None
    while True:
        records, cursor = reader.records(**_indexed(filters), limit=AT_ONCE, cursor=cursor)
        yield from (record for record in records if _matches(record, filters))
        if cursor is None:
            return


def _indexed(filters: Filters) -> dict[str, Any]:
    if unknown := filters.keys() - Filters.__annotations__.keys():
        raise InvalidInput(f'There is no filter "{min(unknown)}". They are {", ".join(Filters.__annotations__)}.')
    for name in ("error_code", "search"):
        if (text := filters.get(name)) is not None:
            check_text(text.strip() if isinstance(text, str) else text, name)
    indexed = {name: filters.get(name) for name in ("status", "kind", "labels", "parent_id", "since", "until")}
    return indexed | ({"status": WITH_ERRORS} if filters.get("error_code") and not filters.get("status") else {})


def _matches(record: Mapping[str, Any], filters: Filters) -> bool:
    code, search = filters.get("error_code"), (filters.get("search") or "").strip().casefold()
    if code is not None and record.get("error", {}).get("code") != code:
        return False
    title = record.get("title", "").casefold()
    return record["id"].startswith(search) or all(word in title for word in re.split(r"\s+", search))
