import math
from datetime import datetime

import msgspec

from apps.clusters.history.recording import record_outcomes
from apps.clusters.models import Advice, Cluster, Outcome
from apps.engine.difference import Difference
from apps.engine.plans import Plan

OUTCOME_FIELDS = ("rank", "score", "state", "code", "reason", "obstacle")


def store_advice(*, cluster: Cluster, plan: Plan, difference: Difference, now: datetime) -> None:
    """Call it under the cluster's lock. Topologies that are not stored are passed over."""
    parts = {name: msgspec.to_builtins(getattr(plan, name)) for name in ("evictions", "released", "stuck")}
    parts |= {"planned_at": now, "difference": msgspec.to_builtins(difference)}
    if cluster.suspect and not cluster.storm_schedules:
        # A plan names a host only in the round that releases it, but it stays released while it is suspect.
        earlier = Advice.objects.filter(cluster=cluster).values_list("released", flat=True).first() or []
        parts["released"] = sorted({*earlier, *plan.released}.intersection(cluster.suspect))
    Advice.objects.update_or_create(cluster=cluster, defaults=parts)
    pks = dict(cluster.topologies.values_list("key", "pk"))
    found = Outcome.objects.filter(topology__cluster=cluster).values_list("topology_id", *OUTCOME_FIELDS)
    stored = {row[0]: row[1:] for row in found}
    changed = []
    for rank, key in enumerate(plan.order, start=1):
        outcome = plan.topologies[key]
        score = outcome.score if outcome.score is not None and math.isfinite(outcome.score) else None
        obstacle = msgspec.to_builtins(outcome.obstacle)
        values = (rank, score, outcome.state, outcome.code or "", outcome.reason or "", obstacle)
        if key in pks and stored.get(pks[key]) != values:
            changed.append(Outcome(topology_id=pks[key], **dict(zip(OUTCOME_FIELDS, values, strict=True))))
    Outcome.objects.bulk_create(
        changed,
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["topology"],
        update_fields=OUTCOME_FIELDS,
    )
    verdicts = {pk: (state, code) for pk, (_, _, state, code, *_) in stored.items()}
    record_outcomes(
        cluster, [o.topology_id for o in changed if verdicts.get(o.topology_id) != (o.state, o.code)]
    )
