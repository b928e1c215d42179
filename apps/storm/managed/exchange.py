"""Answers the plug-in. Nimbus is waiting, so this only plans; a task records the call afterwards."""

import time

from django.db import transaction
from django.utils import timezone

from apps.clusters.database import keep_newest
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.packing import pack
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.wakeups import enqueue
from apps.clusters.state import ClusterState
from apps.engine.validation import InputError
from apps.scheduling.services.brake import plan_round
from apps.storm.managed.fitting import Fitted, fit
from apps.storm.managed.protocol import NimbusPolicy, Reply, for_nimbus
from apps.storm.managed.slots import end_freed_slots
from apps.storm.models import Exchange

IDLE_TRIGGER = "Nimbus's round"
LONGEST_BACKLOG = 30  # exchanges; it grows only while no worker serves the rounds queue
MULTITENANT = (
    "Fairweather manages resource-aware clusters only: its fallback is Storm's resource-aware scheduler, "
    "which would break a multitenant cluster's isolation."
)


def answer(*, cluster: Cluster, body: bytes, fallback: str = "", fallback_rounds: int = 0) -> Reply:
    """`fallback` is why Nimbus's last round fell back, if it did. Raises InputError or Conflict."""
    started = time.perf_counter()
    _refuse_sandbox(cluster)
    call = Exchange(
        cluster=cluster,
        at=timezone.now(),
        mode=cluster.mode,
        revision=cluster.revision,
        trigger=cluster.trigger if cluster.planned_revision < cluster.revision else IDLE_TRIGGER,
        failure=fallback,
        failed_rounds=fallback_rounds,
    )
    try:
        reply = _reply(cluster, _read_facts(cluster, body), call)
    except (InputError, Conflict) as refusal:
        call.failure = f"the server refused Nimbus's snapshot ({refusal})"
        call.failed_rounds += 1
        _leave_for_task(call)
        raise
    call.seconds = time.perf_counter() - started
    _leave_for_task(call)
    return reply


def current_policy(*, cluster: Cluster) -> NimbusPolicy:
    """For a standby Nimbus, which has no rounds."""
    _refuse_sandbox(cluster)
    return for_nimbus(read_policy(cluster))


def _refuse_sandbox(cluster: Cluster) -> None:
    if not cluster.traits.live:
        raise Conflict(
            f"{cluster.name} is a sandbox. Point the plug-in at a cluster that observes this Storm."
        )


def _read_facts(cluster: Cluster, body: bytes) -> Fitted:
    fitted = fit(body)
    facts = fitted.snapshot
    if facts.name != cluster.name:
        raise InputError("name", f"this is the exchange of {cluster.name}, not of {facts.name}")
    if facts.scheduler == "multitenant":
        raise Conflict(MULTITENANT)
    return fitted


def _reply(cluster: Cluster, fitted: Fitted, call: Exchange) -> Reply:
    facts = fitted.snapshot
    end_freed_slots(cluster=cluster, facts=facts, now=call.at)
    state = ClusterState(facts, read_policy(cluster))
    if not cluster.traits.fed_by_plugin:
        return Reply(for_nimbus(state.policy))
    plan = plan_round(cluster=cluster, state=state)
    if cluster.revision != call.revision:  # the brake has tripped, and this is the plan of its hold
        call.revision, call.trigger = cluster.revision, cluster.trigger
    call.facts, call.plan = pack(facts), pack(plan)
    revocable = {s.id: s.revocable for s in state.snapshot.supervisors if s.revocable}
    return Reply(for_nimbus(state.policy), fitted.for_nimbus(plan), revocable)


@transaction.atomic
def _leave_for_task(call: Exchange) -> None:
    call.save()
    keep_newest(call.cluster.exchanges.filter(recorded=False), LONGEST_BACKLOG)
    enqueue("storm.record_exchanges", call.cluster_id)
