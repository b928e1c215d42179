"""Long analyses: Celery runs them, and readers watch their progress in the cache.

Nothing is due unless somebody is looking. Each look sends the task again if the answer is out of date
and no worker holds its lease, so a lost message or a dead worker costs only a delay.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Generic, TypeVar

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from apps.clusters import leases
from apps.clusters.models import Cluster, Topology
from apps.clusters.services.wakeups import enqueue
from apps.measurements.selectors.usage import usage_version
from apps.scheduling import cache
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.analysis.losses import Loss, find_losses
from apps.scheduling.analysis.progress import Step
from apps.scheduling.analysis.remedies.search import Remedy, find_remedies
from apps.scheduling.analysis.savings import Savings
from apps.scheduling.models import AnalysisRun
from apps.scheduling.selectors.previews import basis_of, digest, forecaster_for
from apps.scheduling.selectors.savings import find_savings
from apps.scheduling.selectors.sizing import resizings_beside
from apps.scheduling.turns import Busy, turn_to_wait

T = TypeVar("T")


@dataclass(frozen=True)
class Kind:
    """`read` gives what the answer depends on outside the snapshot, and `find` is given that last."""

    find: Callable[[Cluster, Forecaster, str, Any], Iterator[Step[Any]]]
    read: Callable[[Cluster, str], object] = lambda cluster, subject: None


KINDS = {
    "remedies": Kind(
        lambda _, forecaster, key, advice: find_remedies(forecaster, key, advice), resizings_beside
    ),
    "resilience": Kind(lambda _, forecaster, *__: find_losses(forecaster)),
    # Live samples come many times a second, so it starts over only when some have been rolled up.
    "savings": Kind(
        lambda cluster, forecaster, *_: find_savings(cluster, forecaster),
        lambda cluster, _: usage_version(cluster, waiting=False),
    ),
}
KEPT_SECONDS = 3600
RESEND_SECONDS = 3
POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Analysis(Generic[T]):
    basis: str = ""  # of the cluster that it is about
    done: int = 0
    total: int = 0
    complete: bool = False
    results: list[T] = field(default_factory=list)
    earlier: list[T] | None = None  # until it is complete: the last complete results, now out of date


def remedies(*, cluster: Cluster, topology: Topology, wait: float = 0) -> Analysis[Remedy]:
    """What has been found so far, after up to `wait` seconds."""
    if topology.state == Topology.State.RUNNING:
        return Analysis(complete=True)
    return _wait_for(cluster, "remedies", topology.key, wait)


def resilience(*, cluster: Cluster, wait: float = 0) -> Analysis[Loss]:
    return _wait_for(cluster, "resilience", "", wait)


def savings(*, cluster: Cluster, wait: float = 0) -> Analysis[Savings]:
    """It has one result, at its end."""
    return _wait_for(cluster, "savings", "", wait)


def run_analysis(cluster_id: int, kind: str, subject: str) -> None:
    """After a failure the lease is left to run out, which spaces the retries."""
    key = _key(cluster_id, kind, subject)
    if not (cluster := Cluster.objects.filter(pk=cluster_id).first()):
        return
    AnalysisRun.objects.get_or_create(cluster=cluster, key=key)
    if (held := leases.claim(AnalysisRun.objects.filter(key=key), _lease_length(), timezone.now())) is None:
        return
    # It starts over only once, or a cluster that never stops changing would never get an answer.
    if not _analyse(cluster, kind, subject, held, yields_to_edits=True):
        _analyse(cluster, kind, subject, held, yields_to_edits=False)
    held.delete()
    cache.drop(f"{key}:sent")


def _lease_length() -> timedelta:
    return timedelta(seconds=settings.ROUND_LEASE_SECONDS)


def _analyse(
    cluster: Cluster, kind: str, subject: str, held: QuerySet[AnalysisRun], *, yields_to_edits: bool
) -> bool:
    key = _key(cluster.pk, kind, subject)
    try:
        forecaster = forecaster_for(cluster=cluster)
    except Cluster.DoesNotExist:
        return True
    outside = KINDS[kind].read(cluster, subject)
    basis = digest(digest(cluster.state_id, forecaster.allowance), outside)
    analysis = _as_of(cache.get(key), {basis})
    if analysis.complete:
        return True
    analysis = Analysis(basis, earlier=analysis.earlier)
    unchanged = Cluster.objects.filter(pk=cluster.pk, state_id=cluster.state_id)
    for step in KINDS[kind].find(cluster, forecaster, subject, outside):
        if yields_to_edits and not unchanged.exists():
            return False
        # It goes on even without its lease, or steps slower than the lease would never get an answer.
        if cache.is_first(f"{key}:renewed", settings.ROUND_LEASE_SECONDS / 10):
            leases.renew(held, _lease_length())
        if step.found or (step.done, step.total) != (analysis.done, analysis.total):
            results = [*analysis.results, step.found] if step.found else analysis.results
            analysis = replace(analysis, done=step.done, total=step.total, results=results)
            cache.put(key, analysis, KEPT_SECONDS)
    cache.put(key, replace(analysis, done=analysis.total, complete=True, earlier=None), KEPT_SECONDS)
    return True


def _wait_for(cluster: Cluster, kind: str, subject: str, wait: float) -> Analysis[Any]:
    # An answer is good if the cluster was as it says at any time during the request.
    bases: set[str] = set()
    analysis = _latest(cluster, kind, subject, bases)
    deadline = time.monotonic() + wait
    with suppress(Busy), turn_to_wait():
        while not analysis.complete and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            cluster.refresh_from_db()
            analysis = _latest(cluster, kind, subject, bases)
    return analysis


def _latest(cluster: Cluster, kind: str, subject: str, bases: set[str]) -> Analysis[Any]:
    key = _key(cluster.pk, kind, subject)
    bases.add(digest(basis_of(cluster=cluster), KINDS[kind].read(cluster, subject)))
    analysis = _as_of(cache.get(key), bases)
    running = AnalysisRun.objects.filter(key=key).exclude(leases.is_free(timezone.now()))
    if not analysis.complete and not running.exists() and cache.is_first(f"{key}:sent", RESEND_SECONDS):
        enqueue("scheduling.analyse", cluster.pk, kind, subject)
    return analysis


def _as_of(stored: Analysis[T] | None, bases: set[str]) -> Analysis[T]:
    if stored is None:
        return Analysis()
    if stored.basis in bases:
        return stored
    return Analysis(earlier=stored.results if stored.complete else stored.earlier)


def _key(cluster_id: int, kind: str, subject: str) -> str:
    return f"analysis:{digest(cluster_id, kind, subject)}"
