"""What the Revocable page and the API show."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Case, Count, F, Q, QuerySet, Sum, When

from apps.clusters.models import Cluster
from apps.mesos.amounts import Amounts
from apps.mesos.models import FIGURES, Agent, Container, Revocation, Sample, Source
from apps.scheduling.models import Event

# Nimbus carries out a plan some seconds after it is made.
EFFECT_WITHIN = timedelta(minutes=2)


@dataclass(frozen=True)
class Totals:
    pool: Amounts
    allocated: Amounts
    estimate: Amounts
    lent: Amounts
    used: Amounts
    agents: dict[str, int]  # by state


def source(*, cluster: Cluster) -> Source:
    """An unsaved one with the defaults, if Mesos was never set up."""
    return Source.objects.filter(cluster=cluster).first() or Source(cluster=cluster)


def totals(*, cluster: Cluster, agent_id: int | None = None) -> Totals:
    found = cluster.agents.filter(pk=agent_id) if agent_id else cluster.agents.all()
    columns = [f"{name}_{resource}" for name in FIGURES for resource in ("cpu", "memory")]
    sums = found.aggregate(*(Sum(column) for column in columns))
    used = cluster.supervisors.filter(host__in=found.values("host")).aggregate(
        cpu=Sum("best_effort_cpu", default=0), memory=Sum("best_effort_memory", default=0)
    )
    states = dict(found.values_list("state").annotate(Count("pk")))
    return Totals(
        **{
            n: Amounts.from_columns(sums[f"{n}_cpu__sum"] or 0, sums[f"{n}_memory__sum"] or 0)
            for n in FIGURES
        },
        used=Amounts.from_columns(used["cpu"], used["memory"]),
        agents={state: states.get(state, 0) for state in Agent.State.values},
    )


def agents(*, cluster: Cluster) -> QuerySet[Agent]:
    simulator = "cluster__mesos_source__simulator"
    simulated = Q(**{f"{simulator}__gt": ""}, address__startswith=F(simulator))
    return cluster.agents.annotate(simulated=Case(When(simulated, True), default=False)).order_by(
        "host", "pk"
    )


def containers(*, cluster: Cluster) -> QuerySet[Container]:
    found = Container.objects.filter(agent__cluster=cluster).prefetch_related("agent")
    return found.order_by("agent__host", "framework", "executor", "pk")


def samples(
    *, cluster: Cluster, agent_id: int | None = None, since: datetime | None = None
) -> QuerySet[Sample]:
    found = cluster.mesos_samples.filter(agent=agent_id).order_by("at")
    return found.filter(at__gte=since) if since else found


def revocations(*, cluster: Cluster) -> QuerySet[Revocation]:
    return cluster.revocations.all()


def with_events(*, cluster: Cluster, revocations: Iterable[Revocation]) -> list[Revocation]:
    """Sets each one's `events`: what the next round did to the topologies that it left without room."""
    rows = list(revocations)
    if not (exposing := [row for row in rows if row.exposed]):
        return rows
    events = Event.objects.select_related("round").filter(
        round__cluster=cluster,
        round__revision__gte=min(row.revision for row in exposing),
        round__at__lte=max(row.at for row in exposing) + EFFECT_WITHIN,
        topology__in={topology for row in exposing for topology in row.exposed},
        stopped_workers__gt=0,
    )
    for row in exposing:
        first: dict[str, Event] = {}
        for event in events:
            follows = event.round.revision >= row.revision and event.round.at <= row.at + EFFECT_WITHIN
            if follows and event.topology in row.exposed:
                first.setdefault(event.topology, event)
        row.events = list(first.values())
    return rows
