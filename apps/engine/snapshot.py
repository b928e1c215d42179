"""A whole cluster at one moment: snapshot format 1, as docs/formats.md describes it.

Snapshots are cached and share their parts, so records are frozen: `msgspec.structs.replace` edits a copy.
Leave the lists and dicts in them unchanged too.
"""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field
from msgspec.structs import force_setattr

MEGABYTE = 1024 * 1024
MAX_BYTES = 64 * MEGABYTE
MAX_RECORD_BYTES = 4 * MEGABYTE  # without white space, and without the records that it lists
MAX_SUPERVISORS = 100_000
MAX_COMPONENTS = 1_000
MAX_EXECUTORS = 2_000_000
MAX_LEVELS = 8  # of a tree of tenants, counting its top
MAX_MOVES = 10_000  # of one repack
MAX_AMOUNT = 100_000_000
MAX_INTEGER = 2**31 - 1
HOST_LISTS = ("blacklist", "suspect", "draining")
LIST_LIMITS = {  # by field of a snapshot: the most items, and what they are called
    "supervisors": (MAX_SUPERVISORS, "supervisors"),
    "tenants": (100_000, "tenants"),
    "topologies": (20_000, "topologies"),
    "workers": (MAX_EXECUTORS, "workers"),
    **dict.fromkeys(HOST_LISTS, (100_000, "hosts")),
}

Name = Annotated[str, Meta(min_length=1, max_length=255)]
Amount = Annotated[float, Meta(ge=0, le=MAX_AMOUNT)]
Count = Annotated[int, Meta(ge=1, le=MAX_EXECUTORS)]
NodeCount = Annotated[int, Meta(ge=0, le=MAX_SUPERVISORS)]
Priority = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
Uptime = Annotated[float, Meta(ge=0, le=MAX_INTEGER)]
Share = Annotated[float, Meta(ge=0, le=1)]
MoveCount = Annotated[int, Meta(ge=0, le=MAX_MOVES)]
Timeout = Annotated[int, Meta(ge=1, le=86_400)]
Hosts = Annotated[list[Name], Meta(max_length=MAX_SUPERVISORS)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Resources = dict[Name, Amount]
Traffic = dict[Name, dict[Name, Amount]]  # tuples a second, by source and then target component
Scheduler = Literal["resource-aware", "multitenant"]
Strategy = Literal["default", "fifo", "generic"]
Kind = Literal["spout", "bolt", "system"]
Status = Literal["inactive", "killed", "rebalancing"]
Sentence = Annotated[str, Meta(min_length=1, max_length=1000)]


def milli(amount: float) -> int:
    """An amount in whole thousandths, in which all arithmetic is exact."""
    return round(amount * 1000)


def rounded(amount: float) -> float:
    return round(amount * 1000) / 1000


def rounded_each(amounts: dict[str, float]) -> dict[str, float]:
    return {name: rounded(amount) for name, amount in amounts.items()}


class Record(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Records hold no cycles, and a large cluster has enough of them to slow the collector."""

    def _round(self, *fields: str) -> None:
        """Rounds these amounts, or dicts of amounts, while the record is being built."""
        for name in fields:
            value = getattr(self, name)
            if isinstance(value, (int, float)):
                force_setattr(self, name, rounded(value))
            elif value:
                force_setattr(self, name, rounded_each(value))

    def _unset_if_none(self, *fields: str) -> None:
        """JSON leaves out what is unset, so programs that do not know these fields never meet them."""
        for name in fields:
            if getattr(self, name) is None:
                force_setattr(self, name, UNSET)


class Limit(Record, frozen=True, omit_defaults=True):
    """The most that a tenant and those below it may run. A resource left out is uncapped."""

    cpu: Amount | None = None
    memory: Amount | None = None
    resources: Resources = {}

    def __post_init__(self) -> None:
        self._round("cpu", "memory", "resources")

    @classmethod
    def of(cls, amounts: dict[str, float]) -> "Limit":
        others = {name: most for name, most in amounts.items() if name not in ("cpu", "memory")}
        return cls(amounts.get("cpu"), amounts.get("memory"), others)

    @property
    def amounts(self) -> dict[str, float]:
        """By resource, for those that it caps."""
        named = {"cpu": self.cpu, "memory": self.memory, **self.resources}
        return {name: amount for name, amount in named.items() if amount is not None}


class Settings(Record, frozen=True):
    min_worker_cpu: Amount = 0
    priority_strategy: Strategy = "default"
    hold: bool = False
    drain_batch: Count | None = None
    default_limit: Limit | UnsetType | None = UNSET  # never None once built, nor are those below
    max_restarting: Share | UnsetType | None = UNSET
    repack_moves: MoveCount | UnsetType | None = UNSET
    restart_timeout: Timeout | UnsetType | None = UNSET  # seconds; it does not affect a plan
    moves_paused: bool | UnsetType = UNSET  # while a moved worker is overdue

    def __post_init__(self) -> None:
        self._unset_if_none("default_limit", "max_restarting", "repack_moves", "restart_timeout")
        if not self.moves_paused:
            force_setattr(self, "moves_paused", UNSET)
        self._round("min_worker_cpu")


class Supervisor(Record, frozen=True, omit_defaults=True):
    id: Name
    host: Name
    ports: list[Port]
    cpu: Amount
    memory: Amount
    rack: Name = "default"
    resources: Resources = {}
    revocable: dict[Literal["cpu", "memory"], Amount] = {}

    def __post_init__(self) -> None:
        self._round("cpu", "memory", "resources", "revocable")


class Tenant(Record, frozen=True):
    name: Name
    cpu: Amount = 0
    memory: Amount = 0
    resources: Resources = {}
    isolated_nodes: NodeCount = 0
    # True makes an `isolated_nodes` of 0 a pool. Otherwise it is unset, so that JSON leaves it out.
    empty_pool: bool | UnsetType = UNSET
    parent: Name | UnsetType | None = UNSET  # never None once built, nor is `limit`
    limit: Limit | UnsetType | None = UNSET

    @property
    def amounts(self) -> dict[str, float]:
        """The guarantee, by resource."""
        return {"cpu": self.cpu, "memory": self.memory, **self.resources}

    @property
    def has_pool(self) -> bool:
        """Whether the multitenant scheduler keeps its topologies out of the default pool."""
        return bool(self.isolated_nodes or self.empty_pool)

    def __post_init__(self) -> None:
        if self.isolated_nodes or not self.empty_pool:
            force_setattr(self, "empty_pool", UNSET)
        self._unset_if_none("parent", "limit")
        self._round("cpu", "memory", "resources")


class SharedRegion(Record, frozen=True, omit_defaults=True):
    on_heap: Amount = 0
    off_heap_worker: Amount = 0
    off_heap_node: Amount = 0

    def __post_init__(self) -> None:
        self._round("on_heap", "off_heap_worker", "off_heap_node")


class Component(Record, frozen=True, omit_defaults=True):
    id: Name
    executors: Count
    kind: Kind | None = None  # never None once built
    cpu: Amount = 10
    on_heap: Amount = 128
    off_heap: Amount = 0
    resources: Resources = {}
    inputs: list[Name] = []
    shared_memory: list[Name] = []
    max_per_node: Count | None = None
    incompatible: list[Name] = []

    def __post_init__(self) -> None:
        force_setattr(self, "kind", self.kind or ("bolt" if self.inputs else "spout"))
        self._round("cpu", "on_heap", "off_heap", "resources")


Components = Annotated[list[Component], Meta(min_length=1, max_length=MAX_COMPONENTS)]


class Topology(Record, frozen=True, omit_defaults=True):
    id: Name
    owner: Name
    components: Components
    name: Name = ""  # the id, unless given
    priority: Priority = 29
    uptime: Uptime = 0
    best_effort: bool = False
    max_heap: Amount = 768
    one_executor_per_worker: bool = False
    one_component_per_worker: bool = False
    favored_hosts: list[Name] = []
    unfavored_hosts: list[Name] = []
    shared_memory: dict[Name, SharedRegion] = {}
    workers: Count = 1
    isolated_nodes: NodeCount | None = None
    round_robin: bool = False
    traffic: Traffic = {}
    status: Status | None = None  # in Storm; None if it is active, or nobody has said
    warnings: list[Sentence] = []
    unschedulable: Sentence | None = None  # why no plan may give it a new worker

    def __post_init__(self) -> None:
        force_setattr(self, "name", self.name or self.id)
        self._round("max_heap", "uptime")

    @property
    def executors(self) -> int:
        return sum(component.executors for component in self.components)

    @property
    def queue_key(self) -> tuple[int, float, str]:
        """Sorts a tenant's queue: by priority, then longest uptime, then id."""
        return self.priority, -self.uptime, self.id


class Worker(Record, frozen=True, omit_defaults=True):
    topology: Name
    supervisor: Name
    port: Port
    executors: Annotated[dict[Name, Count], Meta(min_length=1)]
    # What the cluster reports for this worker; each replaces the computed charge.
    cpu: Amount | None = None
    memory: Amount | None = None
    restarting: bool = False  # it has its slot, and does not work yet

    def __post_init__(self) -> None:
        if self.cpu is not None or self.memory is not None:
            self._round("cpu", "memory")


class Maintenance(Record, frozen=True, omit_defaults=True):
    """What the planner needs to know of a rolling maintenance. It closes no host by itself."""

    name: Name
    draining: Hosts = []  # those of the snapshot's draining hosts that it has taken out
    patched: Hosts = []
    to_come: Hosts = []
    max_restarting: Share = 0.1
    paused: bool = False


class Reserved(Record, frozen=True, omit_defaults=True):
    """The part of an exported guarantee that is a reservation. The planner does not read it."""

    tenant: Name
    cpu: Amount = 0
    memory: Amount = 0
    limit: Limit | None = None  # as it was, if the reservation has lifted it
    whole: bool = False  # the tenant has no guarantee besides

    def __post_init__(self) -> None:
        self._round("cpu", "memory")


class RepackMove(Record, frozen=True):
    """A worker, and the supervisor that it is to go to."""

    topology: Name
    supervisor: Name
    port: Port
    executors: Annotated[dict[Name, Count], Meta(min_length=1)]
    to: Name

    def is_of(self, worker: Worker) -> bool:
        """Whether the worker now in its slot is still that one."""
        return (worker.topology, worker.executors) == (self.topology, self.executors)


RepackMoves = Annotated[list[RepackMove], Meta(max_length=MAX_MOVES)]


class Repack(Record, frozen=True):
    """Moves that an operator has agreed to, so that a waiting topology starts."""

    topology: Name
    moves: RepackMoves


class Snapshot(Record, frozen=True, kw_only=True):
    format: Literal[1]
    name: str
    scheduler: Scheduler = "resource-aware"
    settings: Settings = field(default_factory=Settings)
    supervisors: list[Supervisor] = []
    tenants: list[Tenant] = []
    topologies: list[Topology] = []
    workers: list[Worker] = []
    blacklist: list[Name] = []
    suspect: list[Name] = []
    draining: list[Name] = []
    maintenances: list[Maintenance] | UnsetType = UNSET
    repacks: list[Repack] | UnsetType = UNSET
    reserved: list[Reserved] | UnsetType = UNSET

    def __post_init__(self) -> None:
        if not self.maintenances:
            force_setattr(self, "maintenances", UNSET)
        if not self.repacks:
            force_setattr(self, "repacks", UNSET)

    @property
    def hosts_to_come(self) -> list[str]:
        """Those that a maintenance has still to take out. A worker that goes there must move again."""
        return [host for maintenance in self.maintenances or () for host in maintenance.to_come]
