from datetime import datetime

from msgspec.structs import replace

from apps.clusters.models import Cluster, Loan
from apps.clusters.store.writing import writing
from apps.engine.snapshot import MAX_AMOUNT, Supervisor, rounded


def set_loans(
    *, cluster: Cluster, loans: dict[str, tuple[float, float]], now: datetime | None = None
) -> bool:
    """Replaces every host's revocable CPU (percent of a core) and memory. Returns whether any changed."""
    wanted = {
        host: (rounded(min(cpu, MAX_AMOUNT)), rounded(min(memory, MAX_AMOUNT)))
        for host, (cpu, memory) in loans.items()
    }
    if wanted == {loan.host: (loan.cpu, loan.memory) for loan in cluster.loans.all()}:
        return False
    with writing(cluster, trigger="revocable capacity changed", now=now) as draft:
        cluster.loans.all().delete()
        Loan.objects.bulk_create(
            Loan(cluster=cluster, host=host, cpu=cpu, memory=memory) for host, (cpu, memory) in wanted.items()
        )
    return draft.changed


def without_loans(*, cluster: Cluster, supervisors: list[Supervisor]) -> list[Supervisor]:
    """For supervisors that were read and are being written back. A loan must not become their own capacity.

    On a host that Mesos lends to, each keeps the `revocable` that it stated before.
    """
    hosts = set(cluster.loans.values_list("host", flat=True))
    if not hosts:
        return supervisors
    stated = dict(cluster.supervisors.values_list("key", "source_revocable"))
    return [replace(s, revocable=stated.get(s.id, {})) if s.host in hosts else s for s in supervisors]
