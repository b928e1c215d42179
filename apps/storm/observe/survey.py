"""One poll's requests: the summaries every time, and a topology only when there is cause."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from msgspec import Struct

from apps.clusters import clock
from apps.engine.validation import InputError
from apps.storm.observe import replies
from apps.storm.observe.client import NoSuchRoute, ServerFault, StormUi, UiError, UiTimeout, UiUnavailable
from apps.storm.observe.readings import Reading, fingerprint, make_reading
from apps.storm.observe.text import plain

T = TypeVar("T")

REREAD_SECONDS = 300
REREAD_UNSETTLED_SECONDS = 30
# Topologies first read together would otherwise all fall due together.
MAX_TIMED_REREADS = 20
# Under an authorizer, every topology may be refused in every poll.
MAX_RETRIES = 10

Loads = dict[str, tuple[float, float]]  # supervisor id: the CPU and memory in use


class Failure(NamedTuple):
    retry_at: float
    cause: str

    def is_due(self, now: float) -> bool:
        return clock.due_at(self.retry_at, now, REREAD_SECONDS) <= now


class Memory(Struct):
    """What one poll leaves for the next, besides its readings."""

    loads: Loads = {}
    unread: dict[str, Failure] = {}
    owners_failure: str | None = None


@dataclass
class Survey:
    """What the UI said. `conf` and `owners` are None where it has no such route.

    `owners` is also None if that route failed, and `owners_failure` then says how.
    """

    version: str
    conf: replies.ClusterConf | None
    owners: list[replies.OwnerRow] | None
    supervisors: list[replies.SupervisorRow]
    topologies: list[replies.TopologyRow]
    owners_failure: str | None = None
    readings: dict[str, Reading] = field(default_factory=dict)
    unread: dict[str, Failure] = field(default_factory=dict)

    @property
    def memory(self) -> Memory:
        loads = {row.id: (row.used_cpu, row.used_mem) for row in self.supervisors}
        return Memory(loads, self.unread, self.owners_failure)


def take_survey(
    ui: StormUi,
    *,
    readings: dict[str, Reading],
    memory: Memory,
    now: float,
    on_read: Callable[[Reading | Failure], None],
) -> Survey:
    """`readings` and `memory` are the last poll's. `on_read` keeps a reading even if this poll then fails."""
    survey = _summaries(ui)
    survey.readings = {row.id: readings[row.id] for row in survey.topologies if row.id in readings}
    failed = sorted((memory.unread[row.id], row.id) for row in survey.topologies if row.id in memory.unread)
    retried = {name for failure, name in failed[:MAX_RETRIES] if failure.is_due(now)}
    survey.unread = {name: failure for failure, name in failed if name not in retried}
    done = set(survey.unread)

    def read(wanted: set[str]) -> None:
        for row in (row for row in survey.topologies if row.id in wanted and row.id not in done):
            done.add(row.id)
            result = _read_or_fail(ui, row, survey.readings.get(row.id), now, retry=row.id in retried)
            if isinstance(result, Failure):
                survey.unread[row.id] = result
            else:
                survey.readings[row.id] = result
            on_read(result)

    read(_changed(survey) | _due(survey, now) | retried)
    read(_contradicted(survey, memory.loads))
    if survey.unread:
        _forget_killed(ui, survey)
    return survey


def _summaries(ui: StormUi) -> Survey:
    version = _leader_version(ui)
    conf = _optional(ui, replies.ClusterConf, "cluster", "configuration")
    owners, owners_failure = None, None
    try:
        owners = _optional(ui, replies.Owners, "owner-resources")
    except ServerFault as error:  # one bad pool breaks this route, and no other
        owners_failure = str(error)
    return Survey(
        version=version,
        conf=conf,
        owners=owners.owners if owners else None,
        supervisors=ui.get(replies.Supervisors, "supervisor", "summary").supervisors,
        topologies=_topologies(ui),
        owners_failure=owners_failure,
    )


def _topologies(ui: StormUi) -> list[replies.TopologyRow]:
    return ui.get(replies.Topologies, "topology", "summary").topologies


def _leader_version(ui: StormUi) -> str:
    """A Nimbus that has restarted answers before it leads, and says that nothing has workers."""
    summary = _optional(ui, replies.Nimbuses, "nimbus", "summary")
    if summary is None:
        return ""
    for nimbus in summary.nimbuses:
        if nimbus.status == "Leader":
            return plain(nimbus.version, 40)
    raise UiUnavailable("No Nimbus is the leader, so Storm does not know where its workers are.")


def _optional(ui: StormUi, shape: type[T], *segments: str) -> T | None:
    try:
        return ui.get(shape, *segments)
    except NoSuchRoute:
        return None


def _read_or_fail(
    ui: StormUi, row: replies.TopologyRow, earlier: Reading | None, now: float, *, retry: bool
) -> Reading | Failure:
    """Raises UiError if the fault is not this topology's alone."""
    try:
        return _read(ui, row, earlier, now)
    except UiTimeout as error:
        _topologies(ui)  # whether anything answers
        # Each try holds up Nimbus and the poll, but one pause of Nimbus must not cost minutes of figures.
        return Failure(now + REREAD_SECONDS if retry else now, str(error))
    except UiUnavailable:
        raise
    except (UiError, InputError) as error:
        return Failure(now, plain(str(error), 500))


def _read(ui: StormUi, row: replies.TopologyRow, earlier: Reading | None, now: float) -> Reading:
    page = ui.get(replies.TopologyPage, "topology", row.id)
    graph: replies.Graph = {}
    if page.workers:
        try:
            graph = ui.get(replies.Graph, "topology", row.id, "visualization")
        except UiUnavailable:
            raise
        except UiError:
            pass  # the page alone gives an estimate, and the reading says that it is one
    return make_reading(row, page, graph, earlier=earlier, now=now)


def _changed(survey: Survey) -> set[str]:
    known = survey.readings
    return {r.id for r in survey.topologies if r.id not in known or known[r.id].summary != fingerprint(r)}


def _due(survey: Survey, now: float) -> set[str]:
    due = sorted(
        (_reread_at(reading, now), name)
        for name, reading in survey.readings.items()
        if name not in survey.unread
    )
    return {name for moment, name in due[:MAX_TIMED_REREADS] if moment <= now}


def _reread_at(reading: Reading, now: float) -> float:
    wait = REREAD_SECONDS if reading.settled else REREAD_UNSETTLED_SECONDS
    return clock.due_at(reading.read_at + wait, now, wait)


def _contradicted(survey: Survey, earlier: Loads) -> set[str]:
    """Topologies whose workers seem to have moved, which can leave their own summaries as they were.

    The signs are a slot that two topologies claim, and a supervisor that has gone, or whose load has
    changed to something that the readings do not explain.
    """
    claims: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
    charged: defaultdict[str, float] = defaultdict(float)
    for name, reading in survey.readings.items():
        for worker in reading.workers:
            claims[worker.supervisor, worker.port].add(name)
            charged[worker.supervisor] += (worker.cpu or 0) + (worker.memory or 0)
    loads = survey.memory.loads
    odd = {
        supervisor
        for supervisor, amount in charged.items()
        if loads.get(supervisor) != earlier.get(supervisor)
        and abs(sum(loads.get(supervisor, ())) - amount) > 0.01
    }
    return {
        name
        for (supervisor, _), names in claims.items()
        if supervisor in odd or len(names) > 1
        for name in names
    }


def _forget_killed(ui: StormUi, survey: Survey) -> None:
    """Storm answers 500 for a topology that is gone, as for any fault, so only the summary can tell."""
    alive = {row.id for row in _topologies(ui)}
    killed = survey.unread.keys() - alive
    survey.topologies = [row for row in survey.topologies if row.id not in killed]
    for name in killed:
        del survey.unread[name]
        survey.readings.pop(name, None)
