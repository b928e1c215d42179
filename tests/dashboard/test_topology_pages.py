import json

from apps.clusters.services.edits import edit
from apps.engine.changes import EditTopology
from tests.support.builders import topology
from tests.support.pages import fields, post_and_confirm, settle, url, words

PIPELINE = {
    "id": "clicks",
    "owner": "cy",
    "priority": 5,
    "max_heap": "2 GiB",
    "c0-id": "read",
    "c0-executors": 2,
    "c2-id": "count",
    "c2-executors": 3,
    "c2-cpu": "0.5 cores",
    "c2-on_heap": "1 GiB",
}


def test_the_form_submits_a_pipeline_and_passes_over_empty_rows(cluster, signed_in):
    post_and_confirm(signed_in("operator"), url("submit"), PIPELINE)
    read, count = cluster.topologies.get(key="clicks").definition.components
    assert (read.kind, read.cpu, count.inputs, count.cpu, count.on_heap) == ("spout", 10, ["read"], 50, 1024)


def test_a_refused_submission_names_the_cause_and_keeps_what_was_typed(cluster, signed_in):
    client = signed_in("operator")
    for wrong, cause in (
        ({"id": "first"}, "There is already a topology 'first'"),
        ({"c2-cpu": "lots"}, "'lots' is not an amount"),
        ({"c2-id": "read"}, "components[1].id: duplicate 'read'"),
    ):
        page = client.post(url("submit"), PIPELINE | wrong)
        assert cause in words(page)
        assert b'value="2 GiB"' in page.content
    assert cluster.topologies.count() == 3


def test_json_submits_any_shape_and_names_a_bad_field(cluster, signed_in):
    client, address = signed_in("operator"), url("submit") + "?json"
    bad = client.post(address, {"definition": json.dumps(topology("new", executors=0))})
    assert "components[0].executors: expected a whole number >= 1" in words(bad)
    client.post(address, {"definition": json.dumps(topology("new", one_executor_per_worker=True))})
    assert cluster.topologies.get(key="new").definition.one_executor_per_worker


def test_editing_the_definition_changes_only_what_was_edited(cluster, signed_in):
    client, before = signed_in("operator"), cluster.topologies.get(key="owed")
    definition = json.loads(fields(client.get(url("edit-topology", "owed")))["initial-definition"])
    definition["components"][0]["executors"] = 2
    client.post(url("edit-topology", "owed"), {"definition": json.dumps(definition)})
    after = cluster.topologies.get(key="owed")
    assert (after.executors, after.submitted_at) == (2, before.submitted_at)
    assert "owed s: executors 4 → 2" in words(client.get(url("audit")))


def test_a_submission_leads_to_the_new_topology(cluster, signed_in):
    client = signed_in("operator")
    assert post_and_confirm(client, url("submit"), PIPELINE).url == url("topology", "clicks")
    sent = client.post(url("submit") + "?json", {"definition": json.dumps(topology("new", "bo"))})
    assert sent.url == url("topology", "new")


def test_a_scripts_old_form_keeps_what_another_operator_changed(cluster, signed_in):
    client = signed_in("operator")
    definition, priority = (fields(client.get(url(page, "owed"))) for page in ("edit-topology", "topology"))
    edit(cluster=cluster, changes=[EditTopology("owed", priority=40)], actor="eve")
    resized = json.loads(definition["initial-definition"]) | {"max_heap": 2048}
    del definition["submission"], priority["submission"]  # as a script that knows nothing of it
    client.post(url("edit-topology", "owed"), definition | {"definition": json.dumps(resized)})
    client.post(url("topology", "owed"), priority | {"best_effort": "on"})
    after = cluster.topologies.get(key="owed").definition
    assert (after.priority, after.max_heap, after.best_effort) == (40, 2048, True)


def test_a_killed_topology_makes_room_and_keeps_its_timeline(cluster, signed_in):
    client = signed_in("operator")
    client.post(url("kill", "second"))
    settle(cluster)
    assert cluster.topologies.get(key="owed").state == "running"
    text = words(client.get(url("topology", "second")))
    assert "no longer in the cluster" in text
    assert "By operator" in text
    assert client.get(url("topology", "never-was")).status_code == 404


def test_the_queues_give_each_reason_and_filter_by_tenant(cluster, signed_in):
    text = words(signed_in("viewer").get(url("queues"), {"owner": "bo"}))
    assert cluster.topologies.get(key="owed").outcome.reason in text
    assert "Nothing is running." in text


def test_a_sandbox_takes_what_nimbus_would_refuse_and_says_so(cluster, signed_in):
    client, refusal = signed_in("operator"), "Nimbus would refuse to submit"
    large = topology("large", components=[{"id": "s", "executors": 1, "on_heap": 500, "off_heap": 500}])
    changes = json.dumps([{"op": "submit", "topology": large}])
    assert f"{refusal} large: s asks for 500 MB" in words(client.post(url("preview"), {"changes": changes}))

    page = words(client.post(url("submit") + "?json", {"definition": json.dumps(large)}, follow=True))
    assert refusal in page
    assert "max.heap.size.mb to at least 1000" in page
    edit(cluster=cluster, changes=[EditTopology("large", max_heap=1000)], actor="eve")
    assert refusal not in words(client.get(url("topology", "large")))
