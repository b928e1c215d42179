import pytest

from apps.clusters.services.edits import edit
from apps.engine.changes import EditTopology, FreeSlot, SetGuarantee, Submit
from tests.support.builders import snapshot, topology
from tests.support.pages import settle, url, words

C = "/api/v1/clusters/east/"


def change(cluster, *changes):
    edit(cluster=cluster, changes=changes, actor="cy")
    settle(cluster)


def timeline(api, key):
    return api("viewer").get(f"{C}topologies/{key}/timeline/").json()["results"]


def test_an_eviction_says_for_whom_and_by_which_rule(cluster, api, signed_in):
    change(cluster, SetGuarantee("bo", 400, 4096))
    sentence = "Evicted for owed, whose tenant was under its guarantee"
    assert timeline(api, "second")[0]["summary"] == sentence
    for address in (url("topology", "second"), url("rounds"), url("round", cluster.rounds.first().pk)):
        assert sentence in words(signed_in("viewer").get(address))


@pytest.mark.parametrize(
    ("fields", "rule"),
    [({"best_effort": True}, "as best-effort work gives way"), ({}, "ahead of it in their tenant's queue")],
)
def test_the_rule_fits_the_case(sandbox, api, fields, rule):
    cluster = sandbox(snapshot(nodes=1, topologies=[topology("victim", **fields)]))
    change(cluster, Submit(snapshot(topologies=[topology("taker", priority=0)]).topologies[0]))
    assert rule in timeline(api, "victim")[0]["summary"]


def test_repeats_are_merged_and_edits_stand_between_rounds(sandbox, api):
    cluster = sandbox(snapshot(nodes=1, topologies=[topology("a")]))
    for _ in range(2):
        change(cluster, FreeSlot("n1", cluster.workers.get().port))
    change(cluster, EditTopology("a", priority=3))
    edited, restarted, first = timeline(api, "a")
    assert (edited["summary"], edited["cause"]) == ("Priority went from 29 to 3", "By cy")
    assert (restarted["kind"], restarted["repeats"]) == ("moved", 2)
    assert (first["kind"], first["repeats"]) == ("started", 1)
    assert first["cause"] != restarted["cause"]


def test_edits_merge_only_if_one_person_made_them_with_one_note(sandbox, api):
    cluster = sandbox(snapshot(topologies=[topology("a")]))
    edits = [("cy", ""), ("di", ""), ("di", ""), ("di", "for the sale"), ("di", "after the sale")]
    for heap, (actor, note) in enumerate(edits, start=2000):
        edit(cluster=cluster, changes=[EditTopology("a", max_heap=heap)], actor=actor, note=note)
    edited = [moment for moment in timeline(api, "a") if moment["kind"] == "edited"]
    assert len({moment["summary"] for moment in edited}) == 1
    assert [(moment["cause"], moment["repeats"]) for moment in edited] == [
        ("By di: after the sale", 1),
        ("By di: for the sale", 1),
        ("By di", 2),
        ("By cy", 1),
    ]


def test_rounds_filter_by_one_event_that_matches_everything(cluster, api):
    change(cluster, SetGuarantee("bo", 400, 4096))
    for query, found in (({"kind": "evicted", "tenant": "ana"}, 1), ({"kind": "evicted", "tenant": "bo"}, 0)):
        assert len(api().get(C + "rounds/", query).json()["results"]) == found
    assert api().get(C + "topologies/nothing/timeline/").status_code == 404
