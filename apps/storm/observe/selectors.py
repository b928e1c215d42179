"""What Storm said, and what it left out."""

from collections import defaultdict
from typing import Any

import msgspec
from django.db.models import Case, F, JSONField, OuterRef, Q, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import JSONObject

from apps.clusters.models import Cluster, Mapping, Topology
from apps.clusters.selectors.snapshots import read_state
from apps.engine.wording import some
from apps.storm.models import Connection, TopologyReport
from apps.storm.observe.gaps import Gap
from apps.storm.observe.survey import Failure
from apps.storm.observe.text import plain

HAS_ROOM = "Storm has not started it, though Fairweather's plan finds room for it"
HAS_ROOM_FOR_REST = "Storm has not placed all of it, though Fairweather's plan finds room for the rest"


def connection_of(*, cluster: Cluster) -> Connection | None:
    return Connection.objects.filter(cluster=cluster).defer("memory").first()


def with_storm_report(topologies: QuerySet[Topology, Any], *, cluster: Cluster) -> QuerySet[Topology, Any]:
    """Adds to `lists.topologies` what Storm says, as `storm`, and our advice, as `planned_state`.

    `storm` is None unless the cluster is observed: in other modes no poll keeps it true.
    """
    topologies = topologies.annotate(planned_state=F("outcome__state"))
    if cluster.storm_schedules:
        has_room = Q(state="pending", outcome__state="running")
        reason = Case(
            When(has_room, worker_count=0, then=Value(HAS_ROOM)),
            When(has_room, then=Value(HAS_ROOM_FOR_REST)),
            default=F("reason"),
            output_field=TextField(),
        )
        topologies = topologies.annotate(reason=reason)
    if not cluster.traits.polled:
        return topologies.annotate(storm=Value(None, output_field=JSONField()))
    report = TopologyReport.objects.filter(connection__cluster=cluster, key=OuterRef("key"))
    words = report.values(words=JSONObject(status="status", message="scheduler_info"))
    return topologies.annotate(storm=Subquery(words))


def unread_notice(*, cluster: Cluster) -> str | None:
    """What the last poll could not read, and why."""
    if not cluster.traits.polled:
        return None
    connection = Connection.objects.filter(cluster=cluster)
    unread, owners_failure = connection.values_list("memory__unread", "memory__owners_failure").first() or (
        {},
        None,
    )
    return unread_notice_of(msgspec.convert(unread or {}, dict[str, Failure]), owners_failure)


def unread_notice_of(unread: dict[str, Failure], owners_failure: str | None) -> str | None:
    return " ".join(filter(None, [_owners_sentence(owners_failure), unread_sentence(unread)])) or None


def unread_guarantees_notice(*, cluster: Cluster) -> str | None:
    """Why the last poll could not read Storm's guarantees, if it could not."""
    if not cluster.traits.polled:
        return None
    connection = Connection.objects.filter(cluster=cluster)
    return _owners_sentence(connection.values_list("memory__owners_failure", flat=True).first())


def _owners_sentence(failure: str | None) -> str | None:
    if not failure:
        return None
    return (
        f"Storm's guarantees cannot be read, so those last read are used. {failure.rstrip('.')}."
        " The usual cause is a pool that lacks cpu or memory, or a node count that is not whole:"
        " correct it in Nimbus's pools."
    )


def unread_sentence(unread: dict[str, Failure]) -> str | None:
    if not unread:
        return None
    names = some([plain(key, 255) for key in sorted(unread)], 3)
    return (
        f"{names} cannot be read. {unread[min(unread)].cause}"
        " Such a topology keeps its last figures, or is left out if it has none."
    )


def missing_inputs(*, cluster: Cluster) -> list[str]:
    """A sentence for each input that the UI did not give, with the topologies that it concerns."""
    connection = connection_of(cluster=cluster) if cluster.traits.polled else None
    if not connection:
        return []
    from_mappings = {
        Gap.RACKS: cluster.supervisors.filter(rack="default").exists(),
        Gap.MAPPED_TENANTS: cluster.mappings.filter(kind=Mapping.Kind.TENANT).exists(),
    }
    found = [gap for gap, applies in from_mappings.items() if applies] + connection.gaps
    sentences = [Gap(gap).sentence for gap in found]
    concerned: defaultdict[str, list[str]] = defaultdict(list)
    for name, gaps in connection.reports.order_by("key").values_list("name", "gaps"):
        for gap in gaps:
            concerned[gap].append(name)
    sentences += [f"{gap.sentence} ({some(concerned[gap], 3)})" for gap in Gap if gap in concerned]
    return [*filter(None, [unread_notice(cluster=cluster)]), *sentences]


def missing_inputs_of(*, topology: Topology) -> list[str]:
    if not topology.cluster.traits.polled:
        return []
    reports = TopologyReport.objects.filter(connection__cluster=topology.cluster_id, key=topology.key)
    return [Gap(gap).sentence for gaps in reports.values_list("gaps", flat=True) for gap in gaps]


def reports_guarantees(*, cluster: Cluster) -> bool:
    """If not, Storm may have guarantees though the facts hold none."""
    connection = connection_of(cluster=cluster) if cluster.traits.polled else None
    return not connection or Gap.GUARANTEES not in connection.gaps


def mapped_tenants(*, cluster: Cluster) -> set[str]:
    has_mappings = cluster.mappings.filter(kind=Mapping.Kind.TENANT).exists()
    return read_state(cluster).mapped_tenants if has_mappings else set()
