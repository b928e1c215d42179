import msgspec
import pytest

from apps.engine.accounting import Amounts, Utilization, account
from apps.engine.difference import compare
from apps.engine.validation import parse_snapshot
from benchmarks.checker.layout import Layout
from tests.support import needs
from tests.support.builders import contended, node, snapshot, tenant, topology, worker


def cpu_by_class(ledger):
    return {name: amounts.cpu for name, amounts in ledger.totals.classes.items() if amounts.cpu}


def test_use_above_the_guarantee_is_borrowed_in_proportion():
    ledger = account(contended())
    assert cpu_by_class(ledger) == {"guaranteed": 600, "borrowed": 200}
    assert ledger.topologies["first"].classes == {
        "guaranteed": Amounts(300, 512),
        "borrowed": Amounts(100, 0),
    }
    assert ledger.tenants["ana"].utilization == Utilization(800 / 600, 0.25, (800 / 600 + 0.25) / 2)
    assert ledger.tenants["bo"].utilization == Utilization(None, None, None)


def test_shares_add_up_to_the_guarantee_exactly():
    thirds = snapshot(
        nodes=3,
        tenants=[tenant("ana", 100)],
        topologies=[topology(f"t{n}") for n in (1, 2, 3)],
        workers=[worker(f"t{n}", f"n{n}") for n in (1, 2, 3)],
    )
    assert [use.classes["guaranteed"].cpu for use in account(thirds).topologies.values()] == [
        33.333,
        33.333,
        33.334,
    ]


def test_the_classes_add_up_to_capacity_with_overcommitment_apart():
    ledger = account(
        snapshot(
            nodes=[node("n1", cpu=300), node("n2", revocable={"cpu": 100}), node("n3")],
            topologies=[topology("t"), topology("batch", best_effort=True)],
            workers=[worker("t", "n1"), worker("batch", "n2")],
            blacklist=["n3.example"],
        )
    )
    assert cpu_by_class(ledger) == {"borrowed": 300, "revocable": 400, "free": 100, "closed": 400}
    assert ledger.totals.overcommitted == Amounts(100, 0)
    assert msgspec.structs.astuple(ledger.totals.slots) == (12, 2, 10, 8)


def test_a_worker_is_charged_its_floor_its_regions_or_what_its_cluster_reports():
    spout = {"id": "s", "executors": 3, "shared_memory": ["m"]}
    regions = {"m": {"on_heap": 1, "off_heap_worker": 10, "off_heap_node": 1000}}
    charged = snapshot(
        settings={"min_worker_cpu": 50},
        topologies=[topology("t", components=[spout], shared_memory=regions)],
        workers=[
            worker("t", "n1", 6701, s=1),
            worker("t", "n1", s=1),
            worker("t", "n2", s=1) | {"cpu": 7, "memory": 9},
        ],
    )
    assert account(charged).holdings.charges == [(50_000, 139_000), (50_000, 1_139_000), (7_000, 9_000)]


def test_an_isolated_tenants_utilization_is_its_share_of_its_nodes():
    ledger = account(contended(scheduler="multitenant", tenants=[tenant("ana", isolated_nodes=4)]))
    assert ledger.tenants["ana"].utilization.average == 0.5
    assert cpu_by_class(ledger) == {"isolated": 800}


def test_use_beyond_an_isolated_supervisor_leaves_the_isolated_class_only():
    cluster = snapshot(
        scheduler="multitenant",
        tenants=[tenant("ana", isolated_nodes=1), tenant("bo", 100, 4096)],
        topologies=[topology("large", cpu=250), topology("small", "bo", cpu=50)],
        workers=[worker("large", "n1"), worker("small", "n2")],
    )
    ledger = account(cluster)
    assert cpu_by_class(ledger) == {"isolated": 400, "guaranteed": 100, "borrowed": 100, "free": 200}
    assert ledger.totals.overcommitted.cpu == 600


def test_charges_agree_with_the_independent_checker_on_a_production_cluster():
    document = msgspec.json.decode(needs.shared("clusters/production-3.json").read_bytes())
    document["workers"] = msgspec.json.decode(needs.shared("storm-plans/production-3.json").read_bytes())[
        "workers"
    ]
    ledger = account(parse_snapshot(document))
    for name, load in Layout(document, document["workers"]).load(document["workers"]).items():
        held = ledger.holdings.supervisors[name]
        assert (held.cpu / 1000, held.memory / 1000) == pytest.approx((load["cpu"], load["memory"]))


def test_a_difference_tells_started_repaired_moved_and_evicted_apart():
    topologies = [topology(name) for name in ("new", "mended", "moved", "gone", "same")]
    kept = [worker("same", "n1"), worker("mended", "n2", s=2)]
    before = snapshot(
        topologies=topologies, workers=[*kept, worker("moved", "n1", 6701), worker("gone", "n1", 6702)]
    )
    after = [*kept, worker("mended", "n2", 6701, s=2), worker("moved", "n2", 6702), worker("new", "n1", 6702)]
    found = compare(before.topologies, before.workers, snapshot(topologies=topologies, workers=after).workers)
    assert (found.started, found.repaired, found.moved, found.evicted) == (
        ["new"],
        ["mended"],
        ["moved"],
        ["gone"],
    )
    assert found.restarted == 2
