from msgspec.structs import replace

from apps.dashboard.demo.cluster import demo_snapshot
from apps.engine.accounting import account
from apps.engine.planner import plan


def test_the_demo_is_the_same_every_time_and_has_something_to_decide():
    demo = demo_snapshot()
    assert demo == demo_snapshot()
    ledger = account(replace(demo, workers=plan(demo).workers))
    teams = [tenant for tenant in ledger.tenants.values() if not ledger.tree.children(tenant.name)]
    totals, ratios = ledger.totals, [tenant.utilization.cpu for tenant in teams]
    assert (totals.supervisors, totals.racks, len(ratios), len(demo.topologies)) == (60, 3, 8, 40)
    assert 2 <= totals.pending <= 5
    assert min(ratios) < 1 < max(ratios)
    assert totals.classes["closed"].cpu
    assert totals.classes["revocable"].cpu
