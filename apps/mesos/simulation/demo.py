"""Gives a cluster simulated agents, and serves them."""

import time
from datetime import timedelta
from urllib.parse import quote, unquote

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.clusters.store.locking import locked
from apps.mesos.amounts import Amounts
from apps.mesos.config import Config, EstimatorConfig, Override, Qos
from apps.mesos.damping import POLLS_TO_GROW
from apps.mesos.fetching import Target
from apps.mesos.models import Source
from apps.mesos.services.agents import record_answers, register_agents
from apps.mesos.services.history import record_samples
from apps.mesos.services.lending import lend, record_revocations, settle_agents
from apps.mesos.simulation.fleet import Fleet
from apps.mesos.simulation.server import CallHandler, LoopbackServer

PAST_STEP = timedelta(minutes=10)
PAST_STEPS = 13
NOT_SERVED = "http://127.0.0.1/"  # never polled: no poll is due until the agents are served


def add_simulated_agents(*, cluster: Cluster) -> None:
    """One on each host that states revocable capacity, with two hours of history."""
    hosts = sorted(set(cluster.supervisors.filter(revocable_cpu__gt=0).values_list("host", flat=True)))
    fixed = EstimatorConfig("fixed", "cpus:4;mem:16384")
    config = Config(
        agents=tuple(_address(NOT_SERVED, host) for host in hosts),
        allowed_networks=("127.0.0.1/32",),
        estimator=EstimatorConfig("usage"),
        qos=Qos(load_5min=32, load_15min=28),
        overrides=tuple(Override(host, estimator=fixed) for host in hosts[1::3]),
    )
    with locked(cluster):
        Source.objects.create(
            cluster=cluster, stored_config=msgspec.to_builtins(config), simulator=NOT_SERVED
        )
        _replay_the_past(cluster, config, hosts)
        lend(cluster=cluster, config=config, now=timezone.now())


def _replay_the_past(cluster: Cluster, config: Config, hosts: list[str]) -> None:
    """The steps of a poll on a simulated clock, without HTTP and without telling the scheduler."""
    end, old = timezone.now(), dict[str, Amounts]()
    fleet = Fleet(hosts, origin=end.timestamp())
    targets = [Target(_address(NOT_SERVED, host), host) for host in hosts]
    register_agents(cluster=cluster, config=config, listed=targets, now=end)
    for steps_ago in range(PAST_STEPS + POLLS_TO_GROW, -1, -1):
        now = end - steps_ago * PAST_STEP
        answers = [
            (each, fleet.agent(each.hostname, now.timestamp()).reading(now.timestamp())) for each in targets
        ]
        causes = record_answers(cluster=cluster, config=config, answers=answers, now=now)
        if steps_ago <= PAST_STEPS:  # by then the usage estimates have settled
            new, whys = settle_agents(cluster=cluster, config=config, now=now, causes=causes)
            record_revocations(cluster=cluster, old=old, new=new, whys=whys, now=now)
            record_samples(cluster=cluster, now=now)
            old = new


def serve_simulated_agents() -> list[LoopbackServer]:
    """Starts each simulated cluster's agents on a free port, and points its polls there."""
    return [_serve(source) for source in Source.objects.exclude(simulator="").select_related("cluster")]


def _serve(source: Source) -> LoopbackServer:
    """One server answers for all. The path before `/api/v1` says which agent is asked."""
    hosts = {address: unquote(address.rpartition("/")[2]) for address in source.simulated}
    fleet = Fleet(list(hosts.values()), origin=time.time())

    def respond(handler: CallHandler, prefix: str, call: str) -> None:
        host, now = unquote(prefix), time.time()
        handler.reply_json(fleet.agent(host, now).answer(call, now) if host in hosts.values() else None)

    server = LoopbackServer(respond)
    server.start()
    with locked(source.cluster):
        source.simulator = f"{server.url}/"
        moved = {address: _address(source.simulator, host) for address, host in hosts.items()}
        for old, new in moved.items():
            source.cluster.agents.filter(address=old).update(address=new)
        config = replace(source.config, agents=tuple(moved.get(each, each) for each in source.config.agents))
        source.stored_config, source.next_poll_at = msgspec.to_builtins(config), timezone.now()
        source.supersede()
    return server


def _address(server: str, host: str) -> str:
    return server + quote(host, safe="")
