"""The advice for all running topologies, as an analysis."""

from collections.abc import Iterator

from apps.clusters.models import Cluster, Topology
from apps.engine.accounting import Amounts
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.analysis.progress import Step
from apps.scheduling.analysis.savings import Savings, TopologySaving, follow_together
from apps.scheduling.selectors.sizing import Adviser
from apps.scheduling.sizing.advice import Advice

STEP_EVERY = 20  # topologies


def find_savings(cluster: Cluster, forecaster: Forecaster) -> Iterator[Step[Savings]]:
    planned = {topology.id: topology.components for topology in forecaster.state.snapshot.topologies}
    rows = cluster.topologies.filter(state=Topology.State.RUNNING).order_by("key")
    running = [row for row in rows if planned.get(row.key) == row.definition.components]
    adviser, steps, unmeasured = Adviser(cluster), len(running) + 1, 0
    advice: dict[str, Advice] = {}
    for done, row in enumerate(running):
        if (found := adviser.advice(row)).changes:
            advice[row.key] = found
        unmeasured += not found.evidence.is_enough
        if done % STEP_EVERY == 0:
            yield Step(done, steps)
    followed, effects = follow_together(forecaster, advice)
    topologies = [
        TopologySaving(
            topology=row.key,
            name=row.name,
            tenant=row.owner,
            requested=row.requested,
            saving=advice[row.key].saving,
            counted=row.key in followed,
        )
        for row in running
        if row.key in advice
    ]
    total = Amounts.total(row.saving for row in topologies if row.counted)
    savings = Savings(
        topologies=topologies,
        total=total,
        started=[effect for effect in effects if effect.kind == "started"],
        evicted=[effect for effect in effects if effect.kind == "evicted"],
        running=len(running),
        unmeasured=unmeasured,
    )
    yield Step(steps, steps, savings)
