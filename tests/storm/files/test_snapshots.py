import json

import pytest

from tests.support.builders import contended, document, node, snapshot, tenant, topology


def test_a_snapshot_replaces_what_was_asked_for(upload):
    new = document(
        nodes=[node("n1", cpu=800), node("n3")],
        tenants=[tenant("cy", 100, 1024)],
        topologies=[topology("first", priority=5), topology("new", "cy")],
        draining=["n3.example"],
        settings={"hold": True},
    )
    imported = upload({"east.json": json.dumps(new)}, into=contended(blacklist=["n2.example"]))
    assert [(step.action, step.name, step.detail) for step in imported.steps] == [
        ("change", "east", "hold False → True"),
        ("change", "n1", "CPU 4 cores → 8 cores"),
        ("add", "n3", "4 cores, 4 GiB, 4 slots"),
        ("remove", "n2", "4 cores, 4 GiB, 4 slots"),
        ("add", "cy", "1 core, 1 GiB"),
        ("remove", "ana", "6 cores, 4 GiB"),
        ("change", "first", "priority 0 → 5"),
        ("add", "new", "4 executors, 4 cores, 0.5 GiB, owned by cy"),
        ("remove", "second", "4 executors, 4 cores, 0.5 GiB, owned by ana"),
        ("remove", "owed", "4 executors, 4 cores, 0.5 GiB, owned by bo"),
        ("add", "n3.example", "drain"),
        ("remove", "n2.example", "blacklist"),
    ]
    assert [worker.topology for worker in imported.cluster.workers] == ["first"]


def test_a_snapshot_is_known_by_its_content_too(upload):
    assert upload({"stdin": json.dumps(document())}, into=snapshot()).steps == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1,\n"name": "a",\n}', "a.json: not valid JSON: trailing comma in object (line 3"),
        ('{"format": 1.0, "name": "a"}', "format: expected a whole number, got one with a decimal point"),
        (json.dumps(document(nodes=[node("n1", cpu=-1)])), "a.json: supervisors[0].cpu: "),
    ],
)
def test_a_bad_snapshot_is_refused_with_the_place(refusal, text, message):
    assert message in refusal({"a.json": text})
