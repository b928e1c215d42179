import random
from datetime import timedelta

import pytest
from django.core import serializers
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.polling import NOT_POLLED
from apps.clusters.selectors.snapshots import read_snapshot
from apps.mesos import selectors
from apps.mesos.config import Config, EstimatorConfig, Override, Qos
from apps.mesos.models import Agent, Container, Sample, Source
from apps.mesos.services import lending, polls
from apps.mesos.services.configuring import configure
from apps.mesos.services.history import record_samples
from apps.mesos.simulation.demo import add_simulated_agents, serve_simulated_agents
from tests.support.builders import node, snapshot
from tests.support.mesos import LOOPBACK, recorded, revocable, task


def lent(cluster):
    return {s.id: s.revocable["cpu"] for s in read_snapshot(cluster).supervisors if s.revocable.get("cpu")}


def spare(cluster):
    return cluster.topologies.get(key="spare").state


def causes(cluster):
    return [row.cause for row in cluster.revocations.order_by("id")]


def test_the_estimate_becomes_revocable_capacity_that_best_effort_work_uses(full, agent, watch):
    assert spare(full) == "pending"
    watch(agent)
    assert (full.agents.get().estimate.cpu, lent(full), spare(full)) == (200, {"n1": 200}, "running")
    assert full.timings.get(kind="mesos_poll").count == 1


def test_an_unchanged_poll_asks_for_no_round_and_rewrites_no_container(full, agent, watch, poll):
    watch(agent)
    before = (full.revision, Container.objects.get().pk)
    poll()
    assert agent.calls.count("GET_STATE") == 2
    assert (full.revision, Container.objects.get().pk) == before


def test_a_poll_waits_for_its_interval_and_for_another_workers_lease(full, agent, watch, poll):
    watch(agent)
    poll(14)
    Source.objects.update(lease="0" * 32, lease_expires=timezone.now() + timedelta(seconds=10))
    poll(5)
    assert agent.calls.count("GET_STATE") == 1
    poll(5)
    assert agent.calls.count("GET_STATE") == 2


def test_new_settings_stop_a_poll_that_began_under_the_old(full, agent, watch, poll, monkeypatch):
    watch(agent)
    list_agents = polls._list_agents

    def list_then_switch_off(source, fetcher):
        configure(cluster=full, config=Config(), actor="test")
        return list_agents(source, fetcher)

    monkeypatch.setattr(polls, "_list_agents", list_then_switch_off)
    poll()
    assert (full.agents.count(), lent(full), Source.objects.get().next_poll_at) == (0, {}, None)


def test_an_overload_is_acted_on_while_another_agent_still_hangs(
    full, agent, start_agent, watch, monkeypatch
):
    hanging = start_agent("n2.example")
    hanging.faults["*"] = "hang"
    seen = []

    def lend_then_overload(**arguments):
        lending.lend(**arguments)
        seen.append((lent(full), full.agents.get(address=hanging.url).state))
        agent.agent.load = 7
        if not lent(full):
            hanging.stop()

    monkeypatch.setattr(polls, "lend", lend_then_overload)
    watch(agent, hanging, qos=Qos(load_5min=6), interval=1)
    assert seen[0] == ({"n1": 200}, "waiting")
    assert ({}, "waiting") in seen
    assert (causes(full), hanging.calls.count("GET_STATE")) == (["load"], 1)
    assert [each.lent.cpu for each in selectors.samples(cluster=full)][-1] == 0


def test_using_the_capacity_does_not_withdraw_it(full, agent, watch, poll):
    watch(agent, framework="storm")
    agent.agent.tasks.append(revocable("worker", "storm"))
    poll()
    assert (full.agents.get().estimate.cpu, lent(full), causes(full)) == (0, {"n1": 200}, [])


def test_another_frameworks_allocation_revokes(full, agent, watch, poll):
    watch(agent)
    agent.agent.tasks.append(revocable("more", cpus=1))
    poll()
    [row] = selectors.with_events(cluster=full, revocations=full.revocations.all())
    assert (row.cause, row.before.cpu, row.after.cpu) == ("allocated", 200, 100)
    assert [(event.topology, event.kind) for event in row.events] == [("spare", "revoked")]


def test_load_withdraws_until_it_has_stayed_low(full, agent, watch, poll):
    watch(agent, qos=Qos(load_5min=6, recovery=60))
    ordinary = list(full.workers.filter(topology__best_effort=False).values())
    agent.agent.load = 7
    poll()
    assert (full.agents.get().state, lent(full), spare(full)) == ("overloaded", {}, "pending")
    assert full.revocations.get().reason == "The 5-minute load was 7, above the threshold of 6."
    agent.agent.load = 1
    poll()
    poll(45)
    assert lent(full) == {}
    poll()
    assert spare(full) == "running"
    assert list(full.workers.filter(topology__best_effort=False).values()) == ordinary


@pytest.mark.parametrize("fault", [503, 401, b"{broken", "close"])
def test_a_stale_agent_lends_for_the_grace_period(full, agent, start_agent, watch, poll, fault):
    watch(agent, start_agent("n2.example", tasks=[revocable(cpus=3)]), grace=60)
    agent.faults["*"] = fault
    poll()
    poll(45)
    assert [row.state for row in selectors.agents(cluster=full)] == ["stale", "live"]
    assert lent(full) == {"n1": 200, "n2": 100}
    poll()
    assert (lent(full), causes(full), spare(full)) == ({"n2": 100}, ["stale"], "pending")
    assert selectors.totals(cluster=full).estimate.cpu == 100
    assert [each.agent.host for each in selectors.containers(cluster=full)] == ["n2.example"]
    agent.faults.clear()
    poll()
    assert spare(full) == "running"


def test_a_loan_ends_after_the_grace_period_if_nobody_polls(full, agent, watch, poll):
    def state_after(seconds):
        polls.watch(timezone.now() + timedelta(seconds=seconds))
        return full.agents.get().state, lent(full)

    watch(agent, interval=15, timeout=30, grace=60)
    assert state_after(75) == ("live", {"n1": 200})
    assert state_after(76) == state_after(135) == ("stale", {"n1": 200})
    assert state_after(136) == ("stale", {})
    assert full.revocations.get().reason.endswith(NOT_POLLED)
    poll(140)
    assert state_after(0) == ("live", {"n1": 200})


def test_one_failed_poll_keeps_the_containers_of_an_agent_that_lends_nothing(full, agent, watch, poll):
    watch(agent, estimator=EstimatorConfig())
    agent.faults["*"] = 503
    poll()
    assert (Container.objects.count(), full.agents.get().allocated.cpu) == (1, 200)


def test_a_longer_grace_period_does_not_bring_a_withdrawn_loan_back(full, agent, watch, poll):
    watch(agent, grace=0)
    agent.faults["*"] = 503
    poll()
    watch(agent, grace=600)
    assert lent(full) == {}


def test_a_grace_period_shorter_than_the_interval_ends_on_time(full, agent, watch, poll):
    watch(agent, interval=600, grace=30)
    agent.faults["*"] = 503
    poll(600)
    poll(30)
    assert lent(full) == {}


def test_agents_are_still_polled_while_the_master_is_down(full, agent, start_agent, watch, poll):
    master = start_agent().lead(agent)
    watch(master=master.url)
    master.faults["*"] = 503
    agent.agent.tasks.clear()
    poll()
    assert ("recovering" in Source.objects.get().master_problem, lent(full)) == (True, {"n1": 400})


@pytest.mark.parametrize("earlier", ["list", "master"])
def test_a_new_master_that_is_down_inherits_no_agents(full, agent, start_agent, watch, poll, earlier):
    watch(agent) if earlier == "list" else watch(master=start_agent().lead(agent).url)
    assert lent(full) == {"n1": 200}
    master, calls = start_agent(), len(agent.calls)
    master.faults["*"] = 503
    watch(master=master.url, username="new", password="secret")
    assert (lent(full), causes(full)) == ({}, ["settings"])
    poll()
    assert len(agent.calls) == calls


def test_a_new_master_that_lists_the_same_agents_revokes_nothing(full, agent, start_agent, watch, poll):
    watch(agent)
    master = start_agent().lead(agent)
    watch(master=master.url)
    master.faults["*"] = 503
    poll()
    assert (lent(full), causes(full), full.agents.get().state) == ({"n1": 200}, [], "live")


def test_an_agent_that_the_master_is_recovering_is_stale_and_later_forgotten(
    full, agent, start_agent, watch, poll
):
    master = start_agent().lead(agent)
    watch(master=master.url)
    master.lead(recovered=[agent])
    poll()
    assert ("master restarted" in full.agents.get().reason, lent(full)) == (True, {"n1": 200})
    master.lead()
    poll(120)
    assert ("no longer lists" in full.agents.get().reason, lent(full)) == (True, {})
    poll(3601)
    assert (full.agents.count(), causes(full)) == (0, ["stale"])


def test_an_agent_listed_twice_lends_once(full, agent, watch, start_agent):
    watch(agent, start_agent("n1.example", tasks=[revocable()]))
    assert [row.state for row in selectors.agents(cluster=full)] == ["live", "duplicate"]
    assert (lent(full), selectors.totals(cluster=full).pool.cpu) == ({"n1": 200}, 400)


def test_an_agent_listed_twice_has_its_containers_listed_once(full, watch, poll, start_agent):
    watch(*(start_agent("n1.example", tasks=[task()]) for _ in range(2)), estimator=EstimatorConfig())
    poll()
    assert selectors.containers(cluster=full).count() == 1


def test_a_mistyped_resource_in_the_pool_is_a_warning(full, agent, watch):
    watch(agent, estimator=EstimatorConfig("fixed", "cpu:4;mem:512"))
    assert full.agents.get().warnings == ["Only `cpus` and `mem` are lent, and not the pool's cpu."]


def test_two_agents_on_a_host_add_up_and_either_ones_load_withdraws_both(
    full, agent, start_agent, watch, poll
):
    other = start_agent("N1.Example")
    watch(agent, other, qos=Qos(load_15min=4))
    assert lent(full) == {"n1": 600}
    other.agent.load = 9
    poll()
    assert (lent(full), causes(full)) == ({}, ["load"])


def test_a_hosts_supervisors_share_its_loan(sandbox, agent):
    cluster = sandbox(snapshot(nodes=[node("a", host="n1.example"), node("b", host="n1.example", ports=[1])]))
    config = Config(
        agents=(agent.url,), allowed_networks=LOOPBACK, estimator=EstimatorConfig("fixed", "cpus:4")
    )
    configure(cluster=cluster, config=config, actor="test")
    polls.poll(cluster.pk)
    assert lent(cluster) == {"a": 100, "b": 100}


def test_an_override_gives_an_agent_its_own_estimator_and_host(full, agent, start_agent, watch):
    other = start_agent("mesos-7")
    watch(agent, other)
    assert (lent(full), full.agents.get(hostname="mesos-7").has_supervisor) == ({"n1": 200}, False)
    override = Override("MESOS-7", host="n2.example", estimator=EstimatorConfig("fixed", "cpus:1"))
    watch(agent, other, overrides=(override,))
    assert lent(full) == {"n1": 200, "n2": 100}


@pytest.mark.parametrize("estimator", [EstimatorConfig(), EstimatorConfig("fixed", "cpus:3"), None])
def test_changed_settings_revoke(full, agent, watch, estimator):
    watch(agent)
    watch(agent, estimator=estimator) if estimator else watch()
    assert (spare(full), causes(full)) == ("pending", ["settings"])


def test_a_noisy_usage_estimate_asks_for_no_rounds(full, start_agent, watch, poll):
    service, noise = task(cpus=8, started=1), random.Random(2)
    agent = start_agent("n1.example", tasks=[service])
    watch(agent, estimator=EstimatorConfig("usage"))
    seen = []
    for cpus in [noise.uniform(1.8, 2.2) for _ in range(20)] + [7]:
        service.cpu_seconds += cpus * 15
        poll()
        seen.append((full.revision, full.agents.get().estimate.cpu, spare(full)))
    assert len({estimate for _, estimate, _ in seen[4:-1]}) > 10
    assert {(revision, state) for revision, _, state in seen[4:-1]} == {(seen[4][0], "running")}
    assert (spare(full), causes(full)) == ("pending", ["usage"])


def test_no_raw_response_is_stored(full, agent, watch):
    agent.payloads["GET_STATE"] = recorded("v1_agent_get_state_marathon")
    agent.payloads["GET_CONTAINERS"] = recorded("v1_agent_get_containers")
    watch(agent)
    assert "No launched or queued task" in Container.objects.get().unmatched
    stored = serializers.serialize(
        "json", [*Source.objects.all(), *Agent.objects.all(), *Container.objects.all()]
    )
    assert "MARATHON_APP" not in stored


def test_odd_text_and_figures_from_an_agent_are_stored(full, start_agent, watch):
    odd = task("x" * 999, "a\0b", cpus=1e11, labels={'"\n': "v\0" * 999}, cpu_seconds=1e18, mem_used=1e12)
    watch(start_agent("n1.example", tasks=[odd]))
    assert (full.agents.get().state, len(Container.objects.get().labels['"\n'])) == ("live", 1024)


def test_queries_do_not_grow_with_the_agents(full, start_agent, watch, poll, monkeypatch):
    monkeypatch.setattr("apps.mesos.fetching.BATCH_SECONDS", 60)
    counts = []
    for size in (1, 12):
        watch(*(start_agent(f"h{n}", tasks=[task(), revocable()]) for n in range(size)))
        with CaptureQueriesContext(connection) as queries:
            poll()
        counts.append(len(queries))
    assert counts[1] <= counts[0] + 4  # a poll's duration may fall in a new bucket


def test_history_thins_out_as_it_ages(full, agent, watch):
    watch(agent)
    start = timezone.now()
    for minutes in [*range(0, 20 * 24 * 60, 720), *range(20 * 24 * 60, 20 * 24 * 60 + 121)]:
        record_samples(cluster=full, now=start + timedelta(minutes=minutes))
    ages = [start + timedelta(days=20, minutes=120) - each.at for each in selectors.samples(cluster=full)]
    assert timedelta(days=13) < max(ages) <= timedelta(days=14)
    assert sum(age <= timedelta(hours=1) for age in ages) == 61
    assert sum(timedelta(hours=1) < age < timedelta(hours=2) for age in ages) in (11, 12)
    assert Sample.objects.count() == 2 * len(ages)


def test_only_the_newest_revocations_are_kept(full, agent, watch, poll, monkeypatch):
    monkeypatch.setattr(lending, "REVOCATIONS_KEPT", 2)
    watch(agent)
    for cpus in (2.5, 3, 3.5):
        agent.agent.tasks[0].cpus = cpus
        poll()
    assert [row.after.cpu for row in full.revocations.all()] == [50, 100]


def test_simulated_agents_have_a_past_and_answer_again_after_a_restart(sandbox):
    cluster = sandbox(snapshot(nodes=[node(f"n{n}", revocable={"cpu": 1}) for n in range(3)]))
    add_simulated_agents(cluster=cluster)
    assert {"load", "allocated"} <= set(causes(cluster))
    assert len(lent(cluster)) == 3
    ids = [row.pk for row in selectors.agents(cluster=cluster)]
    for _ in range(2):
        [server] = serve_simulated_agents()
        polls.poll(cluster.pk)
        server.stop()
        rows = selectors.agents(cluster=cluster)
        assert [(row.pk, row.state, row.simulated) for row in rows] == [(pk, "live", True) for pk in ids]
        assert all(row.address.startswith(server.url) for row in rows)


def test_a_real_agent_can_join_the_simulated_ones(sandbox, start_agent):
    cluster = sandbox(snapshot(nodes=[node("n1", revocable={"cpu": 1})]))
    add_simulated_agents(cluster=cluster)
    config = Source.objects.get().config
    agents = (*config.agents, start_agent("real").url)
    configure(cluster=cluster, config=replace(config, agents=agents), actor="test")
    [server] = serve_simulated_agents()
    polls.poll(cluster.pk)
    server.stop()
    rows = [(row.host, row.state, row.simulated) for row in selectors.agents(cluster=cluster)]
    assert rows == [("n1.example", "live", True), ("real", "live", False)]
