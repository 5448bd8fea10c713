"""Every Redis key and channel, named once. The Lua scripts get the same table as functions of `key`."""

FORMAT = 1
"""The version of what is stored. A worker leaves a job of a newer one alone."""

JOB_KEYS = {
    "job": "job:{}",  # hash: status, place in its workflow, lease and counts
    "states": "job:{}:states",  # hash: step -> state; the input is step 0; also "output"
    "checkpoints": "job:{}:checkpoints",  # list, oldest first
    "events": "job:{}:events",  # list, oldest first
    "errors": "job:{}:errors",  # list, oldest first
    "notes": "job:{}:notes",  # list, oldest first
    "artifacts": "job:{}:artifacts",  # hash: name -> its versions
    "blobs": "job:{}:blobs",  # hash: "step:name" -> an artifact's bytes
    "journal": "job:{}:journal",  # hash: the calls of the uncommitted step
    "scratch": "job:{}:scratch",  # hash: a kind's own records
    "children": "job:{}:children",  # list of ids
    "awaited": "job:{}:awaited",  # set: the children that a parked job still waits for
    "aliases": "job:{}:aliases",  # set: the aliases that expire with the job
}
"""These expire together once the job is final."""

SHARED_KEYS = {
    "alias": "alias:{}",  # hash: an idempotency or reuse key -> a job
    "index": "index:{}:{}",  # sorted set per shelf and facet: job -> microsecond of creation
    "ready": "ready:{}",  # sorted set per Celery list: job -> when it became ready
    "lists": "lists",  # hash: the Celery lists with ready jobs -> the last look for lost messages
    "leases": "leases",  # sorted sets: job -> when it is due
    "deadlines": "deadlines",
    "timers": "timers",
    "expiries": "expiries",  # sorted set: a final job's index entries -> when they go
    "cascades": "cascades",  # hash: a parent whose children must follow it -> how many have
    "webhooks": "webhooks",  # sorted set: delivery -> when it is due
    "feed": "feed",  # stream: the latest events of all jobs
    "clock": "clock",  # hash: the reconcilers' last tick
    "counters": "counters",  # hash: totals for metrics
    "kinds": "catalog:kinds",  # hashes: name -> JSON
    "routes": "catalog:routes",
    "tools": "catalog:tools",
    "groups": "catalog:groups",
    "workers": "workers",  # hash: name -> what it serves
    "heartbeats": "heartbeats",  # sorted set: name -> when it counts as gone
    "ticket": "toolbox:ticket:{}",  # hash: one job's request for one set of locks
    "tickets": "toolbox:tickets",  # sorted set: a ticket that holds locks -> when that lapses
    "holders": "toolbox:holders:{}",  # hash per lock: ticket -> its slot's name
    "lanes": "toolbox:lanes",  # hash: a tool or hold with waiters -> the locks that it needs
    "line": "toolbox:line:{}",  # sorted sets per lane, ticket -> place: all waiters,
    "open": "toolbox:open:{}",  # those with no key, and the first for each key that may be free,
    "aside": "toolbox:aside:{}:{}",  # and all that have a key, per key
    "sequence": "toolbox:sequence",  # the last place or fencing token given out
    "rate": "toolbox:rate:{}",  # sorted sets per tool: its bookings; with ":starts", its latest calls
    "cache": "cache:{}",
    "conversation": "conversation:{}",
    "broker": "celery:{}",  # everything of Celery's own
    "changed": "changed:{}",  # channels: any event of a job; its end; a word to one watcher
    "ended": "ended:{}",
    "watcher": "watcher:{}",
}

KEYS = JOB_KEYS | SHARED_KEYS

PRIORITY_LEVELS = range(7)
"""Celery lists per queue, first served first: urgent wake-ups, started jobs by priority, new jobs by priority."""

LEVEL_SEPARATOR = "\x06\x16"
"""What kombu puts between a queue's name and its level."""


class Keys:
    def __init__(self, namespace: str) -> None:
        self.prefix = f"{namespace}:"

    def __call__(self, name: str, *parts: object) -> str:
        return self.prefix + KEYS[name].format(*parts)

    def message_list(self, queue: str, level: int) -> str:
        return self("broker", f"{queue}{LEVEL_SEPARATOR}{level}" if level else queue)
