import msgspec

from apps.clusters.models import AuditEntry, Cluster


def audit_entry(
    *,
    cluster: Cluster | None,
    actor: str,
    action: str,
    target: str = "",
    before: object = None,
    after: object = None,
    note: str = "",
) -> AuditEntry:
    """An entry to save in the transaction that makes the change. Give it no credentials."""
    return AuditEntry(
        cluster=cluster,
        cluster_name=cluster.name if cluster else "",
        actor=actor,
        action=action,
        target=target,
        before=msgspec.to_builtins(before),
        after=msgspec.to_builtins(after),
        note=note,
    )
