"""Decides what each host lends, tells the scheduler, and records every loan that shrank."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import F, Q

from apps.clusters.database import keep_newest
from apps.clusters.models import Cluster
from apps.clusters.services.loans import set_loans
from apps.mesos.amounts import Amounts
from apps.mesos.config import Config, Override
from apps.mesos.models import FIGURES, Agent, Container, Revocation

REVOCATIONS_KEPT = 1000

Why = tuple[Revocation.Cause, str]
Causes = dict[int, Why]  # by agent

_SETTINGS: Why = (Revocation.Cause.SETTINGS, "An admin changed the agents or their estimator.")
_DERIVED = ["host", "has_supervisor", "state", "reason", "grace_ends"] + [
    f"{name}_{resource}" for name in (*FIGURES, "offer") for resource in ("cpu", "memory")
]


def lend(*, cluster: Cluster, config: Config, now: datetime, causes: Causes | None = None) -> None:
    """Call it under the cluster's lock."""
    old = {loan.host: Amounts.from_columns(loan.cpu, loan.memory) for loan in cluster.loans.all()}
    new, whys = settle_agents(cluster=cluster, config=config, now=now, causes=causes or {})
    set_loans(cluster=cluster, loans={host: (each.cpu, each.memory) for host, each in new.items()}, now=now)
    record_revocations(cluster=cluster, old=old, new=new, whys=whys, now=now)


def settle_agents(
    *, cluster: Cluster, config: Config, now: datetime, causes: Causes
) -> tuple[dict[str, Amounts], dict[str, Why]]:
    """Stores each agent's state and what it lends. Returns each host's loan, and why any is smaller."""
    # Fresh agents first, so that of two rows for one agent it is the stale one that is the duplicate.
    agents = sorted(cluster.agents.all(), key=lambda agent: (agent.stale_since is not None, agent.pk))
    stored = {agent.pk: _derived(agent) for agent in agents}
    lenders = _place(cluster, config, agents)
    first: dict[tuple[str, str], Agent] = {}
    for agent in agents:
        original = first.setdefault((agent.hostname, agent.mesos_id), agent) if agent.mesos_id else agent
        _set_state(agent, original, grace=timedelta(seconds=config.grace), now=now)
    overloads = {a.host: a.tracking.overload.reason for a in agents if a.tracking.overload and _counts(a)}
    loans: dict[str, Amounts] = defaultdict(Amounts)
    whys: dict[str, Why] = {}
    for agent in agents:
        lent, lends = agent.lent, agent.pk in lenders
        agent.lent = agent.offer if lends and _counts(agent) and agent.host not in overloads else Amounts()
        if lends:
            loans[agent.host] += agent.lent
        if lent - agent.lent:
            whys[agent.host] = _why(agent, overloads.get(agent.host), causes) if lends else _SETTINGS
    changed = [agent for agent in agents if _derived(agent) != stored[agent.pk]]
    Agent.objects.bulk_create(changed, update_conflicts=True, unique_fields=["id"], update_fields=_DERIVED)
    expired = [agent.pk for agent in agents if not _counts(agent)]
    Container.objects.filter(agent__in=expired).delete()
    return dict(loans), whys


def _derived(agent: Agent) -> list[object]:
    return [getattr(agent, name) for name in _DERIVED]


def _place(cluster: Cluster, config: Config, agents: list[Agent]) -> set[int]:
    """Finds each agent's host. Returns the agents whose estimate is that host's revocable capacity."""
    supervised = set(cluster.supervisors.values_list("host", flat=True))
    # A loan outlasts a supervisor's restart, or its workers would be revoked as it came back.
    hosts = supervised | set(cluster.loans.values_list("host", flat=True))
    spellings = {host.lower(): host for host in sorted(hosts)}
    overrides = config.overrides_by_agent()
    lenders = set()
    for agent in agents:
        override = overrides.get(agent.hostname.lower()) or Override(agent.hostname)
        name = override.host or agent.hostname
        agent.host = name if name in hosts else spellings.get(name.lower(), name)
        agent.has_supervisor = agent.host in supervised
        if agent.host in hosts and agent.seen_at and (override.estimator or config.estimator).kind != "none":
            lenders.add(agent.pk)
    return lenders


def _set_state(agent: Agent, original: Agent, *, grace: timedelta, now: datetime) -> None:
    agent.grace_ends = None
    if original is not agent:
        agent.state, agent.reason = Agent.State.DUPLICATE, f"This is the same agent as {original.address}."
    elif agent.stale_since:
        agent.state, agent.reason = Agent.State.STALE, agent.problem
        if agent.seen_at and now < agent.stale_since + grace:
            agent.grace_ends = agent.stale_since + grace
    elif agent.tracking.overload:
        agent.state, agent.reason = Agent.State.OVERLOADED, agent.tracking.overload.reason
    else:
        agent.state, agent.reason = Agent.State.LIVE if agent.seen_at else Agent.State.WAITING, ""
    if not _counts(agent):
        agent.pool = agent.allocated = agent.estimate = agent.offer = Amounts()


def _counts(agent: Agent) -> bool:
    """Whether its last answer still stands."""
    return agent.state in (Agent.State.LIVE, Agent.State.OVERLOADED) or agent.grace_ends is not None


def _why(agent: Agent, overload: str | None, causes: Causes) -> Why:
    if overload:
        return Revocation.Cause.LOAD, overload
    if not _counts(agent):
        return Revocation.Cause.STALE, f"The agent was stale for the whole grace period. {agent.reason}"
    return causes.get(agent.pk, _SETTINGS)


def record_revocations(
    *, cluster: Cluster, old: dict[str, Amounts], new: dict[str, Amounts], whys: dict[str, Why], now: datetime
) -> None:
    shrunk = [host for host in sorted(old) if old[host] - new.get(host, Amounts())]
    if not shrunk:
        return
    exposed = _best_effort_over_capacity(cluster, shrunk)
    rows = []
    for host in shrunk:
        cause, reason = whys.get(host, _SETTINGS)
        row = Revocation(
            cluster=cluster, at=now, host=host, cause=cause, reason=reason, revision=cluster.revision
        )
        row.before, row.after, row.exposed = old[host], new.get(host, Amounts()), exposed[host]
        rows.append(row)
    Revocation.objects.bulk_create(rows)
    keep_newest(cluster.revocations.all(), REVOCATIONS_KEPT)


def _best_effort_over_capacity(cluster: Cluster, hosts: list[str]) -> dict[str, list[str]]:
    """The best-effort topologies on each host's supervisors that now hold more than they may."""
    overdrawn = cluster.supervisors.filter(
        Q(used_cpu__gt=F("cpu") + F("revocable_cpu"))
        | Q(used_memory__gt=F("memory") + F("revocable_memory")),
        host__in=hosts,
    )
    workers = cluster.workers.filter(supervisor__in=overdrawn, topology__best_effort=True)
    exposed = defaultdict(list)
    for host, topology in sorted(set(workers.values_list("supervisor__host", "topology__key"))):
        exposed[host].append(topology)
    return exposed
