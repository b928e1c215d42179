"""The host map, coloured by how far a maintenance has come with each host."""

from itertools import groupby

from django.utils.html import format_html_join

from apps.clusters.models import Cluster
from apps.dashboard import markup, text
from apps.dashboard.charts.hostmap import MOST_CELLS, MOST_LARGE_CELLS, HostMap, Tile
from apps.scheduling.maintenance.selectors import HostProgress

TURNS = {
    "waiting": "To come",
    "draining": "Draining",
    "ready": "Ready to take out",
    "returning": "Patched, not back yet",
    "patched": "Patched",
    "stuck": "Cannot be emptied",
}


def progress_map(cluster: Cluster, hosts: list[HostProgress]) -> HostMap:
    """`hosts` are sorted by rack."""
    by_rack = groupby(hosts[:MOST_CELLS], key=lambda host: host.rack)
    tiles = [_tile(cluster, rack, list(members)) for rack, members in by_rack]
    note = f"The first {MOST_CELLS:,} hosts." if len(hosts) > MOST_CELLS else ""
    return HostMap(tiles, len(hosts) > MOST_LARGE_CELLS, note)


def _tile(cluster: Cluster, rack: str, hosts: list[HostProgress]) -> Tile:
    cells = (
        (
            markup.url_of(cluster, "host", h.host),
            h.state,
            h.host,
            TURNS[h.state],
            text.count(h.workers, "worker"),
        )
        for h in hosts
    )
    patched = sum(host.state == "patched" for host in hosts)
    links = format_html_join("", '<a href="{}" class="turn-{}" title="{}\n{}\n{}" tabindex="-1"></a>', cells)
    return Tile(rack, f"{patched:,} of {len(hosts):,} patched", links)
