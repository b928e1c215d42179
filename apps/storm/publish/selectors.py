"""What is published for a cluster, or would be, and what Storm has made of it."""

import hashlib
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import msgspec
from django.conf import settings
from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.merging import Policy, as_in_storm
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_policy, read_state
from apps.clusters.state import ClusterState
from apps.engine.changes import SetGuarantee
from apps.engine.reservations import with_reservations
from apps.engine.snapshot import Tenant
from apps.scheduling.analysis.braking import Allowance
from apps.scheduling.analysis.forecast import Forecaster, Preview
from apps.storm.models import Publication
from apps.storm.observe.selectors import mapped_tenants, unread_guarantees_notice
from apps.storm.publish.comparison import Readings, Row, State, Wait, compare
from apps.storm.publish.document import render
from apps.storm.publish.losses import lost_in_storm


@dataclass(frozen=True)
class Status:
    publication: Publication | None
    path: Path
    rows: list[Row]
    guarantees: list[Tenant]  # what the file holds, or would hold once confirmed
    adopted: list[Tenant]  # Storm's guarantees that confirming copies, as they were never set here
    digest: str  # of both sides of the diff
    lost: list[str]  # what the file cannot hold

    @property
    def enabled(self) -> bool:
        return self.publication is not None

    @property
    def overdue(self) -> bool:
        return any(row.overdue for row in self.rows)

    def having(self, state: State) -> list[Row]:
        return [row for row in self.rows if row.state == state]


def guarantee_path(*, cluster: Cluster) -> Path:
    """Only settings choose the folder. The suffix keeps a cluster named `storm` off storm.yaml."""
    return Path(settings.PUBLISH_DIR) / f"{cluster.name}-guarantees.yaml"


def publication_status(*, cluster: Cluster, now: datetime | None = None) -> Status:
    """Raises Conflict for a sandbox."""
    _check_mode(cluster)
    publication = Publication.objects.filter(cluster=cluster).first()
    storms = tenants_of(cluster.source_guarantees)
    policy = read_policy(cluster)
    adopted = []
    if not publication:
        ever_set = set(cluster.guarantee_versions.values_list("tenant", flat=True).distinct())
        adopted = [tenant for tenant in storms if tenant.name not in ever_set]
    guarantees, reports_only = _split_guarantees(cluster, policy, adopted)
    rows = compare(
        ours=Readings.of(cluster.scheduler, guarantees),
        published=Readings.of(cluster.scheduler, tenants_of(publication.guarantees)) if publication else None,
        storm=Readings.of(cluster.scheduler, storms),
        waits=waits_of(publication) if publication else {},
        now=now or timezone.now(),
    )
    if any(row.overdue for row in rows) and unread_guarantees_notice(cluster=cluster):
        rows = [replace(row, overdue=False) for row in rows]  # Storm may have taken the file unseen
    rows += [Row(tenant.name, "reports_only", tenant, None) for tenant in reports_only]
    digest = hashlib.sha256(msgspec.json.encode([storms, guarantees], order="deterministic")).hexdigest()
    lost = lost_in_storm(policy, set(cluster.topologies.values_list("owner", flat=True).distinct()))
    return Status(publication, guarantee_path(cluster=cluster), rows, guarantees, adopted, digest, lost)


def publishing_effects(*, cluster: Cluster, status: Status) -> Preview | None:
    """An estimate of what confirming would start and evict, if there is a difference to confirm."""
    rows = status.having("unpublished") + status.having("drift")
    if not (rows and cluster.storm_schedules):
        return None
    ours = [row.ours or Tenant(row.tenant) for row in rows + status.having("waiting")]
    # Confirming writes the file though none of our guarantees changes, so preview them as edits in Storm.
    # Their figures already include the reservations.
    state = read_state(cluster)
    by_hand = ClusterState(state.facts, replace(state.policy, published=False, reservations=[]))
    return Forecaster(by_hand, Allowance()).preview([SetGuarantee.of(tenant) for tenant in ours])


def published_file(*, cluster: Cluster) -> str:
    """Raises Conflict while publishing is off, so that no script installs a file that nobody confirmed."""
    status = publication_status(cluster=cluster)
    if not status.enabled:
        raise Conflict(
            "Publishing is off. An admin must first confirm the difference from what Storm has now."
        )
    return render(status.guarantees)


def tenants_of(stored: object) -> list[Tenant]:
    return msgspec.convert(stored, list[Tenant])


def waits_of(publication: Publication) -> dict[str, Wait]:
    return msgspec.convert(publication.waits, dict[str, Wait])


def _check_mode(cluster: Cluster) -> None:
    if not cluster.traits.live:
        raise Conflict(
            f"{cluster.name} is a {cluster.mode} cluster, whose guarantees take effect without a file."
        )


def _split_guarantees(
    cluster: Cluster, policy: Policy, adopted: list[Tenant]
) -> tuple[list[Tenant], list[Tenant]]:
    """With their reservations: ours for tenants that Nimbus can know, then for those only in our mappings."""
    mapped = mapped_tenants(cluster=cluster)
    in_effect = with_reservations(policy.guarantees + adopted, policy.reservations)
    ours = sorted(map(as_in_storm, in_effect), key=lambda tenant: tenant.name)
    return [t for t in ours if t.name not in mapped], [t for t in ours if t.name in mapped]
