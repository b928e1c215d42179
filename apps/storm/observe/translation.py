"""Puts a survey together as a snapshot."""

from collections import defaultdict
from itertools import chain, islice

import msgspec
from msgspec.structs import replace

from apps.engine.snapshot import Settings, Snapshot, Status, Supervisor, Tenant, Worker
from apps.engine.validation import parse_snapshot
from apps.storm.files.schedulers import DEFAULT_SCHEDULER, SCHEDULERS, STRATEGIES, short_name
from apps.storm.observe.gaps import Gap
from apps.storm.observe.replies import ClusterConf, OwnerRow, SupervisorRow, generic_resources
from apps.storm.observe.survey import Survey
from apps.storm.observe.text import plain

FIRST_PORT = 6700
STATUSES: dict[str, Status] = {"INACTIVE": "inactive", "KILLED": "killed", "REBALANCING": "rebalancing"}
MODELLED_SCHEDULERS = {"ResourceAwareScheduler", "MultitenantScheduler"}


def to_snapshot(survey: Survey, name: str) -> Snapshot:
    """Raises InputError if the cluster is past the limits of a snapshot."""
    conf = survey.conf or ClusterConf()
    workers = _workers(survey)
    snapshot = Snapshot(
        format=1,
        name=name,
        scheduler=SCHEDULERS.get(scheduler_name(survey), "resource-aware"),
        settings=Settings(
            min_worker_cpu=conf.min_worker_cpu or 0,
            priority_strategy=STRATEGIES.get(_class_name(conf.priority_strategy), "default"),
        ),
        supervisors=_supervisors(survey, workers, conf.ports or []),
        tenants=sorted(filter(None, map(_tenant, survey.owners or [])), key=lambda tenant: tenant.name),
        topologies=[
            replace(
                survey.readings[row.id].topology,
                uptime=max(row.uptime_seconds, 0),
                status=STATUSES.get(row.status),
            )
            for row in sorted(survey.topologies, key=lambda row: row.id)
            if row.id in survey.readings
        ],
        workers=workers,
        suspect=sorted({row.host for row in survey.supervisors if row.blacklisted}),
    )
    return parse_snapshot(msgspec.to_builtins(snapshot))


def scheduler_name(survey: Survey) -> str:
    """Nimbus's scheduler class. Only the resource-aware one reports guarantees and supervisors' loads."""
    if survey.conf and survey.conf.scheduler:
        return _class_name(survey.conf.scheduler)
    guaranteed = any(_amount(owner.cpu_guarantee) is not None for owner in survey.owners or [])
    loaded = any(row.used_cpu for row in survey.supervisors)
    return "ResourceAwareScheduler" if guaranteed or loaded else DEFAULT_SCHEDULER


def cluster_gaps(survey: Survey) -> list[Gap]:
    rows = survey.supervisors
    reporting = {row.id for row in rows}
    found = {
        Gap.CONFIGURATION: survey.conf is None,
        Gap.SCHEDULER: scheduler_name(survey) not in MODELLED_SCHEDULERS,
        Gap.GUARANTEES: survey.owners is None and not survey.owners_failure,
        Gap.GENERIC_GUARANTEES: any(generic_resources(row.total_generic_resources) for row in rows),
        Gap.BLACKLIST: any(row.blacklisted is None for row in rows),
        Gap.SILENT_SUPERVISOR: any(reading.hosts.keys() - reporting for reading in survey.readings.values()),
    }
    return [gap for gap, missing in found.items() if missing]


def _class_name(qualified: str | None) -> str:
    return plain(short_name(qualified), 100)


def _workers(survey: Survey) -> list[Worker]:
    """A poll is not atomic, so two topologies may claim a slot. The later reading has it."""
    slots = {
        (worker.supervisor, worker.port): worker
        for reading in sorted(survey.readings.values(), key=lambda reading: reading.read_at)
        for worker in reading.workers
    }
    return [slots[slot] for slot in sorted(slots)]


def _supervisors(survey: Survey, workers: list[Worker], usual_ports: list[int]) -> list[Supervisor]:
    used: defaultdict[str, set[int]] = defaultdict(set)
    for worker in workers:
        used[worker.supervisor].add(worker.port)
    # Workers outlive their supervisor, and Nimbus counts them for as long as they send heartbeats.
    rows = {
        name: SupervisorRow(id=name, host=host, slots_total=0)
        for reading in survey.readings.values()
        for name, host in reading.hosts.items()
        if name in used
    } | {row.id: row for row in survey.supervisors}
    return [
        Supervisor(
            id=name,
            host=row.host,
            ports=_ports(used[name], row.slots_total, usual_ports),
            cpu=row.total_cpu,
            memory=row.total_mem,
            resources=generic_resources(row.total_generic_resources),
        )
        for name, row in sorted(rows.items())
    ]


def _ports(used: set[int], slots: int, usual: list[int]) -> list[int]:
    """The UI numbers only the ports in use. The rest are taken to be those in Nimbus's own configuration."""
    taken = used.union(usual)
    spare = chain(
        (port for port in dict.fromkeys(usual) if port not in used),
        (port for port in range(FIRST_PORT, 65536) if port not in taken),
    )
    return sorted([*used, *islice(spare, max(slots - len(used), 0))])


def _tenant(owner: OwnerRow) -> Tenant | None:
    cpu, memory, isolated = map(_amount, (owner.cpu_guarantee, owner.memory_guarantee, owner.isolated_nodes))
    if cpu is None and memory is None and isolated is None:
        return None
    return Tenant(
        name=owner.owner,
        cpu=cpu or 0,
        memory=memory or 0,
        isolated_nodes=int(isolated or 0),
        empty_pool=isolated == 0,
    )


def _amount(value: float | str | None) -> float | None:
    return None if isinstance(value, str) or value is None or value < 0 else value
