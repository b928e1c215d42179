"""The demo's past: a week of seeded events, put through the real services and engine on a simulated clock."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from django.db import transaction
from msgspec.structs import replace

from apps.accounts.models import Account
from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.clusters.services.lifecycle import create_sandbox
from apps.dashboard.demo.cluster import demo_snapshot
from apps.engine import changes as ops
from apps.engine.snapshot import Snapshot, Topology
from apps.reports.services.prices import set_price
from apps.scheduling.models import TenantRequest
from apps.scheduling.services.requests import ask
from apps.scheduling.services.rounds import run_round

DAYS = 7
SEED = 11
DAYTIME = (
    "bid-stream",
    "index-updates",
    "authorizations",
    "card-scoring",
    "feed-ranking",
    "courier-positions",
)
RATES = {
    "core_hour": Decimal("0.03"),
    "gib_hour": Decimal("0.004"),
    "revocable_core_hour": Decimal("0.01"),
    "revocable_gib_hour": Decimal("0.001"),
    "guarantee_core_hour": Decimal("0.005"),
}


class Event(NamedTuple):
    hour: float  # since the week began
    actor: str
    note: str
    changes: list[ops.Change]


@transaction.atomic
def create_demo(now: datetime) -> Cluster:
    """The week ends with the hosts, guarantees and topologies of `demo_snapshot`."""
    start, snapshot = now - timedelta(DAYS), demo_snapshot()
    cluster = create_sandbox(snapshot=snapshot, actor="demo", now=start)
    set_price(cluster=cluster, currency="USD", rates=RATES, actor="demo", now=start)
    broken = [ops.CloseHost(host, "blacklist", "Waiting for a new disk") for host in snapshot.blacklist]
    edit(cluster=cluster, changes=broken, actor="demo", now=start)
    run_round(cluster.pk, now=start)
    chance = random.Random(SEED)
    for event in sorted([*_days(snapshot, chance), *_incidents(snapshot)], key=lambda event: event.hour):
        at = start + timedelta(hours=event.hour)
        edit(cluster=cluster, changes=event.changes, actor=event.actor, note=event.note, now=at)
        run_round(cluster.pk, now=at)
    _plans(cluster, now)
    return cluster


def _plans(cluster: Cluster, now: datetime) -> None:
    """A reservation for a weekend that is still to come, and a request that waits."""
    friday = (now + timedelta((3 - now.weekday()) % 7 + 1)).replace(
        hour=18, minute=0, second=0, microsecond=0
    )
    sale = ops.AddReservation(
        "ads", friday + timedelta(hours=62), 6000, 180 * 1024, friday, reason="Weekend sale"
    )
    edit(cluster=cluster, changes=[sale], actor="demo", now=now)
    run_round(cluster.pk, now=now)
    more = TenantRequest(cluster=cluster, tenant="growth", kind="guarantee", cpu=6000, memory=180 * 1024)
    more.reason = "Our experiments wait for room every day"
    ask(Account(username="demo", tenant="growth"), more, now=now)


def _days(snapshot: Snapshot, chance: random.Random) -> Iterator[Event]:
    """Each night the busiest streams shrink, and a batch job takes some of the room."""
    topologies = {topology.id: topology for topology in snapshot.topologies}
    streams = [topologies[name] for name in DAYTIME]
    for day in range(DAYS):
        dusk, dawn = 24 * day + chance.uniform(6, 8), 24 * day + chance.uniform(16, 18)
        batch = replace(
            _scaled(topologies["ledger-sync"], chance.uniform(0.5, 1)),
            id=f"settlement-{day + 1}",
            name="settlement",
            uptime=0,
        )
        shrunk = [_resize(_scaled(stream, chance.uniform(0.15, 0.4))) for stream in streams]
        yield Event(dusk, "autoscaler", "Night traffic", shrunk)
        yield Event(dusk + chance.uniform(2, 4), "nightly jobs", "Daily settlement", [ops.Submit(batch)])
        yield Event(dawn, "autoscaler", "Day traffic", [ops.Kill(batch.id), *map(_resize, streams)])


def _incidents(snapshot: Snapshot) -> Iterator[Event]:
    lost = [supervisor for supervisor in snapshot.supervisors if supervisor.rack == "rack-c"][:12]
    yield Event(
        45, "demo", "A switch failed in rack-c", [ops.RemoveSupervisor(supervisor.id) for supervisor in lost]
    )
    yield Event(
        49.5, "demo", "The switch is replaced", [ops.PutSupervisor(supervisor) for supervisor in lost]
    )

    host = snapshot.supervisors[3].host
    yield Event(82, "demo", "Kernel update", [ops.CloseHost(host, "drain", "Kernel update")])
    yield Event(84, "demo", "Kernel updated", [ops.OpenHost(host)])

    growth = next(tenant for tenant in snapshot.tenants if tenant.name == "growth")
    yield Event(
        93, "demo", "Campaign launch", [ops.SetGuarantee("growth", 4 * growth.cpu, 4 * growth.memory)]
    )
    yield Event(122, "demo", "The campaign is over", [ops.SetGuarantee("growth", growth.cpu, growth.memory)])

    yield Event(132, "demo", "Change freeze", [ops.SetSettings(hold=True)])
    ledger = next(topology for topology in snapshot.topologies if topology.id == "ledger-sync")
    audit = replace(_scaled(ledger, 1.5), id="year-end-audit", name="year-end-audit", uptime=0)
    yield Event(133, "demo", "Requested by finance", [ops.Submit(audit)])
    yield Event(141, "demo", "The freeze is over", [ops.SetSettings(hold=False)])
    yield Event(146, "demo", "The audit is done", [ops.Kill(audit.id)])


def _scaled(topology: Topology, factor: float) -> Topology:
    components = [replace(c, executors=max(1, round(c.executors * factor))) for c in topology.components]
    return replace(topology, components=components)


def _resize(topology: Topology) -> ops.Change:
    return ops.EditTopology(topology.id, components=topology.components)
