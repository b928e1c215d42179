"""What topologies should ask for, from their measurements."""

from collections.abc import Callable, Collection
from functools import cache as once

from msgspec import structs

from apps.clusters.models import Cluster, Topology
from apps.engine.validation import InputError
from apps.engine.wording import some
from apps.measurements.selectors.usage import read_usage, usage_version
from apps.measurements.selectors.workers import overloaded_hosts
from apps.scheduling import cache
from apps.scheduling.analysis.effects import Effects
from apps.scheduling.analysis.savings import harm_of
from apps.scheduling.selectors.previews import digest, preview_in_turn
from apps.scheduling.sizing.advice import PIECES, Advice, Evidence, Piece, Resizing, advise

KEPT_SECONDS = 300
LARGEST = 25  # of a tenant's topologies, by CPU and by memory: those that a remedy may resize
# Tried in turn, until the planner finds no harm. Parallelism goes first, as the other figures depend on it.
FALLBACKS: tuple[tuple[Piece, ...], ...] = (PIECES, ("cpu", "memory"), ("memory",), ("cpu",), ())
SLOTS_ONLY = "The multitenant scheduler ignores CPU and memory requests, so only parallelism is advised."

STILL_WAITS = "It is waiting, and with these requests the planner would still not start it."


class Sizing(Advice, kw_only=True):
    effects: Effects | None = None  # of the changes, as the planner foresees them


def sizing(*, cluster: Cluster, topology: Topology) -> Sizing:
    """As much of the advice as the planner finds room for. May raise Busy."""
    adviser, harm = Adviser(cluster), ""
    for pieces in FALLBACKS:
        advice, effects = adviser.advice(topology, pieces), None
        if not advice.changes:
            break
        effects, fault = _planned(cluster, topology.key, advice)
        if not fault:
            break
        harm = harm or fault
    found = Sizing(**structs.asdict(advice), effects=effects)
    if harm:
        found.notes = [_withheld(adviser.advice(topology), advice, harm), *advice.notes]
        found.waiting_for = adviser.advice(topology).waiting_for
    if effects and topology.key not in effects.started and _is_kept_waiting(topology):
        found.notes = [STILL_WAITS, *found.notes]
    return found


def resizings_beside(cluster: Cluster, key: str) -> list[Resizing]:
    """The advice for the running topologies of this one's tenant."""
    cached = f"resizings:{digest(cluster.state_id, key, usage_version(cluster))}"
    found: list[Resizing] | None = cache.get(cached)
    if found is None:
        owner = cluster.topologies.filter(key=key).values("owner")
        others = cluster.topologies.filter(owner__in=owner, state=Topology.State.RUNNING)
        rows = {
            r.key: r for by in ("-used_cpu", "-used_memory") for r in others.order_by(by, "key")[:LARGEST]
        }
        advice = map(Adviser(cluster).advice, rows.values())
        found = [Resizing(each.changes[0], each.saving) for each in advice if each.changes]
        cache.put(cached, found, KEPT_SECONDS)
    return found


class Adviser:
    """Gives advice that the planner has not checked. It is kept until the topology or its samples change."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.overloaded: Callable[[], set[str]] = once(lambda: {h.host for h in overloaded_hosts(cluster)})

    def advice(self, topology: Topology, pieces: Collection[Piece] = PIECES) -> Advice:
        cluster = self.cluster
        if topology.spec.get("status") == "killed":
            return Advice(evidence=Evidence(), notes=["It has been killed."])
        subject = (cluster.pk, cluster.scheduler, topology.spec, topology.worker_count, pieces)
        key = f"sizing:{digest(subject, usage_version(cluster, topology.name))}"
        found: Advice | None = cache.get(key)
        if found is None:
            found = self._worked_out(topology, pieces)
            cache.put(key, found, KEPT_SECONDS)
        return found

    def _worked_out(self, topology: Topology, pieces: Collection[Piece]) -> Advice:
        definition, slots_only = topology.definition, self.cluster.scheduler == "multitenant"
        found = advise(
            definition,
            read_usage(self.cluster, definition),
            workers=topology.worker_count,
            is_crowded=once(lambda: self._is_crowded(topology)),
            pieces=[piece for piece in pieces if piece == "parallelism" or not slots_only],
        )
        return structs.replace(found, notes=[SLOTS_ONLY, *found.notes]) if slots_only else found

    def _is_crowded(self, topology: Topology) -> bool:
        hosts = topology.workers.values_list("supervisor__host", flat=True)
        return bool(self.overloaded()) and not self.overloaded().isdisjoint(hosts)


def _planned(cluster: Cluster, key: str, advice: Advice) -> tuple[Effects | None, str]:
    """The effects once any hold is lifted, and the harm among them."""
    try:
        preview = preview_in_turn(cluster=cluster, changes=advice.changes)
    except InputError as error:
        return None, f"it is past a limit ({error.cause})"
    outcomes = [preview, *filter(None, [preview.after_hold])]
    stopped = {effect.name for outcome in outcomes for effect in harm_of(outcome, {key: advice})}
    effects = Effects(**{name: getattr(outcomes[-1], name) for name in Effects.__struct_fields__})
    return effects, f"it would leave no room for {some(sorted(stopped))}" if stopped else ""


def _is_kept_waiting(topology: Topology) -> bool:
    """One that the next round starts anyway is not among a change's effects."""
    outcome = getattr(topology, "outcome", None)
    return not topology.worker_count and outcome is not None and outcome.state != "running"


def _withheld(whole: Advice, given: Advice, harm: str) -> str:
    pairs = list(zip(whole.evidence.components, given.evidence.components, strict=True))
    figures = [
        f"{needed.id} {getattr(needed, field).advised:,g}{unit}"
        for field, unit in (("executors", " executors"), ("cpu", "% of a core"), ("on_heap", " MB of heap"))
        for needed, kept in pairs
        if getattr(needed, field) != getattr(kept, field)
    ]
    return f"Some advice is withheld, because {harm}. It would give {some(figures)}."
