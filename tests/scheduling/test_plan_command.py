import json

import pytest
from django.core.management import CommandError, call_command

from benchmarks.checker.check_plan import check
from tests.support.builders import document, node, topology


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "east.json"
    path.write_text(json.dumps(document(nodes=1, topologies=[topology("a"), topology("b")])))
    return path


def test_the_summary_says_what_waits(file, capsys):
    call_command("plan", file)
    summary = capsys.readouterr().out
    assert "1 running, 1 pending, 0 invalid" in summary
    assert "pending  b: " in summary


def test_the_json_passes_the_checker(file, capsys):
    call_command("plan", file, "--json")
    faults, figures = check(json.loads(file.read_text()), json.loads(capsys.readouterr().out))
    assert (faults, figures["running"]) == ([], 1)


def test_a_bad_or_missing_file_exits_2(file):
    file.write_text(json.dumps(document(nodes=[node("a", cpu="lots")])))
    for path, message in ((file, r"supervisors\[0\]\.cpu"), (file.with_name("none"), "No such file")):
        with pytest.raises(CommandError, match=message) as caught:
            call_command("plan", path)
        assert caught.value.returncode == 2
