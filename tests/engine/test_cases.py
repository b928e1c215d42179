"""The small snapshots in cases/, half of them after public bug reports against Storm."""

import json
from pathlib import Path

import pytest

from tests.engine.judge import Judged, planned

CASES = Path(__file__).with_name("cases")
EXPECTED = json.loads((CASES / "expected.json").read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_case(name):
    document = json.loads((CASES / f"{name}.json").read_bytes())
    result = Judged(document)
    found = {
        "running": result.running,
        "invalid": result.invalid,
        "evicted": result.evicted,
        "restarted": result.restarted,
        "released": len(result.plan["released"]),
        "supervisors": result.figures["supervisors"],
    }
    expected = {key: value for key, value in EXPECTED[name].items() if key not in ("rule", "source")}
    assert {key: found[key] for key in expected} == expected, EXPECTED[name]["rule"]
    assert planned(document | {"workers": result.workers})["workers"] == result.workers
