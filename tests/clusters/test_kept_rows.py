"""What a process keeps in memory between writes only saves time."""

from random import Random

import msgspec
import pytest
from django.db import transaction

from apps.clusters.models import Mapping
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.services.loans import set_loans
from apps.clusters.store import reading
from apps.clusters.store.writing import writing
from apps.engine import holdings
from apps.engine.changes import parse_changes
from apps.engine.validation import parse_snapshot
from apps.scheduling.services.rounds import run_round
from tests.engine import clusters
from tests.support.builders import topology

pytestmark = pytest.mark.django_db


def make(cluster, *changes):
    edit(cluster=cluster, changes=parse_changes(list(changes)), actor="ana")


def changes_for(snapshot):
    node = snapshot.supervisors[0]
    yield {"op": "set_guarantee", "tenant": "ana", "cpu": 150, "isolated_nodes": 0}
    yield {"op": "set_guarantee", "tenant": "ana", "isolated_nodes": 3}
    yield {"op": "close_host", "host": node.host, "as": "blacklist"}
    yield {"op": "close_host", "host": node.host, "as": "drain"}
    yield {"op": "open_host", "host": node.host}
    yield {"op": "set_settings", "min_worker_cpu": 175}
    yield {"op": "submit", "topology": topology("late", executors=1, cpu=1)}
    fields = {"id": node.id, "host": node.host, "ports": node.ports, "cpu": 50, "memory": 64}
    yield {"op": "put_supervisor", "supervisor": fields}
    for placed in {worker.topology for worker in snapshot.workers[:1]}:
        for edited in ({"priority": 1}, {"owner": "cy"}, {"best_effort": True}):
            yield {"op": "edit_topology", "id": placed} | edited
        yield {"op": "kill", "id": placed}


def assert_as_a_new_process_would_have_it(cluster):
    cluster.refresh_from_db()
    kept, memory = reading.read_rows(cluster), reading._recent.copy()
    reading._recent.clear()
    assert reading.read_rows(cluster) == kept
    with writing(cluster, trigger=None) as draft:
        pass
    assert not draft.changed
    reading._recent.update(memory)


@pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])
@pytest.mark.parametrize("seed", range(3))
def test_each_edit_stores_what_a_new_process_would_work_out(sandbox, scheduler, seed):
    cluster = sandbox(parse_snapshot(clusters.cluster(Random(seed), scheduler)))
    for change in changes_for(read_snapshot(cluster)):
        make(cluster, change)
        assert_as_a_new_process_would_have_it(cluster)
    run_round(cluster.pk)
    assert_as_a_new_process_would_have_it(cluster)


def test_a_supervisor_that_policy_overrides_still_stores_its_own_figures(cluster):
    with writing(cluster, trigger=None):
        cluster.mappings.create(kind=Mapping.Kind.RACK, pattern="*", target="mapped")
    set_loans(cluster=cluster, loans={"n1.example": (100, 100)})
    node = {"id": "n1", "host": "n1.example", "ports": [6700, 6701, 6702, 6703], "cpu": 400, "memory": 4096}
    make(cluster, {"op": "put_supervisor", "supervisor": node | {"rack": "moved"}})
    assert cluster.supervisors.values_list("source_rack", "rack").get(key="n1") == ("moved", "mapped")


def test_an_edit_that_touches_no_worker_does_not_charge_them_again(cluster, monkeypatch):
    monkeypatch.delattr(holdings, "charge_workers")
    make(cluster, {"op": "set_guarantee", "tenant": "bo", "cpu": 1})
    make(cluster, {"op": "edit_topology", "id": "first", "priority": 7})
    make(cluster, {"op": "submit", "topology": topology("late")})
    assert (cluster.totals.guarantees.cpu, cluster.totals.pending) == (601, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"op": "set_guarantee", "tenant": "bo", "cpu": 1},
        {"op": "edit_topology", "id": "first", "priority": 7},
        {"op": "kill", "id": "owed"},
        {"op": "kill", "id": "first"},
        {"op": "close_host", "host": "n1.example", "as": "drain"},
    ],
)
def test_a_process_that_missed_an_edit_reads_the_same_rows_as_the_one_that_made_it(cluster, change):
    before = reading._recent.copy()
    make(cluster, change)
    written = reading.read_rows(cluster)
    reading._recent.update(before)
    assert reading.read_rows(cluster) == written


def test_an_edit_that_rolls_back_leaves_nothing_in_memory(cluster):
    before = read_snapshot(cluster, now=cluster.changed_at)
    with transaction.atomic():
        make(cluster, {"op": "kill", "id": "first"})
        transaction.set_rollback(True)
    cluster.refresh_from_db()
    assert read_snapshot(cluster, now=cluster.changed_at) == before
    make(cluster, {"op": "kill", "id": "second"})
    assert [worker.topology for worker in read_snapshot(cluster).workers] == ["first"]
    assert_as_a_new_process_would_have_it(cluster)


def test_emptying_a_snapshots_lists_takes_nothing_from_the_next_reader(cluster):
    first = read_snapshot(cluster, now=cluster.changed_at)
    before = msgspec.to_builtins(first)
    for records in (first.supervisors, first.workers, first.topologies, first.tenants):
        records.clear()
    assert msgspec.to_builtins(read_snapshot(cluster, now=cluster.changed_at)) == before


def test_a_drafts_list_that_is_changed_in_place_is_stored(cluster):
    with writing(cluster, trigger=None) as draft:
        draft.facts.workers.pop()
    draft.facts.workers.clear()
    assert (draft.changed, cluster.workers.count()) == (True, 1)
    assert_as_a_new_process_would_have_it(cluster)
