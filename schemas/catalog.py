"""What a fleet offers: its kinds, tools, groups and workers, as they are published to Redis."""

from typing import Any, Literal

from workyard.schemas.jobs import Holder, Record, Time

NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
"""Names of kinds, phases, queues, tools and groups. They become parts of keys, task names and models' requests."""
KIND_ATTRIBUTE = "workyard_kind"
"""Where `app.function` leaves the kind's name on a function, so that the function can stand for its kind."""
Order = Literal["fifo", "priority", "fair"]


class PhaseInfo(Record):
    name: str
    queue: str


class KindInfo(Record):
    name: str
    description: str = ""
    phases: list[PhaseInfo]
    input_schema: dict[str, Any]
    text_field: str | None = None
    """The input field that plain text goes to."""
    model: str | None = None
    """The model that the kind's workers have, if any."""
    version: int = 1
    key: str | None = None
    """The label, or else the input's field, that says whose a job is."""
    internal: bool = False
    """A bulk action or an end hook, which is not for users to start."""
    intake: str | None = None
    """The name of a built-in kind's start hook."""


class Definition(Record):
    """One definition of a kind, as the catalog keeps it under its fingerprint for as long as jobs may have it."""

    phases: list[str]
    fields: list[str] | None = None
    """The names of its input's fields at every depth, if they are known."""
    state_fields: list[str] | None = None
    info: str = ""
    routes: dict[str, str] = {}
    """With `info`, what the catalog holds while this is the kind's newest definition."""


class Profile(Record):
    """What some workers have in common. A step that only they can run is sent to the queue "@ID"."""

    id: str = ""
    queues: list[str]
    definitions: dict[str, str]
    knows: dict[str, list[str]]
    """Each kind's phases, under their earlier names too."""
    serves: dict[str, list[str]]
    """Those whose queue these workers take steps from."""
    tools: list[str]
    host: str | None = None
    """Only if the app has a `per_host` group, so that other fleets have few profiles."""
    slots: dict[str, list[str]] = {}
    """What these workers say that their host has of each such group."""


class ToolInfo(Record):
    name: str
    description: str = ""
    params: dict[str, Any]
    result: dict[str, Any] = {}
    capacity: int | None = None
    group: str | None = None
    rate: str | None = None
    confirm: bool = False
    idempotent: bool = False
    groups: list[str] = []
    """All the groups that a call takes from. `group` is the first."""
    queue: str | None = None
    order: Order = "fifo"
    locked: bool = False
    """Whether its calls take any lock."""
    undoable: bool = False


class GroupInfo(Record):
    name: str
    capacity: int
    slots: list[str] | None = None
    per_host: bool = False
    order: Order = "fifo"
    ageing: float = 300
    exclusive: bool = False


class Waiter(Record):
    job_id: str
    tool: str
    since: Time
    size: int = 1


class UseOverTime(Record):
    """The last day, or the part of it `since` the first use. A slot is busy from its grant to its release."""

    since: Time
    calls: int
    busy_seconds: float
    busy_share: float | None
    """Of the present capacity, from 0 to 1. None if there is no capacity."""
    mean_wait_seconds: float


class Disabled(Record):
    reason: str | None = None
    since: Time


class SlotUse(Record):
    name: str
    host: str | None = None
    job_id: str | None = None
    disabled: Disabled | None = None
    last_day: UseOverTime | None = None


class Use(Record):
    """Who has a lock and who waits for it. `waiters` is the front of a line of `waiting` jobs."""

    holders: list[Holder] = []
    waiters: list[Waiter] = []
    waiting: int = 0
    in_use: int = 0
    """Slots, of which one holder may have several."""
    capacity_set: bool = False
    """Whether `set_capacity` has overridden the app's number."""
    last_day: UseOverTime | None = None


class ToolUse(Use, ToolInfo):
    pass


class GroupUse(Use, GroupInfo):
    """Its `capacity` is what it can lend now: without disabled slots, and over all live hosts."""

    slot_use: list[SlotUse] = []


class HeldKey(Record):
    """A value of some tool's `lock_key`, cut to 100 characters, and how many jobs are in line for it."""

    key: str
    holder: Holder
    waiting: int = 0


class Inventory(Record):
    """`keys` has those held longest, out of `keys_held`."""

    tools: list[ToolUse]
    groups: list[GroupUse]
    keys: list[HeldKey] = []
    keys_held: int = 0


class WorkerInfo(Record):
    name: str
    pid: int
    pool: str
    concurrency: int
    queues: list[str]
    kinds: dict[str, list[str]]
    """Each kind's phases."""
    started_at: Time
    jobs: list[str] = []
    draining: bool = False
    host: str | None = None
    slots: dict[str, list[str]] = {}


class QueueInfo(Record):
    name: str
    depth: int
    """Steps that are ready for a worker."""
    oldest_seconds: float
    workers: int
