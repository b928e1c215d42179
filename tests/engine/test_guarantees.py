import pytest

from apps.engine.accounting import account
from apps.engine.guarantees import Guarantees
from apps.engine.order import covered_topologies
from apps.engine.snapshot import Tenant
from tests.support.builders import contended, snapshot, tenant, topology, worker


def counted(**amounts):
    """Ana is guaranteed 4,000 CPU, 8,000 memory and 2,000 gpu, in thousandths."""
    guarantees = Guarantees([Tenant("ana", 4, 8, {"gpu": 2}), Tenant("bo", 1, 1)])
    guarantees.count("ana", amounts)
    return guarantees


def test_the_excess_is_what_was_counted_plus_the_request_less_the_guarantee():
    guarantees = counted(cpu=1000, gpu=3000)
    guarantees.count("ana", {"cpu": 500})
    assert guarantees.excess("ana", "cpu") == -2500
    assert guarantees.excess("ana", "cpu", 3000) == 500
    assert guarantees.excess("ana", "gpu") == 1000
    assert guarantees.excess("bo", "cpu") == -1000


def test_an_unknown_owner_or_resource_is_guaranteed_nothing():
    guarantees = counted(disk=5)
    assert guarantees.excess("stranger", "cpu", 7) == 7
    assert guarantees.within("ana", "disk") == 0
    assert not guarantees.is_under("stranger")
    assert not guarantees.resources("stranger")


def test_no_more_is_within_a_guarantee_than_was_counted_or_than_it_holds():
    guarantees = counted(cpu=9000, memory=100)
    assert (guarantees.within("ana", "cpu"), guarantees.within("ana", "memory")) == (4000, 100)


@pytest.mark.parametrize(
    ("cpu", "memory", "under", "covers"),
    [(3999, 7999, True, True), (4000, 0, False, True), (0, 8000, False, True), (0, 8001, False, False)],
)
def test_a_tenant_exactly_at_its_guarantee_is_covered_but_not_under_it(cpu, memory, under, covers):
    guarantees = counted(cpu=cpu, memory=memory)
    assert (guarantees.is_under("ana"), guarantees.covers("ana")) == (under, covers)


@pytest.mark.parametrize(
    ("used", "parts"),
    [
        ([0, 0], [0, 0]),
        ([1000, 3000], [1000, 3000]),
        ([2000, 6000], [1000, 3000]),
        ([3000] * 3, [1333, 1333, 1334]),
    ],
)
def test_a_guarantee_is_split_in_proportion_and_the_parts_add_up(used, parts):
    assert counted(cpu=sum(used)).split("ana", "cpu", used) == parts


def test_running_topologies_are_covered_in_queue_order_until_one_passes_the_guarantee():
    topologies = [
        topology("waits", priority=0),
        topology("spare", priority=1, best_effort=True),
        topology("first", priority=2),
        topology("straddles", priority=3),
        topology("small", priority=4, executors=1),
        topology("unknown", "bo", cpu=0, on_heap=0),
    ]
    cluster = snapshot(topologies=topologies, tenants=[tenant("ana", 600, 4096)])
    assert covered_topologies(cluster, {t["id"] for t in topologies[1:]}) == {"first"}


def test_under_the_multitenant_scheduler_an_isolated_pool_covers():
    cluster = snapshot(
        scheduler="multitenant",
        tenants=[tenant("ana", isolated_nodes=1), tenant("bo", 800, 8192)],
        topologies=[topology("a"), topology("b", "bo")],
        workers=[worker("a", "n1"), worker("b", "n2")],
    )
    assert covered_topologies(cluster, {"a", "b"}) == {"a"}


def test_the_ledger_says_who_is_under_their_guarantee():
    tenants = account(contended(tenants=[tenant("ana", 600, 4096), tenant("bo", 1, 1)])).tenants
    assert {name: use.under_guarantee for name, use in tenants.items()} == {"ana": False, "bo": True}


def test_a_ledgers_records_cannot_be_changed():
    ledger = account(contended())
    for record in (ledger, ledger.totals, ledger.tenants["ana"], ledger.topologies["first"]):
        with pytest.raises(AttributeError, match="immutable"):
            setattr(record, record.__struct_fields__[0], None)
