from apps.clusters.selectors.closures import ClosedCount
from apps.clusters.selectors.fragmentation import RackRoom
from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, Series, bar_chart, time_chart
from apps.dashboard.charts.usage import MOST_BARS


def closed_hosts_chart(counts: list[ClosedCount]) -> Chart:
    chart = time_chart(
        id="closed-over-time",
        title="Closed hosts over time",
        times=[count.at for count in counts],
        series=[
            Series("Blacklisted", [count.blacklisted for count in counts], "closed"),
            Series("Draining", [count.draining for count in counts], "series-5"),
        ],
        value_title="Hosts",
        stacked=True,
    )
    if max(count.blacklisted + count.draining for count in counts) < 5:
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
