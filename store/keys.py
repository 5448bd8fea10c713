"""Every Redis key and channel, named once. The Lua scripts get the same table through their function `key`."""

FORMAT = 2
"""The version of what is stored. A worker leaves a job of a newer one alone."""

JOB_KEYS = {
    "job": "job:{}:data",  # hash: its "record" as JSON; step -> state, with the input as step 0; "output"
    "checkpoints": "job:{}:checkpoints",  # list, oldest first
    "events": "job:{}:events",  # list, oldest first
}
"""Every job has these. They expire together once it is final."""

OPTIONAL_JOB_KEYS = {
    "errors": "job:{}:errors",  # list, oldest first
    "notes": "job:{}:notes",  # list, oldest first
    "artifacts": "job:{}:artifacts",  # hash: name -> its versions
    "blobs": "job:{}:blobs",  # hash: "step:name" -> an artifact's bytes
    "journal": "job:{}:journal",  # hash: the calls of the uncommitted step
    "journal_log": "job:{}:journal_log",  # list: the journal's fields, in the order they were written
    "scratch": "job:{}:scratch",  # hash: a kind's own pages
    "children": "job:{}:children",  # list of ids
    "awaited": "job:{}:awaited",  # set: the children that the job still waits for
    "held": "job:{}:held",  # sorted set: the children of `ctx.map` that may not start yet
    "inbox": "job:{}:inbox",  # hash: the signals that it has not received
    "compensations": "job:{}:compensations",  # list, oldest first
    "failed_compensations": "job:{}:failed_compensations",
    "aliases": "job:{}:aliases",  # set: the aliases that expire with the job
}
"""A job's record says which of these it has."""

SHARED_KEYS = {
    "alias": "alias:{}",  # hash: an idempotency or reuse key -> a job
    "index": "index:{}:{}",  # sorted set per status and index key: job -> microsecond of creation
    "ready": "steps:ready:{}",  # sorted set per Celery list: job -> when it became ready
    "lists": "steps:lists",  # hash: the Celery lists in use -> the last look for lost messages
    "timers": "steps:timers",  # sorted set: a job or "lock:REQUEST" -> its lease's end, deadline or wake-up
    "cascades": "steps:cascades",  # hash: a parent whose children must follow it -> how many have
    "probe": "probe",  # never exists: writing it only if it does shows whether the server takes writes
    "clock": "steps:clock",  # hash: the reconcilers' last tick, and the gaps between ticks
    "expiries": "expiries",  # sorted set: a final job's index entries -> when they go
    "webhooks": "webhooks",  # sorted set: delivery -> when it is due
    "objects": "objects",  # sorted set: a file at WORKYARD_ARTIFACT_URL -> when to check that a job still has it
    "feed": "feed",  # stream: which job had each of the latest events
    "counters": "counters",  # hash: totals for metrics
    "history": "history",  # hash: "WIDTH:PLACE" -> a point of the overview's charts; "last" -> the totals then
    "kinds": "catalog:kind-entries",  # hashes: name -> JSON
    "tools": "catalog:tools",
    "groups": "catalog:groups",
    "models": "catalog:models",
    "locks": "catalog:locks",  # hash: a lock -> its capacity and order; "LOCK|capacity" -> what was set at run time
    "fleet_slots": "catalog:slots",  # hash: a group's lock -> its slots' names, unless they are per host
    "offers": "catalog:offers:{}",  # hash per lock: a live host -> its slots' names
    "disabled_slots": "catalog:disabled:{}",  # hash per lock: "SLOT" or "HOST/SLOT" -> why, and since when
    "usable_slots": "catalog:usable:{}:{}",  # sorted sets per lock and host, slot -> its order: those not disabled,
    "free_slots": "catalog:free:{}:{}",  # and those of them that nobody holds
    "host_sizes": "catalog:host-sizes:{}",  # sorted sets per lock: host -> how many slots are usable,
    "host_room": "catalog:host-room:{}",  # and how many are free
    "host_profiles": "catalog:host-profiles:{}",  # hash per host: the ids of its live profiles
    "definitions": "catalog:definitions",  # hash: a fingerprint -> the definition of a kind
    "routes": "catalog:messages",  # hash: "KIND:PHASE" -> queue and message; "KIND" -> its newest definition
    "policy": "catalog:policy",  # the settings that hold for the whole fleet
    "end_hooks": "catalog:end-hooks",  # the kinds to start when a job ends, as JSON
    "limits": "catalog:limits:{}",  # hash per kind: "*" or "key:KEY" -> what `set_limit` and `pause` set
    "schedules": "catalog:schedules",  # hash: name -> its definition and its last and next ticks
    "schedules_due": "catalog:schedules-due:{}",  # sorted sets for "code" and "runtime": name -> when it is due
    "schedule_jobs": "schedule:{}",  # sorted set: a schedule's unfinished jobs, oldest first
    "admission": "admission:state:{}",  # hash per kind: its virtual clock, its count of held jobs, its cursors
    "shares": "admission:shares:{}",  # sorted set per kind: a share -> its unfinished jobs
    "share_held": "admission:held:{}:{}",  # sorted sets per kind and share: the jobs that wait, in order,
    "share_active": "admission:active:{}:{}",  # and those that were let through
    "key_starts": "admission:starts:{}:{}",  # sorted set per kind and key: job -> when it began, for its rate
    "turns": "admission:turns:{}:{}",  # sorted set per kind and priority: a share -> when its turn is
    "admitted": "admission:admitted:{}:{}",  # set per kind and priority: jobs let through and not yet claimed
    "paused_jobs": "admission:paused:{}",  # sorted set per kind: jobs whose next step waits for `resume`
    "workers": "fleet:workers",  # hash: name -> what it serves
    "heartbeats": "fleet:heartbeats",  # sorted set: name -> when it counts as gone
    "profiles": "fleet:profiles",  # hash: id -> the definitions, tools and queues that some workers share
    "live_profiles": "fleet:live-profiles",  # sorted set: id -> when it counts as gone
    "lock_request": "toolbox:ticket:{}",  # hash: one job's request for one set of locks
    "holders": "toolbox:holders:{}",  # hash per lock: request -> its slot's name
    "lanes": "toolbox:waiting",  # hash: a tool or hold with waiters -> the locks that it needs
    "waiters": "toolbox:waiters:{}",  # sorted sets per lane, request -> place: all waiters,
    "candidates": "toolbox:candidates:{}",  # those with no key, and the first for each key that may be free,
    "key_waiters": "toolbox:key-waiters:{}:{}",  # and all that have a key, per key
    "fair_rounds": "toolbox:turns:{}",  # sorted set per lock with order="fair": a job's key -> its next round
    "stranded": "toolbox:stranded",  # sorted set: the jobs that need a tool which no live worker has
    "lock_usage": "usage:{}",  # hash per hour: the calls, busy time and waiting time of each lock and slot
    "lock_uses": "uses:{}:{}",  # list per lock and hour: who held it from when to when
    "held_keys": "toolbox:held-keys",  # sorted set: the requests that hold a key -> since when
    "sequence": "toolbox:sequence",  # the last place or fencing token given out
    "rate": "toolbox:rate:{}",  # sorted sets per tool: its bookings; with ":starts", its latest calls
    "model": "model:state:{}",  # hash per model: its pause after a 429, and the usual size of its calls
    "model_use": "model:use:{}:{}",  # hash per meter and model: a moment -> the calls or tokens counted then
    "model_waiters": "model:waiters:{}",  # sorted set per model: job -> since when it waits for a turn
    "reservations": "model:reserved:{}",  # hash per job with a max_cost: a call under way -> the most it can cost
    "cache": "cache:{}",
    "conversation": "conversation:{}",
    "tokens": "tokens",  # hash: name -> its role, its label and the digest of its secret
    "login": "login:{}",  # the digest of a dashboard's cookie -> its token
    "audit": "audit",  # list: the latest changes made over HTTP
    "stream": "stream:{}",  # string per job: the text of `ctx.stream`, which expires soon after the job ends
    "thread": "thread:{}",  # list: its completed turns
    "thread_line": "thread-line:{}",  # list: its unfinished jobs, of which the first has its turn
    "chat_claim": "chat-claim:{}",  # while a message that has an idempotency key is being carried out
    "broker": "broker:{}",  # everything of Celery's own
    "changed": "changed:{}",  # channels: any event of a job; its end; more of its text; a nudge for one watcher
    "ended": "ended:{}",
    "streamed": "streamed:{}",
    "watcher": "watcher:{}",
}

FORMAT_1_KEYS = {
    "job_1": "job:{}",
    "states_1": "job:{}:states",
    "ready_1": "ready:{}",
    "lists_1": "lists",
    "leases_1": "leases",
    "deadlines_1": "deadlines",
    "timers_1": "timers",
    "cascades_1": "cascades",
    "kinds_1": "catalog:kinds",
    "routes_1": "catalog:routes",
    "workers_1": "workers",
    "heartbeats_1": "heartbeats",
    "lock_timers_1": "toolbox:tickets",
    "lanes_1": "toolbox:lanes",
    "waiters_1": "toolbox:line:{}",
    "candidates_1": "toolbox:open:{}",
    "key_waiters_1": "toolbox:aside:{}:{}",
    "broker_1": "celery:{}",
}
"""What the first release's workers act on. Format 2 has other names for these, so they never touch its jobs."""

KEYS = JOB_KEYS | OPTIONAL_JOB_KEYS | SHARED_KEYS | FORMAT_1_KEYS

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
