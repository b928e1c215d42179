"""Reports and metrics roll up, count nothing twice, and keep the parents of the time."""

from random import Random

import pytest
import time_machine
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from apps.clusters.history.recording import is_behind
from apps.engine.validation import InputError
from apps.reports.selectors.conditions import conditions
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from apps.reports.services.upkeep import tidy_history
from tests.support.builders import tenant, topology
from tests.support.history import START, Story, guarantee, kill, submit
from tests.support.nimbus import FakeNimbus
from tests.support.trees import org

pytestmark = pytest.mark.django_db


def move(name, parent):
    return {"op": "set_guarantee", "tenant": name, "parent": parent}


def hours(story, *moments, **parameters):
    rows = story.rows(CHARGEBACK, *moments, **parameters)
    return {row.tenant: (row.core_hours, row.guarantee_core_hours) for row in rows}


def test_a_move_changes_later_bills_and_no_earlier_one():
    story = Story.sandbox(org()).wait(hours=1)
    moved, asked = story.now, [{}, {"group_by": "subtree"}, {"under": "eng"}]
    before = [hours(story, **parameters) for parameters in asked]
    assert before == [
        {"ana": (8, 4), "bo": (0, 4), "cy": (0, 4), "eng": (0, 0)},
        {"cy": (0, 4), "eng": (8, 8)},
        {"ana": (8, 4), "bo": (0, 4), "eng": (0, 0)},
    ]
    story.do(move("ana", "cy")).wait(hours=2)
    assert [hours(story, START, moved, **parameters) for parameters in asked] == before
    assert hours(story, moved, group_by="subtree") == {"cy": (16, 8), "eng": (0, 16)}
    assert hours(story, under="eng") == {"ana": (8, 4), "bo": (0, 12), "eng": (0, 8)}
    assert hours(story, under="eng", group_by="cluster") == {"eng": (8, 24)}
    assert hours(story, group_by="subtree", tenant="ana") == {"ana": (24, 12)}


@pytest.mark.parametrize("seed", range(3))
def test_each_level_adds_up_to_the_one_above_however_tenants_move(seed):
    random, names = Random(seed), ["ana", "bo", "cy", "eng"]
    flat = [tenant(name, 300, 1024) for name in names]
    story, parents = Story.sandbox(org(tenants=flat)), {}
    used = dict.fromkeys(names, 0)  # by each subtree, counted here an hour at a time
    for step in range(15):
        name = random.choice(names)
        changes = [
            move(name, parent := random.choice([None, *names[names.index(name) + 1 :]])),
            guarantee(random.choice(names), random.choice([0, 300, 800]), 2048),
            submit(topology(f"t{step}", random.choice(names), executors=random.randint(1, 4))),
            *map(kill, story.cluster.topologies.order_by("key").values_list("key", flat=True)[3:]),
        ]
        parents[name] = parent
        story.do(*changes).wait(hours=1)
        for row in story.cluster.tenants.all():
            holder = row.name
            while holder:
                used[holder] += row.used_cpu / 100
                holder = parents.get(holder)

    def total(report, column, **parameters):
        return sum(getattr(row, column) for row in story.rows(report, **parameters))

    columns = [(CHARGEBACK, "core_hours"), (CHARGEBACK, "guarantee_core_hours"), (DELIVERY, "evictions")]
    for report, column in [*columns, (DELIVERY, "waits"), (UTILIZATION, "borrowed_cpu")]:
        assert total(report, column, group_by="subtree") == pytest.approx(total(report, column), abs=1e-4)
        for name in names:
            whole = total(report, column, group_by="subtree", tenant=name)
            assert total(report, column, under=name) == pytest.approx(whole, abs=1e-4)
    assert {name: total(CHARGEBACK, "core_hours", under=name) for name in names} == used


def test_rolling_old_steps_up_keeps_a_subtrees_bill():
    story = Story.sandbox(org()).wait(minutes=3).do(move("ana", "cy")).wait(minutes=4).do(move("ana", None))
    before = hours(story.wait(days=40), group_by="subtree")
    tidy_history(story.now)
    assert hours(story, group_by="subtree") == before
    assert [before[name][0] for name in ("eng", "cy")] == [0.4, 0.533333]


def test_a_history_that_waited_for_nimbus_catches_up_with_the_tree(api):
    with time_machine.travel(START, tick=False) as clock:
        nimbus = FakeNimbus(org())
        nimbus.round()
        clock.shift(15)  # past its next call, so the history holds the edit back
        api().put("/api/v1/clusters/east/tenants/ana/guarantee/", {"parent": "cy"})
        assert is_behind(nimbus.cluster)
        clock.shift(1)
        nimbus.round()
        assert not is_behind(nimbus.cluster)
        clock.shift(10)
        nimbus.round()
        assert "ana" in hours(Story(nimbus.cluster, timezone.now()), under="cy")


def test_a_subtree_is_not_split_by_topology():
    with pytest.raises(InputError, match="by topology"):
        Story.sandbox(org()).rows(CHARGEBACK, group_by="subtree,topology")


@pytest.mark.parametrize(("parents_cpu", "owed"), [(800, True), (0, False)])
def test_a_team_is_owed_only_what_its_parent_has(parents_cpu, owed):
    tenants = [
        tenant("ana", 800, 4096),
        tenant("bo", 400, 2048, parent="eng"),
        tenant("eng", parents_cpu, 4096),
    ]
    waiting = [topology("first"), topology("second"), topology("owed", "bo")]
    story = Story.sandbox(org(nodes=2, tenants=tenants, topologies=waiting, settings={"hold": True}))
    unmet = [one.subject for one in conditions(story.now) if one.kind == "guarantee_unmet"]
    assert unmet == (["bo"] if owed else [])
    assert {r.tenant: r.cpu_delivered for r in story.wait(hours=1).rows(DELIVERY)}["bo"] == (0 if owed else 1)
    assert story.row(DELIVERY, group_by="subtree", tenant="eng").cpu_delivered == (0 if owed else 1)


def test_metrics_count_a_guarantee_once_and_roll_up_apart(sandbox, api):
    sandbox(org())
    families = text_string_to_metric_families(api().get("/metrics").content.decode())
    samples = {family.name.removeprefix("fairweather_"): family.samples for family in families}

    def values(name, label="tenant"):
        return {sample.labels[label]: sample.value for sample in samples[name]}

    assert values("tenant_guarantee_cpu_cores") == {"ana": 4, "bo": 4, "cy": 4, "eng": 0}
    assert values("subtree_guarantee_cpu_cores") == values("tenant_limit_cpu_cores") == {"eng": 8}
    assert values("subtree_used_cpu_cores", "class") == {
        "guaranteed": 8,
        "borrowed": 0,
        "isolated": 0,
        "revocable": 0,
    }
    assert [sample.labels["parent"] for sample in samples["tenant_parent_info"]] == ["eng", "eng"]
