"""Answers the plug-in. Nimbus is waiting, so this only plans: threads do the reading and the writing."""

import dataclasses
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.errors import Conflict
from apps.clusters.merging import Policy
from apps.clusters.models import Cluster, FreedSlot
from apps.clusters.packing import pack
from apps.clusters.state import ClusterState
from apps.engine.difference import missing
from apps.engine.plans import Plan
from apps.engine.validation import InputError
from apps.scheduling.analysis.braking import Allowance, Trip, plan_with_brake
from apps.scheduling.analysis.freeing import without_freed_workers
from apps.scheduling.selectors.brake import allowance_of
from apps.storm.managed import backlog, policy_cache
from apps.storm.managed.backlog import Call
from apps.storm.managed.digests import digest_of_round, revision_in
from apps.storm.managed.fitting import Fitted, fit
from apps.storm.managed.policy_cache import OLD, TOO_OLD, CachedPolicy
from apps.storm.managed.protocol import NimbusPolicy, Reply, for_nimbus
from apps.storm.managed.slots import ended_requests, slot_of
from apps.storm.models import Exchange

IDLE_TRIGGER = "Nimbus's round"
RECORD_BEHIND = timedelta(seconds=60)
MULTITENANT = (
    "Fairweather manages resource-aware clusters only: its fallback is Storm's resource-aware scheduler, "
    "which would break a multitenant cluster's isolation."
)
DATABASE_AWAY = "Fairweather cannot read its database, and restarts no worker until it can."
DATABASE_LONG_AWAY = "Fairweather has not been able to read its database for five minutes."
EDIT_MISSED = "Fairweather cannot read its database, and Nimbus has had a later policy from another process."


class PolicyTooOld(Exception):
    """Nimbus does better to fall back on the policy that it has."""


@dataclass(frozen=True)
class Planned:
    digest: str
    reply: Reply
    packed: dict[str, bytes]  # by column of Exchange
    trip: Trip | None


@dataclass
class Memory:
    """What this process knows of a cluster, and the database may not know yet."""

    created_at: datetime  # the cluster's, since a new one may take its name
    last: Planned | None = None
    applied_revision: int = 0  # of the last plan that Nimbus named
    tripped: Call | None = None  # the last call that tripped the brake
    ended_slots: set[tuple[int, datetime]] = field(default_factory=set)


_memories: dict[str, Memory] = {}


def start_background_jobs() -> None:
    """For a web process. Any other reads and writes as it answers."""
    for job in (policy_cache.reader, backlog.writer, backlog.saver, backlog.announcer):
        job.start()


def answer(
    *, cached: CachedPolicy, body: bytes, fallback: str = "", fallback_rounds: int = 0, applied: str = ""
) -> Reply:
    """`fallback` is why Nimbus's last round fell back, and `applied` the digest of the last plan it took.

    Raises InputError, Conflict or PolicyTooOld.
    """
    started, now, cluster = time.perf_counter(), timezone.now(), cached.cluster
    _refuse_sandbox(cluster)
    exchange = Exchange(
        cluster_id=cluster.pk,
        first_at=now,
        at=now,
        mode=cluster.mode,
        revision=cluster.revision,
        trigger=cluster.trigger if cluster.planned_revision < cluster.revision else IDLE_TRIGGER,
        failure=fallback,
        failed_rounds=fallback_rounds,
        applied=applied,
        policy_age=round(cached.age().total_seconds(), 3),
    )
    call = Call(exchange)
    if applied:
        _memory_of(cluster).applied_revision = revision_in(applied)
    try:
        _refuse_too_old(cached)
        reply = _reply(cached, body, call)
    except (InputError, Conflict, PolicyTooOld) as refusal:
        exchange.failure = f"the server refused Nimbus's snapshot ({refusal})"
        exchange.failed_rounds += 1
        backlog.store_soon(call)
        raise
    exchange.seconds = time.perf_counter() - started
    backlog.store_soon(call)
    return replace(reply, policy_age=exchange.policy_age, digest=exchange.digest)


def current_policy(*, cached: CachedPolicy) -> NimbusPolicy:
    """For a standby Nimbus, which has no rounds."""
    _refuse_sandbox(cached.cluster)
    _refuse_too_old(cached)
    return for_nimbus(cached.policy)


def _refuse_sandbox(cluster: Cluster) -> None:
    if not cluster.traits.live:
        raise Conflict(
            f"{cluster.name} is a sandbox. Point the plug-in at a cluster that observes this Storm."
        )


def _refuse_too_old(cached: CachedPolicy) -> None:
    if cached.age() > TOO_OLD:
        raise PolicyTooOld(DATABASE_LONG_AWAY)
    # An earlier policy could reopen a host that is being patched. That of a restored database does count.
    overtaken = _memory_of(cached.cluster).applied_revision > cached.cluster.revision
    if overtaken and policy_cache.reader.is_behind:
        raise PolicyTooOld(EDIT_MISSED)


def _read_facts(cluster: Cluster, body: bytes) -> Fitted:
    fitted = fit(body)
    facts = fitted.snapshot
    if facts.name != cluster.name:
        raise InputError("name", f"this is the exchange of {cluster.name}, not of {facts.name}")
    if facts.scheduler == "multitenant":
        raise Conflict(MULTITENANT)
    return fitted


def _reply(cached: CachedPolicy, body: bytes, call: Call) -> Reply:
    cluster, exchange, memory = cached.cluster, call.exchange, _memory_of(cached.cluster)
    if not cluster.traits.fed_by_plugin:
        _read_facts(cluster, body)
        return Reply(for_nimbus(cached.policy))

    # Another process may have read a later policy, and nobody can see the cluster or put it on hold.
    unsure = cluster.traits.nimbus_applies and exchange.policy_age > OLD.total_seconds()
    fitted = _read_facts(cluster, body) if cached.freed_slots else None
    if fitted:
        call.ended_slots = _end_freed_slots(cached, fitted, memory, exchange.at)
    standing = [] if unsure else [r for r in cached.freed_slots if r not in call.ended_slots]
    policy = dataclasses.replace(cached.policy, freed=frozenset(map(slot_of, standing)))
    allowance = allowance_of(cached.brake)
    if unsure or (memory.tripped and memory.tripped.is_unknown_to(cluster)):
        policy = dataclasses.replace(policy, settings=replace(policy.settings, hold=True))
        exchange.revision, exchange.trigger = cluster.planned_revision, IDLE_TRIGGER
    else:
        call.brake = cached.brake

    if policy.watches_restarts and not (cluster.seen_at and exchange.at - cluster.seen_at < RECORD_BEHIND):
        # A worker may have left its slot and come back to it unrecorded.
        policy = dataclasses.replace(policy, settings=replace(policy.settings, moves_paused=True))

    rules = (policy, allowance, unsure, policy.watches_restarts and cluster.layout_id)
    scores_by_age = policy.settings.priority_strategy == "fifo"
    digest, youngest_uptime = digest_of_round(body, cluster.revision, rules, uptimes_count=scores_by_age)
    if not (digest and (planned := memory.last) and planned.digest == digest):
        fitted = fitted or _read_facts(cluster, body)
        policy = _with_unrecorded_workers(policy, cached, fitted)
        held_by_us = unsure and not cluster.hold
        memory.last = planned = _plan(fitted, policy, allowance, digest, database_away=held_by_us)
    if planned.trip:
        call.trip, memory.tripped = planned.trip, call
    exchange.digest, exchange.youngest_uptime = digest, youngest_uptime
    for column, packed in planned.packed.items():
        setattr(exchange, column, packed)
    return planned.reply


def _plan(
    fitted: Fitted, policy: Policy, allowance: Allowance, digest: str, *, database_away: bool
) -> Planned:
    state = ClusterState(fitted.snapshot, policy)
    plan, trip = plan_with_brake(state, allowance, rehearsal=policy.traits.rehearses)
    plan = without_freed_workers(_blame_the_database(plan) if database_away else plan, policy)
    plan = _releasing_trusted_hosts(plan, state)
    revocable = {s.id: s.revocable for s in state.snapshot.supervisors if s.revocable}
    reply = Reply(for_nimbus(policy), fitted.for_nimbus(plan), revocable)
    return Planned(
        digest, reply, {"facts": pack(state.facts), "plan": pack(plan), "policy": pack(policy)}, trip
    )


def _with_unrecorded_workers(policy: Policy, cached: CachedPolicy, fitted: Fitted) -> Policy:
    """A worker that the database has not seen yet is new, whichever process planned it."""
    if not policy.watches_restarts:
        return policy
    new = {(w.topology, w.supervisor, w.port) for w in missing(fitted.snapshot.workers, cached.workers or [])}
    return dataclasses.replace(policy, restarting=policy.restarting | new)


def _releasing_trusted_hosts(plan: Plan, state: ClusterState) -> Plan:
    """The planner was not told that Storm suspects them. The plug-in uses them only if they are released."""
    facts = state.facts
    if not (trusted := set(facts.suspect).intersection(state.policy.trusted)):
        return plan
    hosts = {supervisor.id: supervisor.host for supervisor in facts.supervisors}
    receivers = {hosts[worker.supervisor] for worker in missing(plan.workers, facts.workers)}
    return replace(plan, released=sorted({*plan.released} | (trusted & receivers)))


def _blame_the_database(plan: Plan) -> Plan:
    """The planner takes it that somebody has put the cluster on hold."""
    held = {
        key: replace(outcome, reason=f"It needs room that a round would have to make. {DATABASE_AWAY}")
        for key, outcome in plan.topologies.items()
        if outcome.code == "held"
    }
    stuck = [replace(s, reason=DATABASE_AWAY) if s.code == "held" else s for s in plan.stuck]
    return replace(plan, topologies=plan.topologies | held, stuck=stuck)


def _end_freed_slots(cached: CachedPolicy, fitted: Fitted, memory: Memory, now: datetime) -> list[FreedSlot]:
    """An ended request that is still stored must not stop the worker that has replaced its own."""
    ending = ended_requests(cached.freed_slots, fitted.snapshot, now)
    ended = [r for r in cached.freed_slots if r in ending or (r.pk, r.created_at) in memory.ended_slots]
    memory.ended_slots = {(request.pk, request.created_at) for request in ended}
    return ended


def _memory_of(cluster: Cluster) -> Memory:
    for name in [name for name in list(_memories) if name != cluster.name]:
        if not policy_cache.last_policy(name):
            _memories.pop(name, None)
    memory = _memories.get(cluster.name)
    if not memory or memory.created_at != cluster.created_at:
        memory = _memories[cluster.name] = Memory(cluster.created_at)
    return memory
