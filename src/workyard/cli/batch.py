"""The work of `workyard run`: find or start a fleet, start each job, and report each in turn."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from workyard.cli.files import write_artifacts
from workyard.cli.follow import Follower
from workyard.cli.inputs import Request
from workyard.cli.output import BAD_USAGE, EXIT_STATUS, FAILED, complain, print_json, print_result, say, worst
from workyard.embedded.server import is_up, redis_for
from workyard.embedded.supervisor import Supervised
from workyard.managers import GeneralManager
from workyard.orchestrator.client.job_reader import JobReader
from workyard.orchestrator.client.start_request import StartRequest
from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.errors import RedisUnavailable, UnknownKind, WorkyardError
from workyard.schemas.extras import require
from workyard.schemas.settings import load_settings
from workyard.store.store import Store

MAX_LOG_BYTES = 5 * 1024 * 1024


@contextmanager
def local_fleet(app: str | None, kind: str | None) -> Iterator[tuple[GeneralManager, Follower]]:
    """A manager and a follower of its jobs, with a worker of our own if nobody else's is to be expected."""
    settings = load_settings(app=app)
    if not settings.redis_url or settings.app:
        require("This command with --app or without WORKYARD_REDIS_URL", "worker")
    with ExitStack() as stack:
        stack.enter_context(redis_for(settings))
        store, worker, middleware = stack.enter_context(closing(Store(settings))), None, []
        if not settings.redis_url and not is_up(settings):
            path = settings.home / "worker.log"
            log = stack.enter_context(
                path.open("wb" if path.exists() and path.stat().st_size > MAX_LOG_BYTES else "ab")
            )
            arguments = ["worker", "--concurrency", str(min(4, max(2, os.cpu_count() or 2)))]
            env = {"WORKYARD_APP": settings.app or ""}
            worker = stack.enter_context(Supervised(arguments, env=env, log=log, grace=settings.grace))
        if worker or settings.app:
            from workyard.workers.apps import load_registry

            with redirect_stdout(sys.stderr):  # what the user's module prints is not a record
                registry = load_registry(settings.app)
            if worker and kind is not None and kind not in registry.kinds:
                raise UnknownKind(
                    f'There is no kind "{kind}". The known kinds are {", ".join(sorted(registry.kinds))}.'
                )
            Catalog(store).publish(registry, replace=worker is not None)
            middleware = registry.middleware
        manager = stack.enter_context(GeneralManager(store, middleware=middleware))
        yield manager, Follower(manager, JobReader(store), worker.check if worker else None)


def report_refusal(source: str | None, error: WorkyardError, as_json: bool) -> int:
    message = _located(error.message, source)
    complain(message)
    if as_json:
        print_json({"source": source, "error": {"code": error.code, "message": message, "category": "fatal"}})
    return BAD_USAGE


def _located(message: str, source: str | None) -> str:
    if source is None or message.startswith((f"{source}:", f"{source},", f"{source} ")):
        return message
    if message.startswith((f"{Path(source).name}:", f"{Path(source).name},")):  # it travelled as an attachment
        return source + message.removeprefix(Path(source).name)
    source = "Standard input" if source == "-" else source
    if re.match(r"line \d+:", message):
        return f"{source}, {message}"
    return message if message.startswith(f"{source} ") else f"{source}: {message}"


class Batch:
    def __init__(
        self,
        manager: GeneralManager,
        follower: Follower,
        out: Path,
        *,
        overwrite: bool,
        named: bool,
        as_json: bool,
    ) -> None:
        self._manager = manager
        self._follower = follower
        self._out = out
        self._overwrite = overwrite
        self._named = named
        self._as_json = as_json
        self._written: set[Path] = set()
        self._created: list[str] = []

    def run(self, kind: str, requests: Iterable[Request], options: dict[str, Any]) -> int:
        try:
            started = [(request, self._start(kind, request, options)) for request in requests]
            return worst([self._report(request, job, several=len(started) > 1) for request, job in started])
        except KeyboardInterrupt:
            with suppress(RedisUnavailable):
                for job_id in self._created:
                    if self._manager.cancel(job_id).status not in ("completed", "partial_success", "failed"):
                        say(f"Canceled job {job_id[:8]}. `workyard retry {job_id[:8]}` goes on from its checkpoint.")
            return FAILED

    def _start(self, kind: str, request: Request, options: dict[str, Any]) -> str | WorkyardError:
        if isinstance(request.input, WorkyardError):
            return request.input
        try:
            job, created = self._manager.submit(StartRequest(kind, request.input, **options))
        except WorkyardError as error:
            return error
        if created:  # one that was reused may be someone else's, and is not ours to cancel
            self._created.append(job.id)
        self._follower.add(job, Path(request.source or "").name)
        return job.id

    def _report(self, request: Request, job: str | WorkyardError, *, several: bool) -> int:
        if isinstance(job, WorkyardError):
            return report_refusal(request.source, job, self._as_json)
        try:
            result = self._follower.wait(job)
            files = write_artifacts(
                self._manager, result, self._out, overwrite=self._overwrite, named=self._named, spare=self._written
            )
            self._written.update(files)
        except WorkyardError as error:
            return report_refusal(request.source, error, self._as_json)
        if self._as_json:
            print_json(result.model_dump(mode="json") | {"source": request.source, "files": list(map(str, files))})
        else:
            print_result(result, files, request.source if several else None)
        return EXIT_STATUS[result.status]
