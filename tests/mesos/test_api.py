import json
import logging
from contextlib import suppress

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.clusters.models import AuditEntry
from apps.engine.validation import InputError
from apps.mesos.config import Config, EstimatorConfig, Qos, checked
from apps.mesos.models import Container, Source
from tests.support.builders import snapshot
from tests.support.mesos import recorded, revocable, task

C = "/api/v1/clusters/east/"
FIXED = {"kind": "fixed", "resources": "cpus:4"}
VALID = {"agents": ["http://127.0.0.1:5051"], "allowed_networks": ["127.0.0.1/32"], "estimator": FIXED}


def test_what_get_gives_can_be_put_back_and_changes_nothing(full, api):
    admin = api()
    assert admin.get(C + "mesos/").json()["estimator"]["kind"] == "none"
    saved = admin.put(C + "mesos/", VALID | {"overrides": [{"agent": "a", "qos": {"load_5min": 3}}]}).json()
    assert (saved["interval"], saved["estimator"]["resources"]) == (15, "cpus:4")
    assert admin.put(C + "mesos/", saved).json() == saved
    assert AuditEntry.objects.filter(action="set_mesos").count() == 1


def test_a_supervisor_that_is_read_and_put_back_does_not_keep_its_loan(full, api, agent, watch):
    watch(agent)
    admin = api()
    read = admin.get(C + "supervisors/n1/").json()
    assert read["revocable"]["cpu"] == 200
    assert admin.put(read["url"], read | {"cpu": 500}).json()["revocable"]["cpu"] == 200
    watch()
    after = admin.get(read["url"]).json()
    assert (after["cpu"], after["revocable"]["cpu"]) == (500, 0)


def test_addresses_are_taken_as_people_type_them(full, api):
    typed = ["127.0.0.1", " HTTP://127.0.0.1:5051/ ", "http://127.0.0.1:5051/api/v1", "127.0.0.1:80"]
    saved = api().put(C + "mesos/", VALID | {"agents": typed, "allowed_networks": [" 127.0.0.1"]}).json()
    assert saved["agents"] == ["http://127.0.0.1:5051", "http://127.0.0.1"]
    assert saved["allowed_networks"] == ["127.0.0.1/32"]


@pytest.mark.parametrize(
    ("change", "field", "cause"),
    [
        ({"estimator": {"kind": "fixed"}}, "estimator.resources", "needs resources"),
        ({"estimator": FIXED | {"resources": "cpus:four"}}, "estimator.resources", "expected a number"),
        ({"estimator": FIXED | {"resources": [{"name": "cpus"}]}}, "estimator.resources", "`type`"),
        ({"estimator": {"kind": "magic"}}, "estimator.kind", "not a valid choice"),
        (
            {"overrides": [{"agent": "a", "estimator": {"kind": "fixed"}}]},
            "overrides[0].estimator.resources",
            "needs",
        ),
        ({"overrides": [{"agent": "a"}, {"agent": "A"}]}, "overrides", "twice"),
        ({"qos": {"load_5min": "nan"}}, "qos.load_5min", "number"),
        ({"allowed_networks": []}, "allowed_networks", "List the networks"),
        ({"allowed_networks": ["127.0.0.1/8"]}, "allowed_networks", "host bits"),
        ({"agents": ["http://127.0.0.2:5051"]}, "agents", "outside the allowed networks"),
        ({"agents": ["zk://127.0.0.1:2181/mesos"]}, "agents", "http or https"),
        ({"agents": ["http://127.0.0.1/?"]}, "agents", "no ? or #"),
        ({"agents": ["http://[127.0.0.1"]}, "agents", "http or https"),
        ({"agents": ["http://mesos.example:0"]}, "agents", "http or https"),
        ({"master": "http://ops:12/hunter2@127.0.0.1", "agents": []}, "master", "has an @ after its host"),
        ({"agents": ["http://ops:hunter2@127.0.0.1"]}, "agents", "not inside a URL"),
        ({"master": "http://127.0.0.1:5050"}, "agents", "not both"),
        ({"password": "hunter2"}, "username", "needs a username"),
        ({"interval": 0}, "interval", "greater than"),
        ({"modules": "{}"}, "modules", "libraries"),
        ({"intervall": 5}, "intervall", "Unknown"),
    ],
)
def test_bad_settings_are_refused_with_the_field_and_the_cause(full, api, change, field, cause):
    response = api().put(C + "mesos/", VALID | change)
    assert (response.status_code, response.json()["field"]) == (400, field)
    assert cause in response.json()["detail"]
    assert "hunter2" not in response.text
    assert not Source.objects.exists()


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_modules_set_the_estimator_and_the_thresholds(full, api, form):
    body = VALID | {"estimator": {"kind": "none"}, "modules": form(recorded("modules_fixed_and_load"))}
    saved = api().put(C + "mesos/", body).json()
    assert (saved["estimator"]["resources"], saved["qos"]["load_15min"]) == ("cpus:4", 4)


def test_credentials_are_used_and_kept_but_never_shown(full, api, signed_in, start_agent, poll, caplog):
    caplog.set_level(logging.DEBUG)
    agent, admin = start_agent("n1.example", credentials=("warden", "hunter2")), api()
    body = VALID | {"agents": [agent.url]}
    shown = [admin.put(C + "mesos/", body | {"username": "warden", "password": "hunter2"}).text]
    assert admin.put(C + "mesos/", body | {"interval": 5}).json()["has_credentials"]
    poll()
    assert full.agents.get().state == "live"
    shown += [admin.get(C + route).text for route in ("mesos/", "agents/", "audit/")]
    shown += [signed_in().get(f"/clusters/east/revocable/{page}").text for page in ("", "setup/")]
    for secret in ("warden", "hunter2", agent.headers[0]["Authorization"].split()[1]):
        assert secret not in "".join([*shown, caplog.text])
    assert not admin.put(C + "mesos/", body | {"username": ""}).json()["has_credentials"]
    poll()
    assert "401" in full.agents.get().reason


ONE, TWO, THREE = (f"http://127.0.0.1:{port}" for port in (1, 2, 3))
NETWORKS = {"allowed_networks": ["127.0.0.1/32"]}
CREDENTIALS = {"username": "warden", "password": "hunter2"}


@pytest.mark.parametrize(
    ("old", "new", "kept"),
    [
        ({"master": ONE}, {"master": "127.0.0.1:1/mesos/", "grace": 5}, True),
        ({"agents": [ONE, TWO]}, {"agents": [TWO, ONE]}, True),
        ({"agents": [ONE, TWO]}, {"agents": [TWO]}, True),
        ({"agents": [ONE]}, {"agents": [ONE, TWO]} | CREDENTIALS, True),
        ({"master": ONE}, {"master": TWO} | CREDENTIALS, True),
        ({"master": ONE}, {"master": TWO}, False),
        ({"master": "https://127.0.0.1:1"}, {"master": ONE}, False),
        ({"master": ONE}, {"agents": [TWO]}, False),
        ({"agents": [ONE, TWO]}, {"agents": [THREE]}, False),
        ({"agents": [ONE]}, {"agents": [ONE, TWO], "username": ""}, False),
    ],
)
def test_credentials_stay_only_with_the_servers_that_they_were_given_for(full, api, old, new, kept):
    admin = api()
    admin.put(C + "mesos/", NETWORKS | old | CREDENTIALS)
    assert admin.put(C + "mesos/", NETWORKS | new).json()["has_credentials"] == kept
    assert Source.objects.get().password == ("hunter2" if kept else "")


def test_an_agent_is_added_only_with_the_credentials(full, api):
    admin = api()
    saved = admin.put(C + "mesos/", NETWORKS | {"agents": [ONE]} | CREDENTIALS).json()
    refusal = admin.put(C + "mesos/", saved | {"agents": [ONE, TWO]}).json()
    assert (refusal["field"], TWO in refusal["detail"]) == ("username", True)
    assert admin.get(C + "mesos/").json() == saved


@pytest.fixture
def revoked(full, agent, watch, poll):
    agent.agent.tasks = [revocable(labels={"team": "Ads", "a=b": "c"}), task(labels={"team": "ads", "0": ""})]
    watch(agent, qos=Qos(load_5min=6))
    agent.agent.load = 7
    agent.agent.tasks[1].cpu_seconds = 7.5
    poll()


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_every_role_reads_and_only_an_admin_writes(revoked, api, client, role):
    caller = api(role)
    for route in ["mesos/", "agents/", "mesos/containers/", "mesos/history/", "mesos/revocations/"]:
        assert client.get(C + route).status_code == 401
        reply = caller.get(C + route)
        assert reply.status_code == 200
        rows = [reply.json()] if route == "mesos/" else reply.json()["results"]
        assert rows, route
        for row in rows:
            assert "url" not in row or caller.get(row["url"]).json() == row
    assert caller.put(C + "mesos/", VALID).status_code == (200 if role == "admin" else 403)


def test_agents_history_and_revocations(revoked, api):
    get = api("viewer").get
    [agent] = get(C + "agents/?state=overloaded").json()["results"]
    assert (agent["host"], agent["estimate"], agent["lent"]["cpu"]) == (
        "n1.example",
        {"cpu": 200, "memory": 0},
        0,
    )
    assert [(each["sla"], each["used"]["cpu"]) for each in agent["containers"]] == [
        ("non_revocable", 50),
        ("revocable", 0),
    ]
    for query in ("", f"?agent={agent['id']}"):
        samples = get(C + "mesos/history/" + query).json()["results"]
        assert [
            [each[name]["cpu"] for name in ("pool", "allocated", "estimate", "lent")] for each in samples
        ] == [
            [400, 200, 200, 200],
            [400, 200, 200, 0],
        ]
    [row] = get(C + "mesos/revocations/?cause=load").json()["results"]
    assert [(each["topology"], each["kind"]) for each in row["events"]] == [("spare", "revoked")]


@pytest.mark.parametrize(
    ("query", "tasks"),
    [
        ({"framework": "spark"}, ["batch"]),
        ({"sla": "non_revocable"}, ["web"]),
        ({"label": "team"}, ["web", "batch"]),
        ({"label": "team=Ads"}, ["batch"]),
        ({"label": "team = ads"}, ["web"]),
        ({"label": "team=ad"}, []),
        ({"label": "tea"}, []),
        ({"label": "0="}, ["web"]),
        ({"label": "%"}, []),
        ({"label": "scheduler_sla=revocable"}, ["batch"]),
        ({"matched": "false"}, []),
        ({"host": "n2.example"}, []),
    ],
)
def test_containers_are_filtered(revoked, api, query, tasks):
    assert [
        each["task"] for each in api("viewer").get(C + "mesos/containers/", query).json()["results"]
    ] == tasks


def test_another_clusters_rows_are_not_found(revoked, api, sandbox):
    sandbox(snapshot(name="west"))
    container, get = Container.objects.first(), api().get
    assert get(f"/api/v1/clusters/west/mesos/containers/{container.pk}/").status_code == 404
    assert get(f"/api/v1/clusters/west/mesos/history/?agent={container.agent_id}").json()["results"] == []


address_like = st.text("htps:/[]@%.#?-x0123456789 é\\", max_size=24)


@settings(deadline=None, max_examples=300)
@given(
    st.sampled_from(["", "http://", "http://xn--"]),
    address_like,
    st.text("cpus():;[]{},.-01e*/ ", max_size=16),
)
def test_any_address_and_resources_are_refused_or_usable(start, rest, resources):
    for fields in ({"agents": (start + rest,)}, {"estimator": EstimatorConfig("fixed", resources)}):
        with suppress(InputError):
            config = checked(Config(allowed_networks=("127.0.0.1/32",), **fields))
            assert all(httpx.URL(f"{url}/api/v1").raw_path.endswith(b"/api/v1") for url in config.agents)
            assert all(httpx.URL(url).host for url in config.agents)
