"""Racks as tiles and hosts as cells, coloured by load. It is plain HTML, so that each cell is a link."""

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.utils.safestring import SafeString, mark_safe

from apps.clusters.models import Cluster, Supervisor
from apps.clusters.selectors.hosts import Load, loads
from apps.dashboard import markup, text

MOST_CELLS = 3000  # above this, a cell is a rack
MOST_LARGE_CELLS = 300
MEASURES = {"": "CPU or memory", "cpu": "CPU", "memory": "Memory", "slots": "Slots"}
LEGEND = ("Idle", "Up to 25%", "50%", "75%", "90%", "100%")
_STEPS = (0, 0.25, 0.5, 0.75, 0.9, 1 + 1e-9)


@dataclass(frozen=True)
class Tile:
    rack: str
    note: str
    cells: SafeString


@dataclass(frozen=True)
class HostMap:
    tiles: list[Tile]
    dense: bool
    note: str = ""


def host_map(cluster: Cluster, supervisors: QuerySet[Supervisor], measure: str) -> HostMap:
    measure = measure or ("slots" if cluster.scheduler == "multitenant" else "")
    if supervisors.count() > MOST_CELLS and len(racks := loads(supervisors, by="rack")) > 1:
        cells = ((rack, "?" + urlencode({"rack": rack.name}), False) for rack in racks[:MOST_CELLS])
        tile = Tile("", "", _cells(cells, measure))
        return HostMap(
            [tile], len(racks) > MOST_LARGE_CELLS, "Each cell is a rack. Choose one to see its hosts."
        )
    hosts = loads(supervisors, by="host")
    note = f"The first {MOST_CELLS:,} hosts. Filter to see others." if len(hosts) > MOST_CELLS else ""
    by_rack = groupby(hosts[:MOST_CELLS], key=lambda host: host.rack)
    tiles = [_tile(cluster.name, rack, tuple(members), measure) for rack, members in by_rack]
    return HostMap(tiles, len(hosts) > MOST_LARGE_CELLS, note)


@lru_cache(maxsize=64)  # most racks are as they were at the last refresh
def _tile(name: str, rack: str, hosts: tuple[Load, ...], measure: str) -> Tile:
    cluster = Cluster(name=name)
    whole = Load(rack, rack, "", *map(sum, zip(*(host[3:] for host in hosts), strict=True)))
    cells = ((host, markup.url_of(cluster, "host", host.name), host.status != "open") for host in hosts)
    note = f"{text.count(len(hosts), 'host')} · {text.percent(min(_share(whole, measure), 9.99))}"
    return Tile(rack, note, _cells(cells, measure))


def _cells(cells: Iterable[tuple[Load, str, bool]], measure: str) -> SafeString:
    """The table below the map has the same figures, and is the way in by keyboard."""
    return mark_safe(
        "".join(
            f'<a href="{html.escape(url)}" class="load-{_step(_share(load, measure))}{" shut" * closed}" '
            f'title="{html.escape(_tip(load, closed))}" tabindex="-1"></a>'
            for load, url, closed in cells
        )
    )


def _share(load: Load, measure: str) -> float:
    if not measure:
        return max(_share(load, "cpu"), _share(load, "memory"))
    used, total = getattr(load, f"used_{measure}"), getattr(load, measure)
    return used / total if total else math.inf if used else 0


def _step(share: float) -> str:
    return next((str(step) for step, most in enumerate(_STEPS) if share <= most), "over")


def _tip(load: Load, closed: bool) -> str:
    return (
        f"{load.name}{f' ({load.status})' * closed}\n"
        f"{text.cores(load.used_cpu)} of {text.cores(load.cpu)} cores\n"
        f"{text.gib(load.used_memory)} of {text.gib(load.memory)} GiB\n"
        f"{load.used_slots} of {load.slots} slots"
    )
