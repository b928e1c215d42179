from django.utils import timezone

from apps.clusters.models import Cluster
from apps.clusters.selectors.fragmentation import RackRoom
from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, Series, bar_chart, time_chart
from apps.dashboard.charts.usage import MOST_BARS

CLOSED_COLOURS = {"blacklisted": "closed", "draining": "series-5", "suspect": "series-4"}


def closed_hosts_chart(cluster: Cluster) -> Chart:
    counts = list(cluster.closed_counts.all())[::-1]
    times = [count.at for count in counts]
    if counts:
        counts.append(counts[-1])
        times.append(timezone.now())
    chart = time_chart(
        id="closed-over-time",
        title="Closed hosts over time",
        times=times,
        series=[
            Series(name.capitalize(), [getattr(count, name) for count in counts], colour)
            for name, colour in CLOSED_COLOURS.items()
        ],
        value_title="Hosts",
        stacked=True,
    )
    if all(count.blacklisted + count.draining + count.suspect < 5 for count in counts):
        chart.figure["layout"]["yaxis"] |= {"dtick": 1, "range": [0, 4]}  # no half hosts
    return chart


def stranded_chart(racks: list[RackRoom], resource: str) -> Chart:
    shown = sorted(racks, key=lambda rack: -getattr(rack.stranded, resource))[:MOST_BARS]
    unit = text.PER_UNIT[resource]
    cut = f" (the {MOST_BARS} with most stranded)" if len(racks) > MOST_BARS else ""
    return bar_chart(
        id=f"stranded-{resource}",
        title=f"{text.RESOURCES[resource]} free in each rack{cut}",
        categories=[rack.rack for rack in shown],
        series=[
            Series("Stranded", [getattr(rack.stranded, resource) / unit for rack in shown], "series-4"),
            Series("Usable", [getattr(rack.usable, resource) / unit for rack in shown], "free"),
        ],
        category_title="Rack",
        value_title=text.UNITS[resource],
    )
