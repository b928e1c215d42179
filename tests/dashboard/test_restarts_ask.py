"""A page asks before the next plan stops workers, however indirectly its edit leads to that."""

import json

from apps.clusters.services.edits import edit
from apps.engine.changes import SetGuarantee
from tests.support.builders import snapshot, tenant, topology, worker
from tests.support.pages import fields, url, words


def test_a_pool_that_moves_another_tenants_workers_asks(sandbox, signed_in):
    spread = topology("spread", workers=4)
    workers = [worker("spread", f"n{n}", s=1) for n in (1, 2, 3, 4)]
    cluster = sandbox(
        snapshot(
            scheduler="multitenant",
            nodes=4,
            tenants=[tenant("bo", isolated_nodes=1)],
            topologies=[spread],
            workers=workers,
        )
    )
    admin, changes = signed_in(), [{"op": "submit", "topology": topology("alone", "bo")}]
    previewed = admin.post(url("preview"), {"changes": json.dumps(changes)})

    asked = admin.post(url("confirm"), {"edit": fields(previewed)["edit"]})
    assert "This restarts" in words(asked)
    assert cluster.topologies.count() == 1

    admin.post(url("confirm"), {"edit": fields(asked)["edit"]})
    assert cluster.topologies.count() == 2


def test_a_mapping_that_evicts_in_a_managed_cluster_asks(nimbus, signed_in):
    edit(cluster=nimbus.cluster, changes=[SetGuarantee("vip", cpu=400, memory=4096)], actor="test")
    nimbus.round()
    admin, typed = signed_in(), {"racks": "", "tenants": "owed = vip"}
    assert admin.post(url("mappings"), {"racks": "n1* = left", "tenants": ""}).status_code == 302

    asked = admin.post(url("mappings"), typed | {"shown": "other victims"})
    assert "Evicted second of ana" in words(asked)
    assert nimbus.cluster.mappings.get().target == "left"

    admin.post(url("mappings"), typed | {"shown": asked.context["shown"]})
    assert [eviction["topology"] for eviction in nimbus.round()["plan"]["evictions"]] == ["second"]


def test_too_many_mappings_are_refused_without_asking(nimbus, signed_in):
    edit(cluster=nimbus.cluster, changes=[SetGuarantee("vip", cpu=400, memory=4096)], actor="test")
    rules = ["owed = vip", *(f"t{number} = vip" for number in range(500))]

    answer = words(signed_in().post(url("mappings"), {"racks": "", "tenants": "\n".join(rules)}))
    assert "the limit is 500" in answer
    assert "Evicted" not in answer
