from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise

import pytest

from apps.clusters.errors import Conflict
from apps.engine.validation import InputError
from apps.reports.selectors.reports import CHARGEBACK
from apps.reports.services.prices import set_price, withdraw_price
from apps.reports.services.upkeep import tidy_history
from tests.support.builders import node, snapshot, tenant, topology
from tests.support.history import START, Story, guarantee, kill, submit

pytestmark = pytest.mark.django_db


def price(story, effective_from="", currency="EUR", **rates):
    rates = {name: Decimal(rate) for name, rate in rates.items()}
    return set_price(
        cluster=story.cluster,
        currency=currency,
        rates=rates,
        effective_from=effective_from,
        actor="t",
        now=story.now,
    )


def one_core(id="job", owner="ana", **fields):
    return topology(id, owner, executors=1, **fields)


def test_2048_mb_for_30_minutes_is_exactly_one_gib_hour():
    story = Story.sandbox(snapshot()).wait(milliseconds=1237)
    story.do(submit(topology("job", on_heap=512))).wait(minutes=30).do(kill("job")).wait(hours=1)
    row = story.row(CHARGEBACK)
    assert (row.gib_hours, row.core_hours, row.unknown_seconds, row.cost) == (1, 2, 0, None)


@pytest.mark.parametrize("group_by", ["tenant", "topology", "cluster"])
def test_it_is_still_exactly_one_when_split_between_two_classes(group_by):
    story = Story.sandbox(snapshot()).do(guarantee("ana", 400, 1040))
    price(story, gib_hour="1")
    story.do(submit(topology("job", on_heap=512))).wait(minutes=30)
    row = story.row(CHARGEBACK, group_by=group_by)
    assert (row.gib_hours, row.cost) == (1, 1)


def test_a_topology_that_ran_for_20_seconds_is_counted_after_it_and_its_tenant_are_gone():
    story = Story.sandbox(snapshot()).wait(minutes=3)
    story.do(submit(one_core())).wait(seconds=20).do(kill("job")).wait(days=2)
    assert not story.cluster.tenants.exists()
    row = story.row(CHARGEBACK, group_by="topology,class", interval="hour")
    assert (row.tenant, row.topology, row.class_, row.core_hours) == ("ana", "job", "borrowed", 0.005556)


def test_resubmissions_of_a_name_are_one_line():
    story = Story.sandbox(snapshot(topologies=[one_core("job-1", name="job")])).wait(hours=1)
    story.do(kill("job-1")).wait(hours=5).do(submit(one_core("job-2", name="job"))).wait(hours=2)
    assert story.row(CHARGEBACK, group_by="topology").core_hours == 3


def test_a_new_owner_pays_only_from_then_on():
    story = Story.sandbox(snapshot(topologies=[one_core()])).wait(hours=2)
    past, end = story.rows(CHARGEBACK), story.now
    story.do({"op": "edit_topology", "id": "job", "owner": "bo"}).wait(hours=1)
    assert story.rows(CHARGEBACK, end=end) == past
    assert {row.tenant: row.core_hours for row in story.rows(CHARGEBACK)} == {"ana": 2, "bo": 1}


def test_each_class_has_its_rate_and_a_guarantee_has_its_own():
    running = [topology("job"), one_core("spare", best_effort=True)]
    story = Story.sandbox(snapshot(tenants=[tenant("ana", 300, 2048)], topologies=running))
    price(
        story, core_hour="0.10", revocable_core_hour="0", borrowed_core_hour="0.25", guarantee_gib_hour="0.01"
    )
    story.wait(hours=10)
    by_class = {row.class_: (row.core_hours, row.cost) for row in story.rows(CHARGEBACK, group_by="class")}
    assert by_class == {"guaranteed": (30, 3), "borrowed": (10, Decimal("2.5")), "revocable": (10, 0)}
    row = story.row(CHARGEBACK)
    assert (row.guarantee_core_hours, row.guarantee_gib_hours) == (30, 20)
    assert [str(c) for c in (row.usage_cost, row.guarantee_cost, row.cost)] == [
        "5.500000",
        "0.200000",
        "5.700000",
    ]


def test_an_isolated_pool_is_counted_in_node_hours():
    pool = [tenant("ana", isolated_nodes=3)]
    own = [topology("job", workers=2, isolated_nodes=2)]
    story = Story.sandbox(snapshot(nodes=4, scheduler="multitenant", tenants=pool, topologies=own))
    price(story, isolated_node_hour="1.5")
    row = story.wait(hours=2).row(CHARGEBACK)
    assert (row.isolated_node_hours, row.guarantee_node_hours, row.cost) == (4, 6, 6)
    assert story.row(CHARGEBACK, group_by="class").class_ == "isolated"


def test_a_price_changes_nothing_before_it():
    story = Story.sandbox(snapshot(topologies=[one_core()])).wait(hours=1)
    price(story, core_hour="1")
    past, end = story.wait(minutes=90).rows(CHARGEBACK), story.now
    price(story, core_hour="10")
    story.wait(hours=1)
    assert story.rows(CHARGEBACK, end=end) == past
    assert story.row(CHARGEBACK).cost == Decimal("11.5")
    assert [row.cost for row in story.rows(CHARGEBACK, interval="hour")] == [None, 1, Decimal("5.5"), 5]


def test_each_row_says_how_much_of_its_time_had_no_price():
    story = Story.sandbox(snapshot(topologies=[one_core()])).wait(minutes=90)
    assert story.row(CHARGEBACK).unpriced_seconds == 5400
    price(story, core_hour="1")
    story.wait(minutes=90)
    assert story.row(CHARGEBACK, group_by="topology,class").unpriced_seconds == 5400
    assert [row.unpriced_seconds for row in story.rows(CHARGEBACK, interval="hour")] == [3600, 1800, 0]


def test_unknown_time_is_not_also_unpriced():
    running = snapshot(topologies=[one_core()])
    story = Story.observed().poll(running).wait(seconds=60).poll(running).wait(hours=1).poll(running)
    price(story, core_hour="1")
    row = story.wait(seconds=60).poll(running).row(CHARGEBACK, START)
    assert (row.known_seconds, row.unpriced_seconds, row.unknown_seconds) == (120, 60, 3600)


def test_a_price_still_to_come_does_not_make_the_past_cost_nothing():
    story = Story.sandbox(snapshot(topologies=[one_core()])).wait(hours=1)
    price(story, "2025-03-20", core_hour="1")
    row = story.row(CHARGEBACK, end="2025-04-01")
    assert (row.cost, row.unpriced_seconds) == (None, 3600)


@pytest.mark.parametrize("start", ["2025-03-01", "2025-03-03T00:00"])
def test_a_backdated_price_covers_only_the_time_that_had_none(start):
    story = Story.sandbox(snapshot(topologies=[one_core()])).wait(hours=2)
    price(story, core_hour="1")
    price(story.wait(hours=1), start, core_hour="10")
    assert [row.cost for row in story.rows(CHARGEBACK, interval="hour")] == [10, 10, 1]
    assert story.row(CHARGEBACK).unpriced_seconds == 0


@pytest.mark.parametrize("start", ["2025-03-03T02:00", "2025-03-03T02:01"])
def test_a_price_cannot_be_backdated_over_another(start):
    story = Story.sandbox(snapshot()).wait(hours=2)
    price(story)
    with pytest.raises(InputError, match="has a price, which began on 2025-03-03 02:00 UTC"):
        price(story.wait(hours=1), start)


def test_a_price_backdated_into_rolled_up_time_starts_where_the_totals_are_exact():
    story = Story.sandbox(snapshot()).wait(minutes=16).do(submit(one_core())).wait(minutes=6).do(kill("job"))
    tidy_history(story.wait(days=40).now)
    assert price(story, "2025-03-03T00:20", core_hour="10").effective_from == START + timedelta(minutes=15)
    assert story.row(CHARGEBACK).cost == 1


@pytest.mark.parametrize("group_by", ["topology", "class", "tenant,class", "topology,class"])
def test_guarantee_rows_make_any_grouping_add_up_to_the_total(group_by):
    tenants = [tenant("ana", 300, 2048), tenant("idle", 100, 0)]
    story = Story.sandbox(snapshot(tenants=tenants, topologies=[topology("job"), one_core("other", "bo")]))
    price(story, core_hour="1", guarantee_core_hour="0.1")
    plain = story.wait(hours=10).rows(CHARGEBACK, group_by=group_by)
    rows = story.rows(CHARGEBACK, group_by=group_by, guarantee_rows=True)
    added = [row for row in rows if row.class_ == "guarantee"]
    assert [row for row in rows if row not in added] == plain
    assert {(row.topology, row.core_hours, row.usage_cost) for row in added} == {(None, 0, 0)}
    assert sum(row.guarantee_cost for row in added) == 4
    assert sum(row.cost for row in rows) == story.row(CHARGEBACK, group_by="cluster").cost == 54


def test_today_means_now():
    story = Story.sandbox(snapshot()).wait(hours=30)
    today = price(story, "2025-03-04")
    assert today.effective_from == story.now
    with pytest.raises(Conflict):
        withdraw_price(cluster=story.cluster, price=today, actor="t")


def test_a_change_of_currency_splits_a_row():
    story = Story.sandbox(snapshot(topologies=[one_core()]))
    price(story, core_hour="1")
    price(story, "2025-03-03T02:00", "usd", core_hour="3")
    rows = story.wait(hours=3).rows(CHARGEBACK)
    assert [(row.currency, row.cost, row.core_hours) for row in rows] == [("EUR", 2, 2), ("USD", 3, 1)]


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("Europe/Berlin", "2025-03-30", 23),
        ("Europe/Berlin", "2025-10-26", 25),
        ("America/Santiago", "2025-09-07", 23),  # it has no midnight
        ("America/Havana", "2025-11-02", 25),  # it has two
        ("Australia/Lord_Howe", "2025-10-05", 23.5),
        ("Asia/Kathmandu", "2025-10-05", 24),
    ],
)
def test_a_day_with_a_clock_change_is_the_sum_of_its_hours(zone, day, hours):
    story = Story.sandbox(snapshot(topologies=[one_core()])).wait(days=300)
    following = datetime.fromisoformat(day).date() + timedelta(1)
    assert story.row(CHARGEBACK, day, following, tz=zone, interval="day").core_hours == hours
    hourly = story.rows(CHARGEBACK, day, following, tz=zone, interval="hour")
    assert sum(row.core_hours for row in hourly) == hours
    assert len(hourly) == int(hours)


def test_adjacent_ranges_add_up_to_the_last_digit():
    story = Story.sandbox(snapshot(topologies=[topology("job", cpu=33.333, on_heap=100.001)]))
    price(story, core_hour="0.033333", gib_hour="0.000007")
    story.wait(days=3)
    cuts = [START + timedelta(milliseconds=7_777_777 * n) for n in range(30)]
    parts = [story.row(CHARGEBACK, start, end) for start, end in pairwise(cuts)]
    whole = story.row(CHARGEBACK, cuts[0], cuts[-1])
    for column in ("core_hours", "gib_hours", "cost"):
        assert sum(Decimal(str(getattr(row, column))) for row in parts) == Decimal(
            str(getattr(whole, column))
        )


def test_the_largest_amounts_do_not_overflow():
    most = 100_000_000
    nodes = [node(f"n{n}", cpu=most, memory=most) for n in range(3)]
    huge = topology("job", executors=3, cpu=most, on_heap=most, max_heap=most)
    story = Story.sandbox(snapshot(nodes=nodes, topologies=[huge]), datetime(2021, 1, 1, tzinfo=UTC))
    price(story, core_hour="999999999.999999")
    row = story.wait(hours=30_000).do(kill("job")).wait(hours=1).row(CHARGEBACK)
    assert (row.core_hours, row.gib_hours) == (90_000_000_000, 8_789_062_500)
    assert row.cost == 90_000_000_000 * 10**9 - 90_000
