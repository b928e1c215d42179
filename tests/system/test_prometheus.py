"""The rules and the dashboard in monitoring/, against a Prometheus that scrapes us."""

import json
import re
import subprocess
from datetime import timedelta

import httpx
import pytest
import yaml
from django.utils import timezone

from apps.accounts.tokens import create_token
from apps.clusters.services.edits import edit
from apps.clusters.services.timings import record_timing
from apps.engine.changes import SetGuarantee
from apps.reports.models import Alert
from benchmarks.rig.processes import Process, free_port, wait_for
from tests.support import measurements, needs
from tests.support.builders import contended, topology, worker
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.system

FOLDER = needs.ROOT / "monitoring"
GROUPS = yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"]
RULES = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}
DASHBOARD = json.loads((FOLDER / "dashboard.json").read_text())
VARIABLES = {"$cluster": "east", "$tenant": ".*", "$__rate_interval": "10m"}


@pytest.mark.parametrize("command", ["check rules --lint-fatal rules.yml", "test rules rules.test.yml"])
def test_promtool_passes_the_rules(command):
    arguments = [needs.program("promtool"), *command.split()]
    done = subprocess.run(arguments, cwd=FOLDER, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_kind_of_alert_has_a_rule():
    kinds = re.findall(r'kind="(\w+)"', " ".join(RULES.values()))
    assert {*kinds, Alert.Kind.ROUNDS_STOPPED} == set(Alert.Kind.values)


@pytest.fixture
def prometheus(live_server, transactional_db, tmp_path):
    """A client of its API. It scrapes us with a token, and again under another name without one."""
    port, target = free_port(), f"127.0.0.1:{live_server.thread.port}"
    token = create_token(name="prometheus", role="viewer", actor="test")
    jobs = [
        {
            "job_name": "fairweather",
            "authorization": {"credentials": token},
            "static_configs": [{"targets": [target]}],
        },
        {
            "job_name": "no-token",
            "static_configs": [
                {"targets": [target], "labels": {"job": "fairweather", "instance": "no-token"}}
            ],
        },
    ]
    config = {
        "global": {"scrape_interval": "3s"},
        "rule_files": [str(FOLDER / "rules.yml")],
        "scrape_configs": jobs,
    }
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with (
        Process([needs.program("prometheus"), *flags], tmp_path / "log", cwd=tmp_path),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client,
    ):
        wait_for(lambda: is_ready(client), "Prometheus")
        yield client


def is_ready(client):
    try:
        return client.get("/-/ready").is_success
    except httpx.TransportError:
        return False


def series(prometheus, query):
    """The labels of each series that has a number."""
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    reply = prometheus.get("/api/v1/query", params={"query": query}).json()
    assert reply["status"] == "success", (query, reply)
    return [found["metric"] for found in reply["data"]["result"] if found["value"][1] != "NaN"]


def go_wrong(cluster):
    """In every way that a rule or a panel looks for."""
    now = timezone.now()
    edit(cluster=cluster, changes=[SetGuarantee("cy", 9000, 90000)], actor="test")
    starts = [(now - timedelta(minutes=n)).isoformat() for n in range(1, 5)]
    measurements.store(cluster, [measurements.sample(cpu=390, started_at=at) for at in starts])
    for kind in set(Alert.Kind.values) - {Alert.Kind.ROUNDS_STOPPED}:
        Alert.objects.create(cluster=cluster, cluster_name=cluster.name, kind=kind, since=now, started_at=now)


def test_every_query_finds_what_it_looks_for(prometheus, sandbox):
    work = {"topologies": [topology("clicks", cpu=25)], "workers": [worker("clicks", "n1")]}
    clusters = [FakeNimbus(contended(**work)).cluster, sandbox(contended(name="copy", **work))]
    for name in ("east", "copy"):
        wait_for(lambda name=name: series(prometheus, f'fairweather_cluster_info{{cluster="{name}"}}'), name)
    firing = {name for name, query in RULES.items() if series(prometheus, query)}
    assert firing - {"FairweatherDown"} == {"FairweatherRoundsStopped"}  # nothing ticks here

    for cluster in clusters:
        go_wrong(cluster)
    panels = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    empty = []

    def all_have_data():
        for cluster in clusters:
            record_timing(cluster=cluster, kind="round", seconds=30)
            record_timing(cluster=cluster, kind="poll", seconds=1)
        empty[:] = [query for query in (*RULES.values(), *panels) if not series(prometheus, query)]
        return not empty

    try:
        wait_for(all_have_data, "data", pause=1)
    except TimeoutError:
        pytest.fail(f"These find nothing: {empty}")
    about = {labels.get("cluster") for query in RULES.values() for labels in series(prometheus, query)}
    assert about == {"east", None}

    choices = {}
    for variable in DASHBOARD["templating"]["list"][1:]:
        query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        choices[variable["name"]] = {labels[label] for labels in series(prometheus, query)}
    assert choices == {"cluster": {"east", "copy"}, "tenant": {"ana", "bo", "cy"}}
