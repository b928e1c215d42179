from apps.dashboard.charts.figures import Chart, Series, bar_chart
from apps.engine.plans import Cause, Obstacle

_LABELS = {
    "cpu": "Too little CPU",
    "slots": "No free slot",
    "max_per_node": "At max_per_node",
    "overcommitted": "Over capacity",
    "no_shared_slot": "Full or isolated",
    "isolated": "Isolated for another",
    "occupied": "In use by another",
    "isolated_nodes": "Beyond isolated_nodes",
}


def causes_chart(obstacle: Obstacle) -> Chart:
    """Each supervisor counts once, under the first cause that ruled it out."""
    bars = [(_label(cause), cause.supervisors) for cause in obstacle.causes]
    bars += [("Has some room", obstacle.with_room)] if obstacle.with_room else []
    subject = f" for {obstacle.component}" if obstacle.component else ""
    chart = bar_chart(
        id="causes",
        title=f"What ruled supervisors out{subject}",
        categories=[label for label, _ in bars],
        series=[Series("Supervisors", [count for _, count in bars])],
        category_title="Cause",
        value_title="Supervisors",
    )
    if all(count < 10 for _, count in bars):
        chart.figure["layout"]["xaxis"]["dtick"] = 1  # no half supervisors
    return chart


def _label(cause: Cause) -> str:
    other = (
        cause.cause.replace("_", " ").capitalize() if cause.most_free is None else f"Too little {cause.cause}"
    )
    return _LABELS.get(cause.cause, other)
