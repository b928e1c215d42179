"""Our guarantees against Storm's: which it has taken, which it has yet to take, and which drifted."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from apps.engine.snapshot import Tenant

# Nimbus reads a local file within about 70 s; the rest allows for a download and a poll.
OVERDUE_AFTER = timedelta(minutes=5)
EARLIER_KEPT = 20

State = Literal["confirmed", "waiting", "drift", "unpublished", "unreported", "reports_only"]
Reading = tuple[float, ...]  # the part of a guarantee that Storm's UI reports
EMPTY_POOL: Reading = (0, 1)  # which must differ from no pool, whose reading is (0,)


class Wait(Struct):
    since: datetime
    earlier: list[Reading]  # what Storm may still show without anyone else having changed it
    # Generic resources that were taken out of the file, with nothing to show that Storm has read it since.
    dropped: list[str] = []


@dataclass(frozen=True)
class Row:
    tenant: str
    state: State
    ours: Tenant | None
    storm: Tenant | None
    since: datetime | None = None
    overdue: bool = False
    unconfirmed: tuple[str, ...] = ()  # generic resources that were set or dropped, and that Storm leaves out

    @property
    def generic_resources(self) -> list[tuple[str, float]]:
        """Published, but never confirmed: Storm's UI does not report them."""
        return sorted(self.ours.resources.items()) if self.ours else []


@dataclass(frozen=True)
class Readings:
    """A set of guarantees as Storm's UI would report it. No guarantee reads as one of zeros."""

    scheduler: str
    tenants: dict[str, Tenant]

    @classmethod
    def of(cls, scheduler: str, tenants: Iterable[Tenant]) -> "Readings":
        return cls(scheduler, {tenant.name: tenant for tenant in tenants})

    def __getitem__(self, name: str) -> Reading:
        tenant = self.tenants.get(name) or Tenant(name)
        if self.scheduler != "multitenant":
            return tenant.cpu, tenant.memory
        return EMPTY_POOL if tenant.empty_pool else (tenant.isolated_nodes,)

    def generic_resources(self, name: str) -> dict[str, float]:
        """Those that the scheduler acts on. The UI reports none of them."""
        tenant = self.tenants.get(name)
        return tenant.resources if tenant and self.scheduler != "multitenant" else {}

    def is_unreported(self, name: str) -> bool:
        """Whether the guarantee has only amounts that the UI leaves out, so that it reads as none."""
        return not any(self[name]) and self.tenants.get(name, Tenant(name)) != Tenant(name)


def start_waits(
    waits: dict[str, Wait], *, before: Readings, after: Readings, storm: Readings, now: datetime
) -> dict[str, Wait]:
    """The waits once the file has been replaced."""
    started = dict(waits)
    for name in before.tenants.keys() | after.tenants.keys() | storm.tenants.keys():
        edited = before[name] != after[name]
        old = waits.get(name) or Wait(now, [])
        since, earlier = old.since, old.earlier
        if edited or storm[name] != after[name]:
            since = now if edited or not old.earlier else old.since
            earlier = list(dict.fromkeys([storm[name], before[name], *old.earlier]))[:EARLIER_KEPT]
            if not edited:
                earlier = [reading for reading in earlier if reading != after[name]]
        # When Storm reports an edited figure, it has also read what the file no longer holds.
        had = set() if edited else {*old.dropped, *before.generic_resources(name)}
        started[name] = Wait(since, earlier, sorted(had - after.generic_resources(name).keys()))
    return {name: wait for name, wait in started.items() if wait.earlier or wait.dropped}


def end_waits(
    waits: dict[str, Wait], *, published: Readings, storm: Readings, now: datetime
) -> dict[str, Wait]:
    """After an edit and its undo, Storm agrees but may yet pass through the edit, so that wait lingers."""
    left = {}
    for name, wait in waits.items():
        if storm[name] != published[name] or (published[name] in wait.earlier and not _is_overdue(wait, now)):
            left[name] = wait
        elif wait.dropped:
            left[name] = Wait(wait.since, [], wait.dropped)
    return left


def compare(
    *, ours: Readings, published: Readings | None, storm: Readings, waits: dict[str, Wait], now: datetime
) -> list[Row]:
    rows = []
    for name in sorted(ours.tenants.keys() | storm.tenants.keys()):
        sides = (ours.tenants.get(name), storm.tenants.get(name))
        wait = waits.get(name)
        if ours[name] == storm[name]:
            generic = {*ours.generic_resources(name), *(wait.dropped if wait else [])}
            generic.update(published.generic_resources(name) if published else [])
            unseen: State = "unpublished" if published is None else "unreported"
            state = unseen if generic or ours.is_unreported(name) else "confirmed"
            rows.append(Row(name, state, *sides, unconfirmed=tuple(sorted(generic))))
        elif published is None:
            rows.append(Row(name, "unpublished", *sides))
        elif ours[name] != published[name]:  # edited a moment ago
            rows.append(Row(name, "waiting", *sides))
        elif wait and storm[name] in wait.earlier:
            rows.append(Row(name, "waiting", *sides, wait.since, _is_overdue(wait, now)))
        else:
            rows.append(Row(name, "drift", *sides))
    return rows


def _is_overdue(wait: Wait, now: datetime) -> bool:
    return now - wait.since > OVERDUE_AFTER
