import json

import msgspec
import pytest

from apps.engine import validation
from apps.engine.validation import InputError, parse_snapshot
from tests.support.builders import contended, document, node, tenant, topology

COMPONENTS = [{"id": f"c{n}", "executors": 1} for n in range(1001)]


@pytest.fixture
def _everything_is_large(monkeypatch):
    monkeypatch.setattr(validation, "REHEARSE_ABOVE", 0)


@pytest.mark.usefixtures("_everything_is_large")
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"nodes": [node("n")] * 100_001}, "supervisors[100000]: past the limit of 100,000 supervisors"),
        ({"tenants": [tenant("a")] * 100_001}, "tenants[100000]: past the limit of 100,000 tenants"),
        ({"topologies": [topology("t")] * 20_001}, "topologies[20000]: past the limit of 20,000 topologies"),
        (
            {"topologies": [topology("t", components=COMPONENTS)]},
            "topologies[0].components[1000]: past the limit of 1,000 components in a topology",
        ),
        (
            {"topologies": [topology(name, executors=1_000_001) for name in "ab"]},
            "topologies[1].components[0]: past the limit of 2,000,000 executors in all",
        ),
        ({"nodes": [node("n", cpu=1e9)]}, "supervisors[0].cpu: expected a number <= 100000000.0"),
        ({"draining": ["h"] * 100_001}, "draining: past the limit of 100,000 hosts"),
    ],
    ids=range(7),
)
def test_a_large_snapshot_is_refused_at_the_limit_and_never_built(fields, message, monkeypatch):
    monkeypatch.setattr(validation, "Snapshot", None)
    with pytest.raises(InputError) as caught:
        parse_snapshot(json.dumps(document(**fields)).encode())
    assert str(caught.value) == message


@pytest.mark.usefixtures("_everything_is_large")
def test_a_large_snapshot_at_the_limits_is_read_whole():
    topologies = [topology(name, components=COMPONENTS[:1000]) for name in "ab"]
    full = document(topologies=topologies, blacklist=['say "when"'] * 100_000)
    assert parse_snapshot(json.dumps(full).encode()) == parse_snapshot(full)
    assert parse_snapshot(msgspec.json.encode(contended())) == contended()


@pytest.mark.parametrize(("field", "item"), [("tenants", tenant("a")), ("blacklist", "h")])
def test_a_small_snapshot_has_the_same_limits(field, item):
    with pytest.raises(InputError, match=rf"{field}: 100,001 \w+ in all; the limit is 100,000"):
        parse_snapshot(document(**{field: [item] * 100_001}))
