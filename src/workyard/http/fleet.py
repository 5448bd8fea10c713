"""Routes about the fleet as a whole: what it offers, how it is doing, and whether this server is well."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from workyard.http.backend import Yard, new_router
from workyard.http.bodies import Fleet, Health
from workyard.http.metrics import FleetMetrics
from workyard.schemas.catalog import Inventory, KindInfo
from workyard.schemas.errors import RedisUnavailable
from workyard.schemas.jobs import Page, Status

router = new_router("fleet")


@router.get("/v1/kinds")
def list_kinds(yard: Yard) -> Page[KindInfo]:
    """Every kind, with its phases and the JSON Schema of its input."""
    return Page[KindInfo](items=yard.manager.kinds())


@router.get("/v1/tools")
def get_tools(yard: Yard) -> Inventory:
    """Every tool and group, with who holds it and who waits."""
    return yard.manager.tools()


@router.get("/v1/workers")
def get_workers(yard: Yard) -> Fleet:
    """The live workers, and every queue that has a worker or a ready step."""
    workers, queues = yard.manager.workers(), yard.manager.queues()
    return Fleet(workers=workers, queues=queues)


@router.get("/v1/counts")
def count_jobs(yard: Yard, kind: str | None = None, parent_id: str | None = None) -> dict[Status, int]:
    """How many jobs are kept in each status: of all, of one kind, or of one job's children."""
    return yard.manager.counts(kind, parent_id=parent_id)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(yard: Yard) -> Response:
    """The whole fleet's figures for Prometheus. Every server gives the same."""
    return Response(generate_latest(FleetMetrics(yard.manager, yard.store)), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def check_alive() -> Health:
    """This process answers."""
    return Health()


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def check_ready(yard: Yard) -> Health:
    """Redis takes writes too."""
    try:
        with yard.store.redis() as client:
            client.set(yard.store.key("probe"), "", xx=True)  # a replica or a full server refuses even this
    except RedisUnavailable:
        raise RedisUnavailable("Redis cannot be reached, or takes no writes.") from None  # no address: anyone may ask
    return Health()
