"""The reports against a sum over every second, which knows nothing of steps or running totals."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from apps.clusters.history.steps import milliseconds
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.facts import mark_stale
from apps.engine.accounting import account
from apps.engine.changes import parse_changes
from apps.engine.editing import apply_changes
from apps.engine.planner import plan
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from apps.reports.services.prices import set_price
from apps.reports.services.upkeep import roll_up
from tests.support import builders
from tests.support.history import Story, guarantee, kill, submit

# Shortly before a clock change, or the end of a month.
SETTINGS = [
    ("Europe/Berlin", datetime(2025, 10, 26, 0, 20, tzinfo=UTC)),
    ("America/New_York", datetime(2025, 3, 9, 6, 31, 7, tzinfo=UTC)),
    ("America/Santiago", datetime(2025, 9, 7, 3, 40, tzinfo=UTC)),
    ("Asia/Kathmandu", datetime(2025, 1, 31, 17, 50, tzinfo=UTC)),
]
RESOLUTION, PATIENCE = 300, 620
OWNERS = st.sampled_from(["ana", "bo"])
IDS = st.sampled_from("abcd")
TOPOLOGIES = st.builds(
    builders.topology,
    IDS,
    OWNERS,
    name=st.sampled_from(["x", "y"]),
    executors=st.integers(1, 4),
    cpu=st.sampled_from([33.333, 100, 100, 500]),  # the last never fits
    on_heap=st.sampled_from([128, 700.5, 128, 999]),  # the last is invalid
    best_effort=st.sampled_from([False, False, True]),
)
EVENTS = st.one_of(
    TOPOLOGIES.map(submit),
    TOPOLOGIES.map(submit),
    IDS.map(kill),
    st.builds(guarantee, OWNERS, st.sampled_from([0, 150, 400]), st.sampled_from([0, 300, 4096])),
    st.builds(lambda id, owner: {"op": "edit_topology", "id": id, "owner": owner}, IDS, OWNERS),
    st.integers(0, 90).map(lambda price: {"op": "price", "price": price}),
    st.just({"op": "fail"}),
)


class Witness:
    """Lives through the events, and notes what was true in each second."""

    def __init__(self, start, observed):
        self.snapshot = builders.snapshot(tenants=[builders.tenant("ana", 400, 2048), builders.tenant("bo")])
        self.story = Story.observed(start) if observed else Story.sandbox(self.snapshot, start)
        self.observed, self.price, self.seconds, self.evictions = observed, 0, [], Counter()
        self.blind = False
        self.happen({"op": "price", "price": 7})

    def happen(self, event):
        ids = {topology.id for topology in self.snapshot.topologies}
        changes = [event]
        if event["op"] == "submit" and event["topology"]["id"] in ids:
            changes = [kill(event["topology"]["id"]), event]
        elif event["op"] in ("price", "fail") or ("id" in event and event["id"] not in ids):
            changes = []
        if event["op"] == "price":
            self.price = event["price"]
            rates = {"core_hour": self.price, "borrowed_core_hour": 2 * self.price}
            set_price(cluster=self.story.cluster, currency="EUR", rates=rates, actor="t", now=self.story.now)
        edited = apply_changes(self.snapshot, parse_changes(changes))
        if self.observed:
            self.story.poll(replace(edited, workers=plan(edited).workers), RESOLUTION)
            if blind := event["op"] == "fail":
                mark_stale(cluster=self.story.cluster, cause="No answer")
            self.blind = blind
        else:
            self.story.edit(*changes)
            planned = read_snapshot(self.story.cluster, now=self.story.now)
            owners = {topology.id: topology.owner for topology in planned.topologies}
            self.evictions.update(owners[eviction.topology] for eviction in plan(planned).evictions)
            self.story.round()
        self.snapshot = read_snapshot(self.story.cluster, now=self.story.now)

    def wait(self, seconds):
        unknown = self.observed and (self.blind or seconds > PATIENCE)
        truth = Counter({("unknown",): 1}) if unknown else self.truth()
        self.seconds += [(self.story.now + timedelta(seconds=n), truth) for n in range(seconds)]
        self.story.wait(seconds=seconds)

    def truth(self):
        ledger, truth = account(self.snapshot), Counter({("known",): 1})
        for use in ledger.topologies.values():
            for name, amounts in use.classes.items():
                key = (use.topology.owner, use.topology.name, name)
                truth["cpu", *key] += amounts.cpu
                truth["memory", *key] += amounts.memory
                truth["cost", *key] += amounts.cpu * self.price * (2 if name == "borrowed" else 1)
        for name, tenant in ledger.tenants.items():
            own = [use for use in ledger.topologies.values() if use.topology.owner == name]
            possible = [u for u in own if u.state != "invalid" and u.topology.components[0].cpu <= 400]
            owed = [use for use in possible if not use.topology.best_effort]
            truth["delivered", name] = all(
                sum(exact(use.used, resource) for use in owed)
                >= min(sum(exact(use.requested, resource) for use in owed), exact(tenant.guarantee, resource))
                for resource in ("cpu", "memory")
            )
            truth["waiting", name] = sum(use.state == "pending" for use in possible)
            truth["pending", name] = tenant.pending
            truth["guarantee", name] = tenant.guarantee.cpu
            truth["requested", name] = tenant.requested.memory
            truth["used", name] = tenant.used.cpu
        return truth

    def sums(self, start, end, label):
        sums = defaultdict(Counter)
        for moment, truth in self.seconds:
            if start <= moment < end:
                sums[label(moment)].update(truth)
        return sums


def exact(amounts, resource):
    return Fraction(str(getattr(amounts, resource)))


def near(value):
    return pytest.approx(value, abs=2e-5)


def check(witness, start, end, interval, zone):
    pattern = {"hour": "%F %H %z", "day": "%F", "month": "%Y-%m", "total": ""}[interval]

    def label(moment):
        return moment.astimezone(ZoneInfo(zone)).strftime(pattern)

    def rows(report, **more):
        return witness.story.rows(report, start, end, interval=interval, tz=zone, **more)

    sums = witness.sums(start, end, label)
    charged = {
        (label(row.start), row.tenant, row.topology, row.class_): row
        for row in rows(CHARGEBACK, group_by="topology,class")
        if row.known_seconds
    }
    assert charged.keys() == {
        (period, *key[1:]) for period in sums for key in sums[period] if key[0] == "cpu"
    }
    for (period, *key), row in charged.items():
        assert row.core_hours == near(sums[period]["cpu", *key] / 100 / 3600)
        assert row.gib_hours == near(sums[period]["memory", *key] / 1024 / 3600)
        assert float(row.cost) == near(sums[period]["cost", *key] / 100 / 3600)

    used, delivered = rows(UTILIZATION), rows(DELIVERY)
    assert [(label(row.start), row.tenant) for row in used] == [(p, t) for p in sums for t in ("ana", "bo")]
    for use, delivery in zip(used, delivered, strict=True):
        total, tenant = sums[label(use.start)], use.tenant
        known = total["known",]
        assert (use.known_seconds, use.unknown_seconds) == (known, total["unknown",])
        if not known:
            assert use.used_cpu is delivery.delivered is None
            continue
        assert use.used_cpu == near(total["used", tenant] / known)
        assert use.guarantee_cpu == near(total["guarantee", tenant] / known)
        assert use.requested_memory == near(total["requested", tenant] / known)
        assert use.pending == near(total["pending", tenant] / known)
        assert delivery.delivered == near(total["delivered", tenant] / known)
        assert delivery.wait_seconds == total["waiting", tenant]


@pytest.mark.django_db
@pytest.mark.parametrize("observed", [False, True])
@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    setting=st.sampled_from(SETTINGS),
    events=st.lists(st.tuples(st.sampled_from([0, 1, 20, 333, 600, 1500]), EVENTS), min_size=6, max_size=12),
    cuts=st.tuples(st.floats(0, 0.5), st.floats(0.5, 1)),
    interval=st.sampled_from(["hour", "hour", "day", "month", "total"]),
)
def test_reports_match_a_sum_over_every_second(observed, setting, events, cuts, interval):
    zone, start = setting
    with transaction.atomic():
        witness = Witness(start, observed)
        for seconds, event in events:
            witness.wait(seconds)
            witness.happen(event)
        witness.wait(700)
        story, length = witness.story, len(witness.seconds)
        first, last = (start + timedelta(seconds=int(length * cut)) for cut in cuts)
        check(witness, first, last, interval, zone)
        check(witness, start, story.now, "hour", zone)
        if not observed:
            counted = {row.tenant: row.evictions + row.revocations for row in story.rows(DELIVERY)}
            assert Counter(counted) == witness.evictions

        before = [
            story.rows(report, interval="hour", tz=zone) for report in (UTILIZATION, CHARGEBACK, DELIVERY)
        ]
        roll_up(story.cluster, milliseconds(story.now) // 900_000 * 900_000)
        after = [
            story.rows(report, interval="hour", tz=zone) for report in (UTILIZATION, CHARGEBACK, DELIVERY)
        ]
        assert after == before
        transaction.set_rollback(True)
