"""Appends one moment's steps to a cluster's history. Use it under the cluster's lock."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from itertools import zip_longest

from apps.clusters.database import BATCH, batches
from apps.clusters.history.levels import Levels
from apps.clusters.history.steps import (
    NOTHING,
    Key,
    NewestSteps,
    Point,
    milliseconds,
    new_step,
    newest_steps,
    silent_since,
    trimmed,
)
from apps.clusters.models import Cluster, History, Series, Step

CLOCK = Key("clock")
CLUSTER = Key("cluster")


class Journal:
    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self.cluster = cluster
        at, sandbox = milliseconds(now), not cluster.traits.live
        self.history, created = History.objects.get_or_create(
            cluster=cluster, defaults={"since": at, "last_at": at, "unknown_before": not sandbox}
        )
        # The clocks of two servers can differ, and a history must never run backwards.
        self.at = max(at, self.history.last_at)
        self.clock_id, self.clock = (self._begin([CLOCK]) if created else self._newest([""]))[CLOCK]
        if created:
            self._set_clock(self.at, seen=sandbox)
        elif (since := silent_since(cluster, self.history, self.at)) is not None:
            self.mark_unseen(since)

    def mark_seen(self) -> None:
        if not self.clock.levels:
            self._set_clock(self.at, seen=True)

    def mark_unseen(self, since: int) -> None:
        if self.clock.levels:
            self._set_clock(max(since, self.history.last_at), seen=False)

    def set_levels(self, tenants: Collection[str], wanted: Mapping[Key, Levels]) -> None:
        """Any other series of these tenants ends. The cluster's own is under the empty name."""
        newest = self._newest(tenants)
        newest.pop(CLOCK, None)
        ended = [pk for key, (pk, _) in newest.items() if key not in wanted]
        for pks in batches(ended):
            Series.objects.filter(pk__in=pks).update(ended_at=self.at)
        newest |= self._begin([key for key in wanted if key not in newest])
        clock = self.clock.known_at(self.at)
        steps = [
            new_step(pk, last, self.at, clock, levels)
            for key, (pk, last) in newest.items()
            if (levels := trimmed(wanted.get(key, ()))) != last.levels
        ]
        self._append(steps)

    def count(self, counts: Mapping[Key, Levels]) -> None:
        """Adds events to these series' totals."""
        clock, steps = self.clock.known_at(self.at), []
        for key, (pk, last) in self._newest({key.tenant for key in counts}).items():
            if key in counts:
                step = new_step(pk, last, self.at, clock, last.levels)
                step.totals = trimmed(map(sum, zip_longest(step.totals, counts[key], fillvalue=0)))
                steps.append(step)
        self._append(steps)

    def _set_clock(self, at: int, *, seen: bool) -> None:
        step = new_step(self.clock_id, self.clock, at, at, [int(seen)])
        self.clock = Point(at, at, step.levels, step.totals)
        self._append([step])

    def _newest(self, tenants: Collection[str]) -> NewestSteps:
        newest: NewestSteps = {}
        for names in batches(tenants):
            newest |= newest_steps(self.cluster.series.filter(ended_at=None, tenant__in=names))
        return newest

    def _begin(self, keys: Sequence[Key]) -> NewestSteps:
        """A name that comes back carries on its old series."""
        series = Series.objects.bulk_create(
            [Series(cluster=self.cluster, first_at=self.at, **key._asdict()) for key in keys],
            batch_size=BATCH,
            update_conflicts=True,
            unique_fields=["cluster", "tenant", "topology", "kind"],
            update_fields=["ended_at"],
        )
        newest = {key: (one.pk, NOTHING) for key, one in zip(keys, series, strict=True)}
        for pks in batches(one.pk for one in series):
            newest |= newest_steps(Series.objects.filter(pk__in=pks))
        return newest

    def _append(self, steps: list[Step]) -> None:
        Step.objects.bulk_create(
            steps,
            batch_size=BATCH,
            update_conflicts=True,
            unique_fields=["series", "at"],
            update_fields=["levels", "totals"],
        )
        if steps and steps[0].at > self.history.last_at:
            self.history.last_at = steps[0].at
            self.history.save(update_fields=["last_at"])
