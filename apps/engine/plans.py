"""What one round makes of a snapshot: plan format 1, as docs/formats.md describes it."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field

from apps.engine.snapshot import Worker

# The code of a pending topology that this cluster could not hold even if it were empty and open.
NEVER_FITS = "never_fits"
# That of one whose room a repack is making, and of a draining worker that has room and waits for its turn.
REPACKING = "repacking"
NEXT_BATCH = "next_batch"
# The code of a topology that waits, or is evicted, because of a tenant's limit.
OVER_LIMIT = "over_limit"


class Cause(Struct, frozen=True, gc=False):
    """One cause that ruled supervisors out, such as `cpu`, `slots` or `blacklisted`."""

    cause: str
    supervisors: int
    needed: float | None = None
    most_free: float | None = None


class Breach(Struct, frozen=True, gc=False):
    """A limit that a topology would pass."""

    tenant: str  # its owner, or a tenant above that
    resource: str
    limit: float
    used: float  # by the work that goes before it
    requested: float


class Obstacle(Struct, frozen=True, omit_defaults=True, gc=False):
    """What stopped a pending topology. Its reason is built from this."""

    component: str | None = None
    unplaced: int = 0
    causes: list[Cause] = []
    shortfall: dict[str, float] = {}  # by resource: what it lacks beyond the free capacity
    places: int = 0  # how many of the unplaced executors have room
    with_room: int = 0  # on how many supervisors; `causes` account for all the others
    max_per_node: int | None = None
    min_worker_cpu: bool = False  # whether the CPU needed is that setting, and not what it asks for
    alone: bool = True  # false if the figures are for the room left once its other executors are placed
    round_robin: bool = False  # if so, the figures are for the supervisors that hold no other topology
    isolated_nodes: int | None = None  # and for at most this many of them
    limit: Breach | None = None


class Outcome(Struct, frozen=True, omit_defaults=True, gc=False):
    state: Literal["running", "pending", "invalid"]
    code: str | None = None
    reason: str | None = None
    score: float | None = None  # what put it at its place in the order; lower goes first
    obstacle: Obstacle | None = None


class Eviction(Struct, frozen=True, gc=False):
    topology: str
    for_: str | None = field(name="for")
    code: str
    reason: str


class Stuck(Struct, frozen=True, gc=False):
    supervisor: str
    port: int
    reason: str
    code: str = "no_room"  # or `next_batch`, `held`, `paused`, `killed` or `unschedulable`


class Move(Struct, frozen=True, gc=False):
    """A worker that left this slot by our own choice."""

    topology: str
    supervisor: str
    port: int
    to: str  # a supervisor
    cause: Literal["drain", "maintenance", "repack"]
    for_: str | None = field(default=None, name="for")  # the maintenance, or the topology that needs room


class Plan(Struct, frozen=True, kw_only=True, gc=False):
    format: Literal[1] = 1
    seconds: float
    order: list[str]
    topologies: dict[str, Outcome]
    workers: list[Worker]
    evictions: list[Eviction] = []
    released: list[str] = []
    stuck: list[Stuck] = []
    moves: list[Move] | UnsetType = UNSET  # unset if there are none

    @property
    def has_more_moves(self) -> bool:
        """Whether it leaves moves of our own choice to a later round."""
        return any(stuck.code == NEXT_BATCH for stuck in self.stuck) or bool(self.repacking)

    @property
    def repacking(self) -> list[str]:
        """The topologies that start once later rounds have finished making room for them."""
        return [key for key, outcome in self.topologies.items() if outcome.code == REPACKING]

    @property
    def running(self) -> set[str]:
        return {key for key, outcome in self.topologies.items() if outcome.state == "running"}
