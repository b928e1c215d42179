"""The plug-in on other versions of Storm. test_plugin.py covers the one that it is built against."""

import os
import re

import pytest

from tests.support.builders import document, topology
from tests.support.plugin import comparison, maven

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("usual") / "plugin"
    maven(folder, None, "test-compile")
    return folder


def status_with_no_server(built, storm_from, folder):
    with comparison(built, url="unused", token_file=folder / "token", storm_from=storm_from) as schedule:
        result = schedule("fallback", document(topologies=[topology("a")]))
    assert len(result["workers"]) == 1
    return result["statuses"]["a"]


@pytest.mark.parametrize("version", ["2.6.4", "2.7.1"])
def test_a_supported_storm_passes_the_junit_tests_and_runs_the_usual_build(built, tmp_path, version):
    output = maven(tmp_path / "plugin", version, "test")

    assert re.search(r"Tests run: [1-9]\d+, Failures: 0, Errors: 0, Skipped: 0\n", output)
    assert status_with_no_server(built, tmp_path / "plugin", tmp_path).startswith("Fairweather fell back")


def test_on_an_older_storm_it_says_so_and_storm_schedules(built, tmp_path):
    maven(tmp_path / "plugin", "2.5.0")
    # The test's own driver needs a newer Jackson than that Storm has.
    jackson = [jar for jar in (built / "classpath.txt").read_text().split(os.pathsep) if "jackson" in jar]
    older = tmp_path / "plugin" / "classpath.txt"
    older.write_text(os.pathsep.join([*jackson, older.read_text()]))

    assert re.match(
        r"Fairweather is off, and Storm schedules: the plug-in needs Storm 2.6 to 2.8 on Java 17, "
        r"and this is Storm 2.5.0 on Java \d+\. Running - Fully Scheduled",
        status_with_no_server(built, tmp_path / "plugin", tmp_path),
    )
