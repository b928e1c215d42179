"""How the plug-in is doing, and what handing it the cluster would do."""

import dataclasses

import msgspec
from django.db.models import QuerySet
from django.utils import timezone
from msgspec.structs import replace

from apps.accounts.models import Token
from apps.accounts.tokens import exchange_tokens
from apps.clusters import clock
from apps.clusters.models import Cluster, Mode
from apps.clusters.modes import TRAITS
from apps.clusters.packing import unpack
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.state import ClusterState
from apps.engine.changes import SetGuarantee
from apps.engine.difference import Difference, compare
from apps.engine.snapshot import Snapshot, Tenant
from apps.scheduling.analysis.braking import Allowance, plan_without_hold
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.selectors.brake import brake_of
from apps.storm.managed.exchange import MULTITENANT
from apps.storm.managed.recording import SILENCE
from apps.storm.models import CallLog, Exchange


class Takeover(msgspec.Struct):
    """What the first managed round would do."""

    adopted: list[Tenant]  # Storm's guarantees that would become ours
    difference: Difference
    brake: str | None = None  # why it would put the cluster on hold
    after_hold: Difference | None = None  # what an operator's approval would then let through


def plugin_tokens(*, cluster: Cluster) -> QuerySet[Token]:
    return exchange_tokens().filter(cluster_id=cluster.pk)


def last_exchange(*, cluster: Cluster) -> Exchange | None:
    return cluster.exchanges.defer(*Exchange.PACKED).last()


def call_log(*, cluster: Cluster) -> CallLog | None:
    return CallLog.objects.filter(cluster=cluster).first()


def mode_in_nimbus(*, cluster: Cluster) -> str | None:
    """The mode that Nimbus was last told, if that is not the cluster's: it has not heard of a switch."""
    told = cluster.exchanges.values_list("mode", flat=True).last() if cluster.traits.live else None
    return None if told == cluster.mode else told


def why_not(*, cluster: Cluster, mode: Mode) -> str | None:
    """Why the cluster cannot switch to this mode now. Nothing bars the way back."""
    present, wanted = cluster.traits, TRAITS[mode]
    if not (present.live and wanted.live):
        return "A sandbox has no Storm behind it. Observe the Storm cluster, or copy it to a sandbox."
    if present.nimbus_applies or not wanted.fed_by_plugin:
        return None
    if cluster.scheduler == "multitenant":
        return MULTITENANT
    if wanted.nimbus_applies and not present.rehearses:
        return "Switch to shadow first, which shows whether Nimbus accepts our plans."
    call = last_exchange(cluster=cluster)
    if not call or clock.elapsed(call.at, timezone.now()) > SILENCE:
        return "The plug-in has not called in the last minute. Install it in Nimbus first."
    if wanted.rehearses:
        return None
    if call.failure:
        return f"The last exchange failed: {call.failure}."
    return None if call.traits.rehearses else "Wait for Nimbus's first round in shadow mode."


def preview_takeover(*, cluster: Cluster) -> Takeover | None:
    """From the latest snapshot of a cluster in shadow mode; None for any other."""
    call = cluster.exchanges.exclude(facts=None).last() if cluster.traits.rehearses else None
    if not call or call.facts is None:
        return None
    facts, policy = unpack(call.facts, Snapshot), read_policy(cluster)
    # Without a copy, a tenant that only Storm knows of would lose its guarantee.
    ours = {tenant.name for tenant in policy.guarantees}
    adopted = sorted(
        (t for t in policy.storms_own(facts.tenants) if t.name not in ours), key=lambda tenant: tenant.name
    )
    managed = ClusterState(facts, dataclasses.replace(policy, mode=Mode.MANAGED))
    brake = brake_of(cluster=Cluster(pk=cluster.pk, mode=Mode.MANAGED))
    trial = Forecaster(managed, Allowance(brake.share)).trial([SetGuarantee.of(tenant) for tenant in adopted])
    difference = compare(facts.topologies, facts.workers, trial.plan.workers)
    if not (trip := trial.trip):
        return Takeover(adopted, difference)
    later = ClusterState(replace(facts, workers=trial.plan.workers), trial.state.policy)
    remaining = compare(facts.topologies, trial.plan.workers, plan_without_hold(later).workers)
    return Takeover(adopted, difference, trip.cause, remaining)
