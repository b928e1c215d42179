"""Previews plan the same input as the round that they foretell."""

import pytest

from apps.clusters.models import Mode
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_cluster
from apps.dashboard.editing import Edit
from apps.engine.changes import EditTopology, SetGuarantee, SetSettings, parse_changes
from apps.scheduling.models import Event
from apps.scheduling.selectors.previews import preview
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.rounds import run_round
from apps.storm.observe.mappings import set_mappings
from apps.storm.publish.selectors import publication_status
from apps.storm.publish.services import enable_publishing
from tests.support.builders import contended, node, snapshot, tenant, topology, worker
from tests.support.nimbus import FakeNimbus

RAISE = SetGuarantee("bo", cpu=400, memory=4096)


@pytest.fixture
def observed(db, settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    cluster = create_cluster(name="east", mode=Mode.OBSERVED, actor="test")
    replace_facts(cluster=cluster, facts=contended())
    return cluster


def start_publishing(cluster):
    enable_publishing(cluster=cluster, confirmed=publication_status(cluster=cluster).digest, actor="test")


def test_a_dead_supervisor_is_closed_to_the_preview_as_to_the_round(db):
    own = [topology(name, priority=n) for n, name in enumerate(["first", "second", "last"])]
    nimbus = FakeNimbus(
        contended(
            nodes=3,
            topologies=[*own, topology("owed", "bo")],
            workers=[worker("first", "n1"), worker("second", "n2"), worker("last", "n3")],
            blacklist=["n3.example"],
        )
    )
    nimbus.round()
    predicted = preview(cluster=nimbus.cluster, changes=[RAISE])
    edit(cluster=nimbus.cluster, changes=[RAISE], actor="ada")

    assert predicted.evicted == [e["topology"] for e in nimbus.round()["plan"]["evictions"]] == ["second"]
    assert nimbus.cluster.supervisors.get(key="n3").status == "suspect"


def test_publishing_brings_an_earlier_edit_that_storm_has_not_taken(observed):
    other = [SetGuarantee("zed", cpu=1)]
    edit(cluster=observed, changes=[RAISE], actor="ada")
    assert preview(cluster=observed, changes=other).evicted == []

    start_publishing(observed)
    predicted = preview(cluster=observed, changes=other)
    assert (predicted.evicted, predicted.started) == (["second"], ["owed"])
    assert (
        "Saving replaces Storm's whole file, so it also changes the guarantees of bo." in predicted.warnings
    )


def test_publishing_overwrites_drift_but_only_if_the_file_changes(observed):
    start_publishing(observed)
    drifted = contended(
        tenants=[tenant("ana", 400, 4096), tenant("bo", 400, 4096)],
        workers=[worker("first", "n1"), worker("owed", "n2")],
    )
    replace_facts(cluster=observed, facts=drifted)

    assert preview(cluster=observed, changes=[SetGuarantee("zed", cpu=1)]).evicted == ["owed"]
    assert preview(cluster=observed, changes=[SetGuarantee("ana", cpu=600)]).evicted == []


def test_storm_evicts_by_real_owners_whatever_our_mappings(observed):
    set_mappings(cluster=observed, actor="ada", tenants=[("owed", "team"), ("second", "data")])

    assert preview(cluster=observed, changes=[SetGuarantee("team", cpu=400, memory=4096)]).details == []
    victim, _ = preview(cluster=observed, changes=[RAISE]).details
    assert (victim.kind, victim.topology, victim.tenant) == ("evicted", "second", "data")


def test_a_squeeze_is_warned_of_asked_about_and_recorded(sandbox, signed_in):
    wide, small = topology("wide", executors=16, workers=16), topology("small", "bo", workers=8, executors=8)
    cluster = sandbox(snapshot(nodes=4, scheduler="multitenant", topologies=[wide]))
    changes = [
        {"op": "set_guarantee", "tenant": "bo", "isolated_nodes": 2},
        {"op": "submit", "topology": small},
    ]
    predicted = preview(cluster=cluster, changes=parse_changes(changes))

    assert predicted.moved == predicted.squeezed == ["wide"]
    assert predicted.warnings == ["wide: It is squeezed from 16 workers to 8."]
    assert "This squeezes 1 topology" in confirm(signed_in(), cluster, parse_changes(changes)).text

    edit(cluster=cluster, changes=parse_changes(changes), actor="test")
    run_round(cluster.pk)
    assert Event.objects.get(kind="moved").reason == "It is squeezed from 16 workers to 8"


@pytest.mark.parametrize("held", [True, False])
def test_an_edit_that_restarts_workers_says_so_whatever_the_hold_and_the_brake(sandbox, api, signed_in, held):
    spread = topology("wide", one_executor_per_worker=True)
    cluster = sandbox(snapshot(nodes=[node("n1")], topologies=[spread]))
    set_share(cluster=cluster, share=0, actor="test")
    edit(cluster=cluster, changes=[SetSettings(hold=held)], actor="test")

    assert (
        "This restarts 4 workers" in confirm(signed_in(), cluster, [EditTopology("wide", max_heap=1024)]).text
    )
    assert cluster.workers.count() == 4

    change = {"op": "edit_topology", "id": "wide", "max_heap": 1024}
    reply = api().post("/api/v1/clusters/east/changes/", {"changes": [change]}).json()
    assert (reply["moved"], reply["restarted_workers"]) == (["wide"], 4)
    run_round(cluster.pk)
    record = cluster.rounds.first()
    assert record.restarted_workers == 4
    assert list(record.events.values_list("kind", "code", "stopped_workers")) == [("moved", "edited", 4)]


def confirm(client, cluster, changes):
    return client.post("/clusters/east/confirm/", {"edit": Edit(changes, "Done.", "/").signed(cluster)})
