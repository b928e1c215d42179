"""Takes a Storm cluster from observed to shadow to managed, and back."""

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster, Mode
from apps.clusters.modes import TRAITS
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.edits import edit
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine.changes import SetGuarantee, SetSettings
from apps.scheduling.maintenance import jobs
from apps.scheduling.models import Brake
from apps.scheduling.services.changes import check_victims
from apps.storm.managed.handback import preview_handback
from apps.storm.managed.recording import set_fallback
from apps.storm.managed.selectors import preview_takeover, why_not


def switch_mode(
    *,
    cluster: Cluster,
    mode: Mode,
    actor: str,
    expected_evictions: list[str] | None = None,
    expected_storm_evictions: list[str] | None = None,
) -> None:
    """Raises Conflict, with the reason, if the cluster is not ready or other topologies would be evicted.

    The expected evictions are those of a take-over, and those that Storm would make after a hand-back.
    """
    if expected_storm_evictions is not None and mode != cluster.mode:
        handback = preview_handback(cluster=cluster)
        check_victims(handback.difference.evicted if handback else [], expected_storm_evictions)
    with locked(cluster):
        if mode == cluster.mode:
            return
        if cause := why_not(cluster=cluster, mode=mode):
            raise Conflict(cause)
        if TRAITS[mode].nimbus_applies:
            _take_over(cluster, actor, expected_evictions)
        elif cluster.traits.nimbus_applies and cluster.hold:
            # Storm knows no hold, and no other mode could lift it.
            edit(cluster=cluster, changes=[SetSettings(hold=False)], actor=actor, note="Handed back to Storm")
        if not TRAITS[mode].nimbus_applies:
            for job in cluster.maintenances.filter(ended_at=None):
                jobs.cancel(job=job, actor=actor, note="Handed back to Storm")
        before, after = {"mode": cluster.mode}, {"mode": mode.value}
        audit_entry(
            cluster=cluster, actor=actor, action="set_mode", target=cluster.name, before=before, after=after
        ).save()
        cluster.triggers.all().delete()
        # An approval from an earlier spell of management must not let the first round past the brake.
        Brake.objects.filter(cluster=cluster).update(tripped_at=None, approved_revision=0)
        # The mode decides whose guarantees and closed hosts count, so every derived figure follows it.
        with writing(cluster, trigger=f"switch to {mode.value} by {actor}"):
            cluster.mode, cluster.repacks = mode, []
            cluster.save(update_fields=["mode", "repacks"])
            cluster.closed_hosts.update(closed_in=cluster.revision + 1)  # only a managed Nimbus hears of them
            cluster.freed_slots.all().delete()
            cluster.restarts.all().delete()
        set_fallback(cluster=cluster, cause="")


def _take_over(cluster: Cluster, actor: str, expected_evictions: list[str] | None) -> None:
    takeover = preview_takeover(cluster=cluster)
    assert takeover  # `why_not` has seen a good exchange in shadow mode
    check_victims(takeover.difference.evicted, expected_evictions)
    if copies := [SetGuarantee.of(tenant) for tenant in takeover.adopted]:
        edit(cluster=cluster, changes=copies, actor=actor, note="Taken over from Storm")
