import ssl

import pytest
import trustme

from apps.mesos import client
from apps.mesos.client import CallError
from apps.mesos.config import Config
from apps.mesos.fetching import Fetcher, Target
from tests.support.mesos import LOOPBACK, recorded, task


def fetcher(credentials=None, timeout=30, networks=LOOPBACK):
    return Fetcher(Config(allowed_networks=networks, timeout=timeout), credentials)


def read(url, **options):
    with fetcher(**options) as fetch:
        [[(_, result)]] = fetch.read_agents([Target(url)])
    return result


def list_agents(master, **options):
    with fetcher(**options) as fetch:
        return fetch.list_agents(master.url)


def test_an_agent_is_only_read_and_over_one_connection(start_agent):
    agent = start_agent("n7", tasks=[task()])
    reading = read(agent.url)
    assert (reading.hostname, len(reading.containers), reading.metrics["slave/cpus_used"]) == ("n7", 1, 1)
    assert (agent.calls, agent.connections) == (
        ["GET_STATE", "GET_CONTAINERS", "GET_METRICS", "GET_AGENT"],
        1,
    )


@pytest.mark.parametrize("state", ["aurora", "command", "marathon"])
def test_recorded_answers_are_read_without_their_environment(start_agent, state):
    agent = start_agent()
    agent.payloads["GET_STATE"] = recorded(f"v1_agent_get_state_{state}")
    agent.payloads["GET_CONTAINERS"] = recorded("v1_agent_get_containers")
    agent.payloads["GET_METRICS"] = recorded("v1_master_get_metrics")
    reading = read(agent.url)
    assert len(reading.state.get_tasks.launched_tasks) == len(reading.containers) == 1
    assert "system/load_5min" in reading.metrics
    assert "MARATHON_APP" not in repr(reading)


def test_recorded_lists_of_agents(start_agent):
    master = start_agent()
    master.payloads["GET_AGENTS"] = recorded("v1_master_get_agents")
    listed = list_agents(master)
    assert (len(listed), listed[0].url, listed[0].problem) == (2, "http://172.17.0.4:5051", "")
    master.payloads["GET_AGENTS"] = recorded("v1_master_get_agents_recovered")
    assert ["master restarted" in target.problem for target in list_agents(master)] == [True]


def test_the_host_name_falls_back_to_the_flag_and_then_the_url(start_agent):
    agent = start_agent()
    agent.faults["GET_AGENT"] = 400
    assert read(agent.url).hostname == "127.0.0.1"
    agent.payloads["GET_FLAGS"] = {
        "type": "GET_FLAGS",
        "get_flags": {"flags": [{"name": "hostname", "value": "n9"}]},
    }
    assert read(agent.url).hostname == "n9"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (401, "credentials"),
        (403, "ACL"),
        (503, "recovering"),
        (302, "HTTP 302"),
        ("close", "connection broke"),
        (b'{"type": "GET_STATE", "secret', "not valid JSON"),
        (b'{"type": "GET_STATE", "get_state": "secret"}', "not what Mesos sends"),
        (b'{"type": "GET_STATE"}', "has no `get_state`"),
        pytest.param(b'{"x":' + b"[" * 100_000, "not valid JSON", id="deep"),
        pytest.param(b" " * (17 * 2**20), "larger than 16 MiB", id="huge"),
        ("/api/v1", "redirected more than"),
        ("https://127.0.0.1/api/v1", "changes the scheme"),
    ],
)
def test_a_failure_names_its_cause_and_quotes_nothing(start_agent, fault, cause):
    agent = start_agent()
    agent.faults["*"] = fault
    error = read(agent.url)
    assert isinstance(error, CallError)
    assert cause in str(error)
    assert "secret" not in str(error)


@pytest.mark.parametrize("fault", ["hang", "drip"])
def test_a_slow_agent_runs_out_of_time(start_agent, fault):
    agent = start_agent()
    agent.faults["*"] = fault
    assert "within 1 s" in str(read(agent.url, timeout=1))


def test_hanging_agents_hold_up_no_other(start_agent):
    hanging, healthy = start_agent(), start_agent("healthy")
    hanging.faults["*"] = "hang"
    with fetcher(timeout=60) as fetch:
        batches = fetch.read_agents([Target(hanging.url)] * 20 + [Target(healthy.url)])
        assert [reading.hostname for _, reading in next(batches)] == ["healthy"]
        hanging.stop()


def test_denied_statistics_are_a_warning(start_agent):
    agent = start_agent()
    agent.faults |= {"GET_CONTAINERS": 403, "GET_METRICS": 403}
    assert ["ACL" in warning for warning in read(agent.url).warnings] == [True, True]


def test_a_follower_redirects_to_the_leader_with_the_credentials(start_agent):
    follower, leader = start_agent(), start_agent(credentials=("ops", "pässword"))
    follower.redirect_to(leader.lead(start_agent("n1")))
    assert [target.hostname for target in list_agents(follower, credentials=("ops", "pässword"))] == ["n1"]
    with pytest.raises(CallError, match="401"):
        list_agents(follower, credentials=("ops", "wrong"))


def test_nothing_outside_the_allowed_networks_is_contacted(start_agent):
    outside, redirecting = start_agent(address="127.0.0.2"), start_agent()
    redirecting.redirect_to(outside)
    [listed] = list_agents(start_agent().lead(outside))
    for url in [outside.url, redirecting.url, listed.url, f"http://[::ffff:127.0.0.2]:{outside.port}"]:
        assert "outside the allowed networks" in str(read(url))
    assert outside.connections == 0
    assert read(outside.url, networks=["127.0.0.2/32"]).hostname == "n1"


def test_a_name_is_checked_by_the_address_that_it_resolves_to(start_agent):
    agent = start_agent()
    url = f"http://localhost:{agent.port}"
    assert "outside the allowed networks" in str(read(url, networks=["127.0.0.2/32"]))
    assert agent.connections == 0
    assert read(url).hostname == "n1"
    assert agent.headers[0]["Host"] == f"localhost:{agent.port}"


def test_a_proxy_in_the_environment_is_not_used(start_agent, monkeypatch):
    agent, proxy = start_agent(), start_agent(address="127.0.0.2")
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    assert (read(agent.url).hostname, proxy.connections) == ("n1", 0)


def test_tls_is_verified_against_the_name(start_agent, monkeypatch):
    authority, serving, trusting = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(),
    )
    authority.issue_cert("localhost").configure_cert(serving)
    authority.configure_trust(trusting)
    agent = start_agent(tls=serving)
    assert "certificate" in str(read(f"https://localhost:{agent.port}"))
    monkeypatch.setattr(client, "_tls", lambda: trusting)
    assert read(f"https://localhost:{agent.port}").hostname == "n1"
    assert "certificate" in str(read(f"https://127.0.0.1:{agent.port}"))
