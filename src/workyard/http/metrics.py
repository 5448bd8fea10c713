"""Prometheus metrics, read from Redis at each scrape. docs/reference/http.md lists them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from workyard.http.toolbox_metrics import toolbox_metrics
from workyard.managers import GeneralManager
from workyard.schemas.jobs import DURATION_BOUNDS, FINAL_STATUSES, NANODOLLARS
from workyard.store.store import Store

BUCKETS = (*map(str, DURATION_BOUNDS), "inf")
RECOVERIES = ("crash", "drain", "lost_message")
DELIVERIES = ("delivered", "failed", "dropped")

Rows = Iterable[tuple[Sequence[str], float]]
Totals = dict[str, dict[tuple[str, ...], int]]


def _gauge(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(GaugeMetricFamily(f"workyard_{name}", meaning, labels=labels), rows)


def _counter(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(CounterMetricFamily(f"workyard_{name}", meaning, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Rows) -> Metric:
    for labels, value in rows:
        family.add_metric(labels, value)
    return family


class FleetMetrics(Collector):
    def __init__(self, manager: GeneralManager, store: Store) -> None:
        self._store = store
        self._manager = manager

    def collect(self) -> Iterator[Metric]:
        store = self._store
        with store.redis() as client:
            counters, pending = client.hgetall(store.key("counters")), client.zcard(store.key("webhooks"))
        totals: Totals = defaultdict(dict)
        for field, value in sorted(counters.items()):
            name, *labels = field.decode().split("|")
            totals[name][tuple(labels)] = int(value)
        yield from self._jobs(totals)
        yield from self._fleet()
        yield from self._held_back()
        yield _phase_durations(totals)
        yield from toolbox_metrics(self._manager.tools())
        yield from _model_use(totals["usage"])
        yield _gauge("webhooks_pending", "Callbacks not delivered yet.", [], [([], pending)])
        attempts = _from_zero(totals["webhooks"], ((outcome,) for outcome in DELIVERIES))
        yield _counter("webhook_attempts", "Attempts to deliver a callback.", ["outcome"], attempts)

    def _jobs(self, totals: Totals) -> Iterator[Metric]:
        kinds = [kind.name for kind in self._manager.kinds()]
        kept = [((kind, status), n) for kind in kinds for status, n in self._manager.counts(kind).items()]
        yield _gauge("jobs", "Jobs that Redis keeps.", ["kind", "status"], kept)
        finished = _from_zero(totals["finished"], ((kind, status) for kind in kinds for status in FINAL_STATUSES))
        yield _counter("jobs_finished", "Jobs that reached a final status.", ["kind", "status"], finished)
        recovered = _from_zero(totals["recovered"], ((reason,) for reason in RECOVERIES))
        yield _counter("recoveries", "Steps that lost their worker or their message.", ["reason"], recovered)

    def _held_back(self) -> Iterator[Metric]:
        limits = [self._manager.limits(kind.name, top=0) for kind in self._manager.kinds()]
        yield _gauge(
            "jobs_held",
            "Jobs that a turn, a limit or a pause holds back.",
            ["kind"],
            (([k.kind], k.held) for k in limits),
        )
        yield _gauge(
            "kind_paused", "1 while the whole kind is paused.", ["kind"], (([k.kind], k.paused) for k in limits)
        )
        with self._store.redis() as client:
            now = client.time()[0]
        schedules = self._manager.schedules()
        late = [max(0, now - schedule.next_run.timestamp()) for schedule in schedules if schedule.next_run]
        yield _gauge("schedule_late_seconds", "The most that a schedule is overdue.", [], [([], max(late, default=0))])
        failing = sum(schedule.error is not None for schedule in schedules)
        yield _gauge("schedules_refused", "Schedules whose last tick was refused a job.", [], [([], failing)])

    def _fleet(self) -> Iterator[Metric]:
        workers, queues = self._manager.workers(), self._manager.queues()
        for name, meaning, field in (
            ("queue_depth", "Steps that are ready for a worker.", "depth"),
            ("queue_oldest_seconds", "How long the oldest ready step has waited.", "oldest_seconds"),
            ("queue_workers", "Workers that take steps from the queue.", "workers"),
        ):
            yield _gauge(name, meaning, ["queue"], (([queue.name], getattr(queue, field)) for queue in queues))
        for name, meaning, value in (
            ("workers", "Live workers.", len(workers)),
            ("workers_draining", "Live workers that take nothing new.", sum(w.draining for w in workers)),
            ("worker_concurrency", "Steps that the workers can run at once.", sum(w.concurrency for w in workers)),
            ("worker_busy", "Steps that the workers are running.", sum(len(w.jobs) for w in workers)),
        ):
            yield _gauge(name, meaning, [], [([], value)])


def _from_zero(counted: dict[tuple[str, ...], int], expected: Iterable[tuple[str, ...]]) -> Rows:
    """A series that first appears at 1 hides that event from `increase()`."""
    return (dict.fromkeys(expected, 0) | counted).items()


def _phase_durations(totals: Totals) -> Metric:
    family = HistogramMetricFamily(
        "workyard_phase_duration_seconds", "How long committed steps took.", labels=["kind", "phase"]
    )
    bounds = ["+Inf" if bucket == "inf" else str(int(bucket) / 1000) for bucket in BUCKETS]
    for (kind, phase), milliseconds in totals["phase_ms"].items():
        counts = accumulate(totals["phases"].get((kind, phase, bucket), 0) for bucket in BUCKETS)
        family.add_metric([kind, phase], list(zip(bounds, counts, strict=True)), milliseconds / 1000)
    return family


def _model_use(usage: dict[tuple[str, ...], int]) -> Iterator[Metric]:
    kinds = sorted({kind for kind, _ in usage})
    tokens = (([k, way], usage.get((k, f"{way}_tokens"), 0)) for k in kinds for way in ("input", "output"))
    yield _counter("model_tokens", "Tokens of jobs' model calls.", ["kind", "direction"], tokens)
    calls = (([kind], usage.get((kind, "model_calls"), 0)) for kind in kinds)
    yield _counter("model_calls", "Model calls that jobs made.", ["kind"], calls)
    seconds = (([kind], usage.get((kind, "model_ms"), 0) / 1000) for kind in kinds)
    yield _counter("model_seconds", "Time spent in jobs' model calls.", ["kind"], seconds)
    dollars = (([kind], usage.get((kind, "nanodollars"), 0) / NANODOLLARS) for kind in kinds)
    yield _counter("model_cost_dollars", "What jobs' calls to models with a price have cost.", ["kind"], dollars)
