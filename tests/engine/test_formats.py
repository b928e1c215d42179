import codecs
import json

import msgspec
import pytest

from apps.engine import units
from apps.engine.changes import EditTopology, parse_changes
from apps.engine.editing import apply_changes
from apps.engine.snapshot import MAX_RECORD_BYTES, Topology
from apps.engine.validation import InputError, parse_snapshot
from tests.support.builders import contended, document, node, snapshot, tenant, topology, worker

PADDING = b" " * MAX_RECORD_BYTES  # makes a snapshot large enough to be checked in outline


def refusal(source):
    with pytest.raises(InputError) as caught:
        parse_snapshot(source)
    return str(caught.value)


def bolt(**fields):
    return topology("t", components=[{"id": "s", "executors": 1} | fields])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"colour": 1}, "colour: unknown field"),
        ({"format": 2}, "format: invalid enum value 2"),
        ({"name": "a b"}, "name: must be 1 to 64 letters"),
        ({"nodes": [node("a", cpus=1)]}, "supervisors[0].cpus: unknown field"),
        ({"nodes": [node("a"), node("a")]}, "supervisors[1].id: duplicate 'a'"),
        ({"nodes": [node("a", ports=[1, 1])]}, "supervisors[0].ports[1]: duplicate 1"),
        ({"nodes": [node("a", cpu=-1)]}, "supervisors[0].cpu: expected a number >= 0"),
        ({"nodes": [node("a", cpu=float("nan"))]}, "supervisors[0].cpu: expected a number"),
        ({"nodes": [node("a", memory=1e8 + 1)]}, "supervisors[0].memory: expected a number <="),
        ({"nodes": [node("a", resources={"cpu": 1})]}, "supervisors[0].resources: cpu has a field"),
        ({"tenants": [{"cpu": 1}]}, "tenants[0].name: required"),
        ({"tenants": [tenant("a\n")]}, "tenants[0].name: 'a\\n' must be 1 to 255 printable"),
        (
            {"topologies": [bolt(inputs=["x"])]},
            "topologies[0].components[0].inputs: there is no component 'x'",
        ),
        (
            {"topologies": [bolt(shared_memory=["x"])]},
            "topologies[0].components[0].shared_memory: there is no",
        ),
        ({"topologies": [topology(n, executors=1_500_000) for n in "ab"]}, "topologies: past the limit"),
        ({"workers": [worker("t", "n1")]}, "workers[0].topology: there is no topology 't'"),
        (
            {"topologies": [topology("t")], "workers": [worker("t", "n1", 1)]},
            "workers[0].port: n1 has no port",
        ),
        ({"topologies": [topology("t")], "workers": [worker("t", "n1", s=5)]}, "workers[0].executors: more"),
        (
            {"topologies": [topology("t")], "workers": [worker("t", "n1", s=1)] * 2},
            "workers[1].port: two workers",
        ),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(fields, message):
    assert refusal(document(**fields)).startswith(message)
    if "nan" not in repr(fields):  # which JSON cannot hold
        assert refusal(json.dumps(document(**fields)).encode() + PADDING) == refusal(document(**fields))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b"", "not valid JSON"),
        (b"[]", "expected object"),
        (b"\xff\xfe{}", "not UTF-8"),
        (b'{"format": 1}', "name: required"),
        (b'{\n"format": 1,\n}', "not valid JSON: trailing comma in object (line 3"),
        (b" " * (2**26 + 1), "larger"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("padding", [b"", PADDING], ids=["small", "large"])
def test_what_is_not_a_snapshot_is_refused(source, padding, message):
    assert refusal(source + padding).startswith(message)


@pytest.mark.parametrize("padding", [b"", PADDING], ids=["small", "large"])
def test_a_byte_order_mark_makes_no_difference(padding):
    assert parse_snapshot(codecs.BOM_UTF8 + json.dumps(document()).encode() + padding) == snapshot()


def test_what_real_clusters_do_is_accepted_and_survives_export():
    real = snapshot(
        topologies=[topology("t", cpu=500.00049)], workers=[worker("t", "n1")], blacklist=["gone"]
    )
    assert real.topologies[0].components[0].cpu == 500
    assert parse_snapshot(msgspec.json.encode(real)) == real


def edited(base, *changes):
    return apply_changes(base, parse_changes(list(changes)))


def test_a_field_left_out_stays_and_the_original_is_untouched():
    base = contended()
    assert edited(base, {"op": "set_guarantee", "tenant": "ana", "cpu": 1}).tenants[0].memory == 4096
    assert base == contended()


@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"op": "kill", "id": "first"}, ["second"]),
        ({"op": "free_slot", "supervisor": "n2", "port": 6700}, ["first"]),
        ({"op": "remove_supervisor", "id": "n1"}, ["second"]),
        ({"op": "put_supervisor", "supervisor": node("n1", ports=[6701])}, ["second"]),
        ({"op": "put_supervisor", "supervisor": node("n1", cpu=1)}, ["first", "second"]),
        ({"op": "edit_topology", "id": "first", "priority": 9}, ["first", "second"]),
        ({"op": "edit_topology", "id": "first", "max_heap": 200}, ["second"]),
        ({"op": "edit_topology", **topology("first", executors=5)}, ["first", "second"]),
        ({"op": "edit_topology", **topology("first", executors=3)}, ["second"]),
        ({"op": "edit_topology", **topology("first", cpu=50)}, ["second"]),
    ],
)
def test_a_change_stops_only_the_workers_that_it_outdates(change, left):
    assert [w.topology for w in edited(contended(), change).workers] == left


def test_work_made_ordinary_leaves_revocable_capacity():
    base = snapshot(
        nodes=[node("n1", revocable={"cpu": 400})],
        topologies=[topology("base"), topology("batch", best_effort=True)],
        workers=[worker("base", "n1"), worker("batch", "n1", 6701)],
    )
    after = edited(base, {"op": "edit_topology", "id": "batch", "best_effort": False})
    assert [w.topology for w in after.workers] == ["base"]


def test_a_change_that_cannot_be_made_is_named_by_its_place():
    with pytest.raises(InputError, match=r"changes\[1\]\.id: there is no topology 'first'"):
        edited(contended(), *[{"op": "kill", "id": "first"}] * 2)


@pytest.mark.parametrize(
    ("parse", "text", "amount"),
    [
        (units.parse_cpu, "8 cores", 800),
        (units.parse_cpu, " .5 Core", 50),
        (units.parse_cpu, "250", 250),
        (units.parse_memory, "16 GiB", 16384),
        (units.parse_memory, "16,384", 16384),
        (units.parse_memory, "1.5g", 1536),
    ],
)
def test_amounts_are_read_as_people_type_them(parse, text, amount):
    assert parse(text) == amount


@pytest.mark.parametrize("text", ["", "-1", "1,5", "8 GiB", "nan", "1e9", "9999999 cores"])
def test_an_unclear_amount_is_refused(text):
    with pytest.raises(ValueError, match=r"not an amount|above the limit"):
        units.parse_cpu(text)


def test_a_slot_is_looked_for_on_the_supervisor_as_it_is_by_then():
    free = {"op": "free_slot", "supervisor": "n1", "port": 6700}
    with pytest.raises(InputError, match=r"changes\[2\]\.port: n1 has no port 6700"):
        edited(contended(), free, {"op": "put_supervisor", "supervisor": node("n1", ports=[1])}, free)


def test_one_list_may_not_edit_a_topology_over_and_over():
    changes = [{"op": "edit_topology", "id": "first", "priority": n} for n in range(21)]
    assert edited(contended(), *changes[:20]).topologies[0].priority == 19
    with pytest.raises(InputError, match=r"changes\[20\]\.id: one list may edit a topology only 20 times"):
        edited(contended(), *changes)


def test_an_edit_is_rounded_as_a_snapshot_is():
    assert edited(contended(), {"op": "set_guarantee", "tenant": "ana", "cpu": 1.00049}).tenants[0].cpu == 1


def test_an_edit_can_set_every_field_of_a_topology():
    assert set(EditTopology.__struct_fields__) == set(Topology.__struct_fields__)
