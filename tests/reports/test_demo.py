from django.utils import timezone

from apps.dashboard.demo.cluster import demo_snapshot
from apps.dashboard.demo.week import create_demo
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from tests.support.history import Story


def test_the_demo_opens_with_an_eventful_week(db):
    now = timezone.now()
    story = Story(create_demo(now), now)
    days = story.rows(UTILIZATION, interval="day", group_by="cluster")
    assert round(sum(day.known_seconds for day in days)) == 7 * 86400
    assert len({day.used_cpu for day in days}) >= 7
    delivery = story.rows(DELIVERY)
    assert sum(row.evictions for row in delivery) > 0
    assert {row.finding for row in delivery} == {None, "idle_guarantee", "always_borrows"}
    # These two have divided all of their guarantees among their teams, and run nothing themselves.
    assert {row.tenant for row in story.rows(CHARGEBACK) if not row.cost} == {"commerce", "discovery"}
    assert set(story.cluster.topologies.values_list("key", flat=True)) == {
        t.id for t in demo_snapshot().topologies
    }
    assert story.cluster.totals.pending
