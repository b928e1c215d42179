"""Whatever a release offered to programs is still offered."""

import re

import pytest

from tests.release.checkouts import Installation
from tests.release.comparing import broken_calls, broken_routes, lost_values, unexcused
from tests.support.needs import ROOT

pytestmark = pytest.mark.system
# Any other variable is tried with a number.
SAMPLES = {
    "DATABASE_URL": "postgres://ana:secret@127.0.0.1:5433/other",
    "REDIS_URL": "redis://127.0.0.1/3",
    "FAIRWEATHER_DATA": "/nonexistent/other",
    "FAIRWEATHER_PUBLISH_DIR": "/nonexistent/other",
    "FAIRWEATHER_HOSTS": "a.example, b.example",
    "FAIRWEATHER_HTTPS": "true",
    "FAIRWEATHER_TRUSTED_PROXIES": "127.0.1.0/24",
}


@pytest.fixture(scope="module")
def asked(release, released_tree):
    table = (
        (released_tree / "docs/deployment.md").read_text().partition("## Settings")[2].partition("\n## ")[0]
    )
    variables = re.findall(r"`([A-Z]+_[A-Z_]+)`", table)
    settings = {name: SAMPLES.get(name, "77") for name in variables}
    return {"named": release.named, "templates": release.templates, "settings": settings}


@pytest.fixture(scope="module")
def old(released_tree, asked, tmp_path_factory):
    return Installation(released_tree, tmp_path_factory.mktemp("old")).run("describe", asked)


@pytest.fixture(scope="module")
def new(asked, tmp_path_factory):
    return Installation(ROOT, tmp_path_factory.mktemp("new")).run("describe", asked)


def test_the_release_has_all_that_is_asked_of_it(release, old):
    named = {f"{module}:{name}" for module, names in release.named.items() for name in names.split()}
    assert named <= old["calls"].keys()
    assert list(old["templates"]) == release.templates.split()
    assert len(old["settings"]) > 15
    assert [name for name, effect in old["settings"].items() if not effect["given"]] == []


def test_routes_keep_their_methods_parameters_and_fields(release, old, new):
    assert len(old["schema"]["paths"]) > 60
    assert unexcused(broken_routes(old["schema"], new["schema"]), release) == []


def test_tasks_filters_and_what_the_docs_name_take_the_same_calls(old, new):
    assert old["calls"].keys() - new["calls"].keys() == set()
    calls = old["calls"].items()
    assert [fault for name, was in calls for fault in broken_calls(was, new["calls"][name], name)] == []


@pytest.mark.parametrize("part", ["commands", "queues", "settings", "tags", "templates"])
def test_the_rest_is_as_it_was(release, old, new, part):
    assert old[part]
    assert unexcused(lost_values(old[part], new[part], part), release) == []


def test_an_idle_transaction_still_lasts_four_leases(old, new):
    was, now = (one["settings"]["FAIRWEATHER_LEASE_SECONDS"]["given"] for one in (old, new))
    assert "-c idle_in_transaction_session_timeout=308000" in was
    assert "308.0" in now


def test_the_plugin_reads_the_same_settings(released_tree):
    def keys(tree):
        sources = (tree / "nimbus-plugin/src/main").rglob("*.java")
        return {key for file in sources for key in re.findall(r'"(fairweather\.[a-z.]+)"', file.read_text())}

    assert "fairweather.url" in keys(released_tree)
    assert keys(released_tree) <= keys(ROOT)
