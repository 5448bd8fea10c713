"""The checks of `workyard doctor`. Each says what it found, and how to fix what is wrong."""

import secrets
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from workyard.orchestrator.definitions.catalog import Catalog
from workyard.schemas.catalog import Profile
from workyard.schemas.errors import RedisUnavailable, WorkyardError
from workyard.schemas.extras import is_installed
from workyard.schemas.settings import MB
from workyard.store import objects
from workyard.store.connection import address, check_supported, server_info
from workyard.store.memory import MOST_USED, room_for_new_jobs
from workyard.store.rights import missing_rights
from workyard.store.scripts import reads
from workyard.store.store import Store

SLOW_TRIP = 0.005


class Finding(NamedTuple):
    check: str
    level: Literal["ok", "warning", "error"]
    found: str
    fix: str = ""


def examine(store: Store) -> Iterator[Finding]:
    for name, check in (("Redis", _server), ("Fleet", _fleet), ("Storage", _storage), ("Graphviz", _graphviz)):
        try:
            yield from check(store)
        except WorkyardError as error:
            yield Finding(name, "error", error.message)


def _server(store: Store) -> Iterator[Finding]:
    with store.redis() as client:
        info, refusals = server_info(client), missing_rights(client, store.key)
    check_supported(info)
    yield Finding(
        "Redis",
        "ok",
        f"{info.get('valkey_version') or info.get('redis_version', 'It answers')} at {address(store.settings)}",
    )
    if refusals:
        yield Finding("Rights", "error", "; ".join(refusals[:5]), "Give the user the rules of deploy/redis.acl.")
        return
    reads.read_fleet(store)  # some servers refuse our scripts
    yield Finding("Rights", "ok", "The user has all that it needs")
    yield _round_trip(store)
    if not info:
        yield Finding("Settings", "warning", "INFO is refused, so they cannot be checked", "Give the user +info.")
        return
    yield from _durability(info, store)
    yield _memory(info)


def _round_trip(store: Store) -> Finding:
    times = []
    for _ in range(21):
        began = time.perf_counter()
        store.send(("PING",))
        times.append(time.perf_counter() - began)
    found = f"{1000 * statistics.median(times):.2f} ms"
    if statistics.median(times) > SLOW_TRIP:
        return Finding("Round trip", "warning", found, "Each step and call waits for it. Run workers closer to Redis.")
    return Finding("Round trip", "ok", found)


def _durability(info: dict[str, Any], store: Store) -> Iterator[Finding]:
    if not info.get("aof_enabled"):
        yield Finding("Persistence", "warning", "Jobs are lost if Redis restarts", "Set appendonly to yes.")
    elif info.get("aof_last_write_status", "ok") != "ok":
        yield Finding("Persistence", "error", "The append-only file cannot be written", "Free space on Redis's disk.")
    else:
        yield Finding("Persistence", "ok", "The append-only file is on")
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        yield Finding("Eviction", "error", f"{policy} drops parts of jobs", "Set maxmemory-policy to noeviction.")
    else:
        yield Finding("Eviction", "ok", "Off")
    replicas, wanted_replicas = info.get("connected_slaves", 0), store.settings.wait_for_replicas
    if info.get("role") == "slave":
        yield Finding("Replicas", "error", "This server is a replica", "Point WORKYARD_REDIS_URL at the primary.")
    elif replicas < wanted_replicas:
        found = f"There are {replicas}, and starts wait for {wanted_replicas}"
        yield Finding("Replicas", "error", found, "Add a replica, or lower WORKYARD_WAIT_FOR_REPLICAS.")
    elif replicas and not wanted_replicas:
        yield Finding("Replicas", "warning", "A failover can lose jobs", "Set WORKYARD_WAIT_FOR_REPLICAS to 1.")
    elif not _replicas_confirm(store):
        found = f"There are {replicas}, but fewer than {wanted_replicas} confirmed a write"
        yield Finding("Replicas", "error", found, "Restart the replica that hangs or has fallen behind.")
    elif replicas:
        yield Finding("Replicas", "ok", f"There are {replicas}, and starts wait for {wanted_replicas}")


def _replicas_confirm(store: Store) -> bool:
    with suppress(RedisUnavailable):
        store.wait_for_replicas()
        return True
    return False


def _storage(store: Store) -> Iterator[Finding]:
    if url := store.settings.artifact_url:
        probe = f"{store.settings.namespace}/doctor-{secrets.token_hex(6)}"
        objects.put(url, probe, [b""])
        objects.delete(url, [probe])
        yield Finding("Storage", "ok", "Artifacts can be written and deleted from this machine")


def _memory(info: dict[str, Any]) -> Finding:
    used, most = info["used_memory"], info.get("maxmemory")
    found = f"{used / MB:,.0f} MB" + (f" of {most / MB:,.0f} MB" if most else ", with no limit")
    fix = "Raise maxmemory, delete finished jobs or lower WORKYARD_KEEP_COMPLETED."
    if room_for_new_jobs(info) < 0:
        return Finding("Memory", "error", f"{found}, so new jobs are refused", fix)
    if most and used > 0.8 * MOST_USED * most:
        return Finding("Memory", "warning", found, fix)
    return Finding("Memory", "ok", found)


def _fleet(store: Store) -> Iterator[Finding]:
    workers, queues = Catalog(store).fleet()
    unserved = [queue for queue in queues if queue.depth and not queue.workers]
    for queue in unserved:
        found = f'No worker serves "{queue.name}", where {queue.depth:,} steps wait'
        yield Finding("Queues", "error", found, f"Run `workyard worker --queues {queue.name}`.")
    if not workers:
        yield Finding("Workers", "warning", "There are none", "Run `workyard worker`.")
        return
    yield Finding("Workers", "ok", f"{len(workers):,} live")
    if not unserved:
        yield Finding("Queues", "ok", "Each one that has work has a worker")
    with store.redis() as client:
        live = client.zrangebyscore(store.key("live_profiles"), 1000 * client.time()[0], "+inf")
        profiles = client.hmget(store.key("profiles"), live) if live else []
    versions = defaultdict(set)
    for profile in map(Profile.model_validate_json, filter(None, profiles)):
        for kind, fingerprint in profile.definitions.items():
            versions[kind].add(fingerprint)
    if mixed := sorted(kind for kind, found in versions.items() if len(found) > 1):
        fix = "That is normal during a deploy. Otherwise, restart the workers that have old code."
        yield Finding("Definitions", "warning", f"Workers disagree about {', '.join(mixed)}", fix)
    else:
        yield Finding("Definitions", "ok", "All workers have the same")


def _graphviz(store: Store) -> Iterator[Finding]:
    if not is_installed("diagram"):
        return
    from workyard.workers.graphs import svg_of
    from workyard.workers.kinds.diagram.manifests.manifest import Edge, Manifest, Node

    svg_of(Manifest(nodes=[Node(id=name, label=name) for name in "ab"], edges=[Edge(source="a", target="b")]))
    yield Finding("Graphviz", "ok", "It draws on this machine")
