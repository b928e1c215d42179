"""The one way to edit a cluster."""

import hashlib
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from apps.clusters.errors import Conflict
from apps.clusters.models import AuditEntry, Cluster
from apps.clusters.modes import refusal
from apps.clusters.selectors.snapshots import read_state
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.policy import store_policy
from apps.clusters.services.reservations import store_reservations
from apps.clusters.state import ClusterState
from apps.clusters.store.deriving import spec_of
from apps.clusters.store.writing import writing
from apps.engine import changes as ops
from apps.engine.stops import stops_by_changes

Target = tuple[str, str]  # a kind of thing, and its name


def edit(
    *,
    cluster: Cluster,
    changes: Sequence[ops.Change],
    actor: str,
    note: str = "",
    now: datetime | None = None,
) -> list[AuditEntry]:
    """Makes all of the changes or none, and asks for a round. Returns an entry for each thing that changed.

    Raises InputError for a change that makes no sense, and Conflict for one that the mode rules out.
    """
    # Changes built in code have skipped the bounds that reading JSON checks.
    changes = ops.parse_changes(msgspec.to_builtins(list(changes)))
    targets = {_target(change): change.op for change in changes}
    with writing(cluster, trigger=f"{_summary(targets)} by {actor}", now=now) as draft:
        for change in changes:
            if cause := refusal(cluster, change):
                raise Conflict(cause)
        before = ClusterState(draft.facts, draft.policy)
        after = before.after(changes, draft.now)
        old = _values(cluster, before, targets)
        store_policy(cluster, changes, before=before, after=after, actor=actor, note=note, now=draft.now)
        if before.policy.settings.hold != cluster.hold:
            draft.trigger = f"{_summary_with_hold(changes, hold=cluster.hold)} by {actor}"
        if not cluster.traits.live:
            draft.facts, draft.stops = after.facts, stops_by_changes(before.facts, after.facts, changes)
            draft.resubmitted = {
                _target(c)[1] for c in changes if isinstance(c, ops.Submit) or "uptime" in c.given()
            }
        new = _values(cluster, after, targets)
        entries = [
            audit_entry(
                cluster=cluster, actor=actor, action=op, target=t[1], before=old[t], after=new[t], note=note
            )
            for t, op in targets.items()
            if old[t] != new[t] or (t[0] == "topology" and t[1] in draft.resubmitted)
        ]
        entries += store_reservations(cluster, changes, actor=actor, note=note, now=draft.now)
        for entry in entries:
            entry.at = draft.now
        return AuditEntry.objects.bulk_create(entries, batch_size=1000)


def digest_of_targets(*, cluster: Cluster, changes: Sequence[ops.Change]) -> str:
    """Differs once anything that these changes would alter has been altered, or made, by another."""
    state, targets = read_state(cluster), {_target(change): change.op for change in changes}
    values = _values(cluster, state, targets)
    # Without its loan, which changes at every poll.
    values |= {("supervisor", s.id): s for s in state.facts.supervisors if ("supervisor", s.id) in targets}
    # A confirmation that is sent again must not reserve twice.
    for kind, tenant in targets:
        if kind == "reservations":
            values[kind, tenant] = [one.id for one in state.policy.reservations if one.tenant == tenant]
    return hashlib.sha256(msgspec.json.encode(list(values.values()), order="deterministic")).hexdigest()


def _target(change: ops.Change) -> Target:
    match change:
        case ops.SetGuarantee() | ops.RemoveGuarantee():
            return "guarantee", change.tenant
        case ops.AddReservation():
            return "reservations", change.tenant
        case ops.CancelReservation():
            return "reservation", str(change.id)
        case ops.Submit():
            return "topology", change.topology.id
        case ops.EditTopology() | ops.Kill():
            return "topology", change.id
        case ops.PutSupervisor():
            return "supervisor", change.supervisor.id
        case ops.RemoveSupervisor():
            return "supervisor", change.id
        case ops.FreeSlot():
            return "slot", f"{change.supervisor}:{change.port}"
        case ops.CloseHost() | ops.OpenHost():
            return "host", change.host
        case ops.Repack():
            return "repack", change.topology
        case ops.SetSettings():
            return "settings", ""


def _summary(targets: dict[Target, str]) -> str:
    if len(targets) != 1:
        return f"{len(targets)} changes"
    [((_, name), op)] = targets.items()
    return " ".join(filter(None, [op.replace("_", " "), name]))


def _summary_with_hold(changes: Sequence[ops.Change], *, hold: bool) -> str:
    """For changes that put the cluster on hold, or lift it."""
    words = "hold" if hold else "lift hold"
    others = {_target(change): change.op for change in changes if change != ops.SetSettings(hold=hold)}
    return f"{words} and {_summary(others)}" if others else words


def _values(cluster: Cluster, state: ClusterState, targets: dict[Target, str]) -> dict[Target, object]:
    """What the audit shows of each target: None where it does not exist."""
    kinds, snapshot = {kind for kind, _ in targets}, state.snapshot
    found: dict[Target, object] = {("guarantee", tenant.name): tenant for tenant in state.policy.guarantees}
    settings = replace(snapshot.settings, default_limit=state.policy.settings.default_limit)
    found["settings", ""] = {"scheduler": snapshot.scheduler, **msgspec.to_builtins(settings)}
    for topology in (t for t in snapshot.topologies if ("topology", t.id) in targets):
        found["topology", topology.id] = spec_of(topology) | {
            "priority": topology.priority,
            "best_effort": topology.best_effort,
        }
    for repack in snapshot.repacks or ():
        moves = [f"{m.topology} from {m.supervisor}:{m.port} to {m.to}" for m in repack.moves]
        found["repack", repack.topology] = {"moves": moves}
    if "supervisor" in kinds:
        found |= {("supervisor", supervisor.id): supervisor for supervisor in snapshot.supervisors}
    if "slot" in kinds:
        found |= {("slot", f"{worker.supervisor}:{worker.port}"): worker for worker in snapshot.workers}
    if "host" in kinds:
        for closed in cluster.closed_hosts.all():
            found["host", closed.host] = {
                "as": closed.kind,
                "reason": closed.reason,
                "expires": closed.expires,
            }
    return {target: found.get(target) for target in targets}
