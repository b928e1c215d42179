"""The lists that a page and its API route share."""

from typing import Any

import msgspec
from django.db.models import Case, F, Func, Max, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import NullIf

from apps.clusters.models import Cluster, Guarantee, Supervisor, Tenant, Topology
from apps.clusters.selectors.snapshots import storms_own_guarantees
from apps.engine.plans import NEVER_FITS, OVER_LIMIT


class ByCodePoint(Func):
    """Text in the order that the engine gives it, whatever the database's locale."""

    template = "%(expressions)s"

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        return self.as_sql(compiler, connection, template='%(expressions)s COLLATE "C"')


QUEUE_ORDER = ("priority", "submitted_at", ByCodePoint("key"))


def topologies(cluster: Cluster) -> QuerySet[Topology, Any]:
    """In scheduling order, with `rank`, `code` and `reason`. Those that no round has seen come last."""
    return cluster.topologies.annotate(
        rank=F("outcome__rank"),
        code=_while_waiting("outcome__code"),
        reason=_while_waiting("outcome__reason"),
    ).order_by(F("rank").asc(nulls_last=True), *QUEUE_ORDER)


def _while_waiting(column: str) -> Case:
    """Null for a running topology: advice can be a round behind, or differ from what Storm did."""
    text = NullIf(column, Value(""), output_field=TextField())
    return Case(When(~Q(state="running"), then=text), output_field=TextField())


def tenants(cluster: Cluster) -> QuerySet[Tenant, Any]:
    """With `next_to_start` and `first_to_evict`: topology ids, or None."""
    own = Topology.objects.filter(cluster=cluster, owner=OuterRef("name"))
    # One with no score is larger than a limit on its own.
    hopeless = Q(outcome__code=NEVER_FITS) | Q(outcome__code=OVER_LIMIT, outcome__score=None)
    waiting = own.filter(~hopeless, state="pending").order_by(*QUEUE_ORDER)
    running = own.filter(state="running").order_by(F("outcome__rank").desc(nulls_first=True), "-key")
    return cluster.tenants.annotate(
        next_to_start=Subquery(waiting.values("key")[:1]),
        first_to_evict=Subquery(running.values("key")[:1]),
    ).order_by("name")


def supervisors(cluster: Cluster) -> QuerySet[Supervisor]:
    return cluster.supervisors.order_by("key")


def guarantee(cluster: Cluster, tenant: str) -> Guarantee:
    """Our guarantee for a tenant, or else what `default_guarantees` gives."""
    if found := cluster.guarantees.filter(tenant=tenant).first():
        return found
    version = cluster.guarantee_versions.filter(tenant=tenant).aggregate(last=Max("version"))["last"]
    return default_guarantees(cluster, {tenant: version or 0})[tenant]


def default_guarantees(cluster: Cluster, versions: dict[str, int]) -> dict[str, Guarantee]:
    """Unsaved guarantees for tenants with none of ours, given the last version of each, or 0.

    One that we removed is zeros. One that we never had is Storm's own, where that is in effect.
    """
    reported = storms_own_guarantees(cluster) if cluster.storm_schedules else []
    storms = {row["name"]: row for row in msgspec.to_builtins(reported)}
    found = {}
    for tenant, version in versions.items():
        values = {} if version else storms.get(tenant, {})
        amounts = {field: amount for field, amount in values.items() if field != "name"}
        found[tenant] = Guarantee(cluster=cluster, tenant=tenant, version=version, **amounts)
    return found
