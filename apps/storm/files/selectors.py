"""What an import would change in a stored cluster."""

import dataclasses
import hashlib
from collections import Counter
from dataclasses import dataclass

import msgspec
from django.db.models import QuerySet
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.errors import Conflict
from apps.clusters.merging import merge
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import facts_of, read_policy, storms_own_guarantees
from apps.clusters.services.loans import without_loans
from apps.clusters.store.locking import locked
from apps.clusters.store.reading import read_rows
from apps.engine.changes import Change
from apps.engine.snapshot import Snapshot
from apps.engine.validation import check_cluster_name, check_limits, check_name
from apps.engine.wording import some
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.selectors.previews import preview
from apps.storm.files import guarantee_file
from apps.storm.files.contents import Contents
from apps.storm.files.steps import Step, steps_between
from apps.storm.files.target import whole_target
from apps.storm.files.tenants import with_guarantees

DEFAULT_CLUSTER = "default"


@dataclass(frozen=True)
class ImportPlan:
    name: str
    cluster: Cluster | None  # None if the import makes a new sandbox
    target: Snapshot
    steps: list[Step]
    warnings: list[str]
    effects: Preview | None  # on the topologies of a stored cluster

    @property
    def is_new(self) -> bool:
        return self.cluster is None

    @property
    def changes(self) -> list[Change]:
        return [step.change for step in self.steps]

    @property
    def removed_guarantees(self) -> list[Step]:
        return [step for step in self.steps if (step.action, step.kind) == ("remove", "guarantee")]

    @property
    def digest(self) -> str:
        """Tells whether the changes, and the harm that they do, are those previewed."""
        described = [self.name, self.is_new, [(step.detail, step.change) for step in self.steps]]
        if effects := self.effects:
            described += [effects.evicted, effects.restarted_workers, bool(effects.brake)]
        return hashlib.sha256(msgspec.json.encode(described, order="deterministic")).hexdigest()

    @property
    def summary(self) -> str:
        counts = Counter[str]("add" if self.is_new else step.action for step in self.steps)
        words = {"add": "added", "change": "changed", "remove": "removed"}
        parts = [f"{counts[action]:,} {word}" for action, word in words.items() if counts[action]]
        return ", ".join(parts) or "nothing changed"


def exported_guarantees(*, cluster: Cluster) -> str:
    """Ours, as they were set: without reservations, and without any that only Storm has."""
    with locked(cluster):
        policy = read_policy(cluster)
    return guarantee_file.render(policy.guarantees, policy.settings.default_limit or None)


def choose_cluster(*, contents: Contents, among: QuerySet[Cluster] | None = None) -> str:
    """Where files go when no cluster is named."""
    if contents.snapshot:
        return contents.snapshot.name
    names = list((Cluster.objects if among is None else among).values_list("name", flat=True))
    if len(names) == 1:
        return names[0]
    if not names or DEFAULT_CLUSTER in names:
        return DEFAULT_CLUSTER
    raise Conflict(f"Say which cluster these files are for: {some(names)}, or a new one.")


def plan_import(
    *, contents: Contents, name: str, owner: str | None = None, prune: bool = False
) -> ImportPlan:
    """Raises BadFileError, InputError for a bad name or a limit, and Conflict if the mode forbids it."""
    check_cluster_name(name)
    if owner:
        check_name(owner, "owner")
    cluster = Cluster.objects.filter(name=name).first()
    if cluster and cluster.traits.live:
        current, target = _guarantees_only(cluster, contents, prune=prune)
    else:
        current = _as_edited(cluster) if cluster else Snapshot(format=1, name=name)
        target = whole_target(current, contents, owner=owner, is_new=cluster is None, prune=prune)
        check_limits(target)
        if cluster:  # an exported snapshot holds the loans of its moment
            target = replace(
                target, supervisors=without_loans(cluster=cluster, supervisors=target.supervisors)
            )
    if cluster and contents.snapshot and _slots(contents.snapshot) - _slots(current):
        contents.warnings.add(name, "a snapshot's workers are taken only when it makes a new cluster")
    steps = steps_between(current, target, prune=prune)
    effects = preview(cluster=cluster, changes=[step.change for step in steps]) if cluster and steps else None
    return ImportPlan(name, cluster, target, steps, contents.warnings.as_list(), effects)


def _as_edited(cluster: Cluster) -> Snapshot:
    """The sandbox without loans, mappings and reservations, which no import should undo or make permanent."""
    with locked(cluster):
        rows = read_rows(cluster)
        assert rows
        policy = dataclasses.replace(read_policy(cluster), loans={}, racks=[], tenants=[], reservations=[])
        return merge(facts_of(cluster, rows, timezone.now()), policy)


def _guarantees_only(cluster: Cluster, contents: Contents, *, prune: bool) -> tuple[Snapshot, Snapshot]:
    if contents.snapshot or contents.yaml.flux:
        raise Conflict(
            f"Storm reports the supervisors and topologies of {cluster.name}, so it takes only guarantees. "
            "Import snapshots and Flux files into a sandbox copy."
        )
    for config in contents.yaml.configs + contents.yaml.topology_settings:
        contents.warnings.add(config.file, "only its guarantees are read, as Storm reports the rest")
    policy = read_policy(cluster)
    ours = policy.guarantees
    current = Snapshot(format=1, name=cluster.name, tenants=ours, settings=policy.settings)
    current = replace(current, scheduler=cluster.scheduler)
    # What a file leaves out of a tenant's first guarantee here stays as Storm has it, not 0.
    first = contents.entries.keys() - {tenant.name for tenant in ours}
    storms = [t for t in storms_own_guarantees(cluster) if t.name in first]
    return current, with_guarantees(replace(current, tenants=ours + storms), contents, prune=prune)


def _slots(snapshot: Snapshot) -> set[tuple[str, int, str]]:
    return {(worker.supervisor, worker.port, worker.topology) for worker in snapshot.workers}
