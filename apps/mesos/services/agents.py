"""Stores which agents there are, and what each answered."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import httpx
import msgspec
from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.mesos.assessment import Assessment, LabelledContainer, assess
from apps.mesos.client import CallError
from apps.mesos.config import Config, Override
from apps.mesos.estimators import EstimatorError
from apps.mesos.fetching import Answer, Reading, Target
from apps.mesos.models import Agent, Container, Revocation
from apps.mesos.qos import Overload
from apps.mesos.services.lending import Causes

UNLISTED = "The master no longer lists it."
UNCONFIRMED = "It is from the earlier settings, and the new master has not listed it yet."
FORGET_AFTER = timedelta(hours=1)

_POLLED_COLUMNS = [field.name for field in Agent._meta.concrete_fields if field.name not in ("id", "cluster")]
_CONTAINER_COLUMNS = [field.attname for field in Container._meta.concrete_fields if field.name != "id"]


def await_new_master(*, cluster: Cluster, now: datetime) -> None:
    """The known agents keep their loans until its first answer, as it may well list the same ones."""
    cluster.agents.filter(stale_since=None).update(stale_since=now)
    cluster.agents.update(problem=UNCONFIRMED)


def register_agents(
    *, cluster: Cluster, config: Config, listed: list[Target] | None, now: datetime
) -> list[Target]:
    """Gives each listed agent a row, and returns whom to ask. `listed` is None if the master is silent."""
    if listed is None:  # nothing says that these are the new master's, so they must not get its credentials
        cluster.agents.filter(problem=UNCONFIRMED).delete()
    known = {agent.address: agent for agent in cluster.agents.defer("stored_tracking")}
    if listed is None:
        return [
            Target(address, agent.hostname, agent.mesos_id, UNLISTED if agent.problem == UNLISTED else "")
            for address, agent in known.items()
        ]
    addresses = {agent.mesos_id: address for address, agent in known.items() if agent.mesos_id}
    targets = {}
    for target in listed:
        if target.problem:  # a restarted master knows an agent's id, but not yet its address
            target = target._replace(url=addresses.get(target.mesos_id, target.url))
        agent = known.get(target.url)
        if agent and not target.hostname and agent.seen_at and not agent.stale_since:
            target = target._replace(hostname=agent.hostname, mesos_id=agent.mesos_id)
        if not (target.problem and target.url in targets):
            targets[target.url] = target
    Agent.objects.bulk_create(
        _new_agent(cluster, target) for url, target in targets.items() if url not in known
    )
    forgotten = now - timedelta(seconds=config.grace) - FORGET_AFTER
    for address in known.keys() - targets.keys():
        agent = known[address]
        if agent.stale_since and agent.stale_since < forgotten and not agent.lent:
            agent.delete()
        else:
            targets[address] = Target(address, problem=UNLISTED)
    # Those that failed last time go first, so that their time limit runs out while the others are read.
    return sorted(targets.values(), key=lambda each: not (each.url in known and known[each.url].stale_since))


def _new_agent(cluster: Cluster, target: Target) -> Agent:
    hostname = target.hostname if target.hostname or target.problem else httpx.URL(target.url).host
    return Agent(
        cluster=cluster, address=target.url, hostname=hostname, host=hostname, mesos_id=target.mesos_id
    )


def record_answers(*, cluster: Cluster, config: Config, answers: Sequence[Answer], now: datetime) -> Causes:
    """Returns why each agent that offers less than before does so."""
    results = {target.url: result for target, result in answers}
    agents = list(cluster.agents.filter(address__in=results))
    overrides = config.overrides_by_agent()
    causes: Causes = {}
    containers = {}
    for agent in agents:
        result = results[agent.address]
        if isinstance(result, CallError):
            _mark_stale(agent, str(result), now)
            continue
        agent.hostname, agent.mesos_id = result.hostname, result.mesos_id
        override = overrides.get(result.hostname.lower()) or Override(result.hostname)
        try:
            containers[agent.pk] = _update(agent, result, config, override, causes, now)
        except EstimatorError as error:
            _mark_stale(agent, " ".join([str(error), *result.warnings]), now)
    # An upsert, because bulk_update builds a CASE for every column and is ten times slower.
    Agent.objects.bulk_create(
        agents, update_conflicts=True, unique_fields=["id"], update_fields=_POLLED_COLUMNS
    )
    _sync_containers(containers)
    return causes


def _mark_stale(agent: Agent, problem: str, now: datetime) -> None:
    agent.problem, agent.stale_since = problem, agent.stale_since or now
    if overload := agent.tracking.overload:  # nobody saw the load stay low meanwhile
        agent.track(replace(agent.tracking, overload=Overload(overload.reason)))


def _update(
    agent: Agent, reading: Reading, config: Config, override: Override, causes: Causes, now: datetime
) -> list[LabelledContainer]:
    estimator = override.estimator or config.estimator
    found = assess(
        reading,
        agent.tracking,
        estimator=estimator,
        qos=override.qos or config.qos,
        framework=config.framework,
        now=now.timestamp(),
    )
    if agent.offer - found.offer and estimator == agent.estimator and (cause := _why_less(agent, found)):
        causes[agent.pk] = cause
    agent.pool, agent.allocated, agent.estimate, _ = found.estimate
    agent.offer, agent.load_5min, agent.load_15min = found.offer, found.load_5min, found.load_15min
    agent.seen_at, agent.stale_since, agent.problem, agent.warnings = now, None, "", found.warnings
    agent.stored_estimator = msgspec.to_builtins(estimator)
    agent.track(found.tracking)
    return found.containers


def _why_less(agent: Agent, found: Assessment) -> tuple[Revocation.Cause, str] | None:
    if taken := found.estimate.allocated - agent.allocated:
        return Revocation.Cause.ALLOCATED, f"Mesos gave {taken} of revocable resources to executors."
    if agent.estimator.kind == "usage":
        return Revocation.Cause.USAGE, f"Less is idle: the pool is down to {found.estimate.pool}."
    return None


def _sync_containers(found: dict[int, list[LabelledContainer]]) -> None:
    stored = {
        tuple(values): pk
        for pk, *values in Container.objects.filter(agent__in=found).values_list("pk", *_CONTAINER_COLUMNS)
    }
    rows = [
        _container_values(agent_id, each) for agent_id, containers in found.items() for each in containers
    ]
    wanted = {tuple(row[name] for name in _CONTAINER_COLUMNS): row for row in rows}
    Container.objects.filter(pk__in=[pk for values, pk in stored.items() if values not in wanted]).delete()
    Container.objects.bulk_create(Container(**row) for values, row in wanted.items() if values not in stored)


def _container_values(agent_id: int, container: LabelledContainer) -> dict[str, object]:
    labels, task, unmatched = container.labelling
    return {
        "agent_id": agent_id,
        "mesos_id": container.mesos_id,
        "framework": labels.get("framework", ""),
        "executor": container.executor,
        "task": task,
        "sla": labels.get("scheduler_sla", ""),
        "unmatched": unmatched,
        "label_lines": "".join(Container.label_line(key, value) for key, value in labels.items()),
        "allocated_cpu": container.allocated.cpu,
        "allocated_memory": container.allocated.memory,
    }
