"""What Storm does not report, given by name pattern: each host's rack and each topology's tenant."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from apps.clusters.errors import Conflict
from apps.clusters.merging import Rules
from apps.clusters.models import Cluster, Mapping
from apps.clusters.services.audit import audit_entry
from apps.clusters.state import ClusterState
from apps.clusters.store.writing import writing
from apps.engine.validation import InputError, check_name
from apps.scheduling.analysis.effects import Effects
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.selectors.previews import forecaster_for

MAX_RULES = 500
KINDS = {"racks": Mapping.Kind.RACK, "tenants": Mapping.Kind.TENANT}


@dataclass(frozen=True)
class Rule:
    pattern: str
    target: str
    matches: int  # hosts or topologies for which it is the first to match


def read_mappings(*, cluster: Cluster) -> dict[str, list[Rule]]:
    names: dict[str, Iterable[str]] = {
        "racks": set(cluster.supervisors.values_list("host", flat=True)),
        "tenants": cluster.topologies.values_list("name", flat=True),
    }
    return {field: _counted(_rules(cluster, kind), names[field]) for field, kind in KINDS.items()}


def harm_of_mappings(
    *, cluster: Cluster, racks: Rules | None = None, tenants: Rules | None = None
) -> Effects | None:
    """What these rules would do in the next round, if past the brake. None if they would stop no worker."""
    if not cluster.traits.nimbus_applies:
        return None
    _check(racks or [], "racks")
    _check(tenants or [], "tenants")
    today = forecaster_for(cluster=cluster)
    policy = today.state.policy
    policy = replace(
        policy,
        racks=policy.racks if racks is None else racks,
        tenants=policy.tenants if tenants is None else tenants,
    )
    trial = Forecaster(ClusterState(today.state.facts, policy), today.allowance).baseline
    effects = today.effects(trial, trial.approved_plan)
    return effects if effects.restarted_workers else None


def set_mappings(
    *, cluster: Cluster, actor: str, racks: Rules | None = None, tenants: Rules | None = None
) -> None:
    """Replaces each list that is given."""
    given = {field: rules for field, rules in (("racks", racks), ("tenants", tenants)) if rules is not None}
    for field, rules in given.items():
        _check(rules, field)
    with writing(cluster, trigger=f"mappings by {actor}"):
        if not cluster.traits.live:
            raise Conflict(f"{cluster.name} is a sandbox: edit its racks and owners directly.")
        for field, rules in given.items():
            kind = KINDS[field]
            if (before := _rules(cluster, kind)) != rules:
                cluster.mappings.filter(kind=kind).delete()
                Mapping.objects.bulk_create(
                    Mapping(cluster=cluster, kind=kind, pattern=p, target=t) for p, t in rules
                )
                audit_entry(
                    cluster=cluster,
                    actor=actor,
                    action="set_mappings",
                    target=field,
                    before=dict(before),
                    after=dict(rules),
                ).save()


def _check(rules: Rules, field: str) -> None:
    if len(rules) > MAX_RULES:
        raise InputError(field, f"{len(rules):,} patterns; the limit is {MAX_RULES}")
    seen = set()
    for pattern, target in rules:
        check_name(pattern, field)
        check_name(target, field)
        if pattern in seen:
            raise InputError(field, f"{pattern} is listed twice")
        seen.add(pattern)


def _rules(cluster: Cluster, kind: str) -> Rules:
    return list(cluster.mappings.filter(kind=kind).values_list("pattern", "target"))


def _counted(rules: Rules, names: Iterable[str]) -> list[Rule]:
    first = Counter(next((p for p, _ in rules if fnmatchcase(name, p)), None) for name in names)
    return [Rule(pattern, target, first[pattern]) for pattern, target in rules]
