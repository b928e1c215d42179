import json
import tracemalloc

import msgspec
import pytest

from apps.engine.snapshot import MAX_RECORD_BYTES
from apps.engine.validation import InputError, parse_snapshot
from tests.support.builders import contended, document, node, tenant, topology, worker

PADDING = b" " * MAX_RECORD_BYTES
COMPONENTS = [{"id": f"c{n}", "executors": 1} for n in range(1001)]
LONG = "n" * 255
HEAVY = {"id": LONG, "executors": 1, "inputs": [LONG] * 9000}  # over half of the limit on a record


def large(**fields):
    return msgspec.json.encode(document(**fields)) + PADDING


def refusal(source):
    with pytest.raises(InputError) as caught:
        parse_snapshot(source)
    return str(caught.value)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nodes": [node("n")] * 100_001}, "supervisors: past the limit of 100,000 supervisors"),
        ({"tenants": [tenant("a")] * 100_001}, "tenants: past the limit of 100,000 tenants"),
        ({"topologies": [topology("t")] * 20_001}, "topologies: past the limit of 20,000 topologies"),
        ({"draining": ["h"] * 100_001}, "draining: past the limit of 100,000 hosts"),
        (
            {"topologies": [topology("t", components=COMPONENTS)]},
            "topologies[0].components: expected array of length <= 1000",
        ),
        (
            {"topologies": [topology(name, executors=1_000_001) for name in "ab"]},
            "topologies: past the limit of 2,000,000 executors in all",
        ),
    ],
    ids=range(6),
)
def test_a_limit_is_the_same_for_a_large_body_and_for_values(fields, message):
    assert refusal(large(**fields)) == refusal(document(**fields)) == message


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"nodes": [node("n", resources={f"{n:255}": 1 for n in range(17_000)})]}, "supervisors[0]"),
        ({"topologies": [topology("t", favored_hosts=[LONG] * 17_000)]}, "topologies[0]"),
        (
            {"topologies": [topology("t", components=[HEAVY | {"incompatible": HEAVY["inputs"]}])]},
            "topologies[0].components[0]",
        ),
    ],
    ids=range(3),
)
def test_one_record_has_a_limit(fields, path):
    assert refusal(large(**fields)) == f"{path}: past the limit of 4 MB for one record"


def test_white_space_does_not_count_against_a_record():
    spaced = json.dumps(document(topologies=[topology("t")]), indent=2**17).encode()
    assert parse_snapshot(spaced) == parse_snapshot(document(topologies=[topology("t")]))


def test_a_topologys_components_do_not_count_against_it():
    fields = {"topologies": [topology("t", components=[HEAVY, HEAVY | {"id": "b"}])]}
    assert parse_snapshot(large(**fields)) == parse_snapshot(document(**fields))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"components": [HEAVY, HEAVY]}, "components[1].id: duplicate"),
        (
            {"components": [HEAVY, HEAVY | {"id": "b", "cpu": -1}]},
            "components[1].cpu: expected a number >= 0",
        ),
        ({"components": [HEAVY, HEAVY, *COMPONENTS]}, "components: past the limit of 1,000 components"),
        ({"components": [HEAVY, HEAVY | {"id": "b"}], "colour": 1}, "colour: unknown field"),
        ({"components": [HEAVY, HEAVY | {"id": "b"}], "priority": "high"}, "priority: expected a whole"),
    ],
    ids=range(5),
)
def test_a_fault_in_a_large_topology_is_named(fields, message):
    assert refusal(large(topologies=[topology("t", **fields)])).startswith(f"topologies[0].{message}")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (b'"workers": [], "workers": []}', "workers: repeated field"),
        (b'"workers": ' + b"[" * 100_000, "nested too deeply"),
        (b'"workers": [7]}', "workers[0]: expected object, got a whole number"),
    ],
    ids=range(3),
)
def test_a_large_body_that_is_no_snapshot_is_refused(rest, message):
    assert refusal(b'{"format": 1, "name": "east", ' + rest + PADDING) == message


def test_a_fault_at_the_end_is_found_without_building_what_comes_before():
    wordy = [{"id": "ab", "executors": 1, "inputs": ["ab"] * 2000}]  # built, it takes twelve times its JSON
    topologies = [topology(f"t{n}", components=wordy) for n in range(100)]
    body = large(topologies=topologies, workers=[worker("gone", "n1")])
    tracemalloc.start()
    try:
        assert refusal(body) == "workers[0].topology: there is no topology 'gone'"
        assert tracemalloc.get_traced_memory()[1] < len(body)
    finally:
        tracemalloc.stop()


def test_a_large_snapshot_at_the_limits_is_read_whole():
    topologies = [topology(name, components=COMPONENTS[:1000]) for name in "ab"]
    full = {"topologies": topologies, "blacklist": ['say "when"'] * 100_000}
    assert parse_snapshot(large(**full)) == parse_snapshot(document(**full))
    assert parse_snapshot(msgspec.json.encode(contended()) + PADDING) == contended()
