"""Gives a cluster simulated agents, and serves them."""

import time
from datetime import datetime, timedelta
from urllib.parse import quote, unquote

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Cluster
from apps.clusters.store.locking import locked
from apps.mesos.amounts import Amounts
from apps.mesos.config import Config, EstimatorConfig, Override, Qos
from apps.mesos.fetching import Fetcher, Target
from apps.mesos.models import Source
from apps.mesos.services.agents import record_answers, register_agents
from apps.mesos.services.history import record_samples
from apps.mesos.services.lending import lend, record_revocations, settle_agents
from apps.mesos.simulation.fleet import Fleet
from apps.mesos.simulation.server import CallHandler, LoopbackServer

PAST = timedelta(hours=3)
PAST_STEP = timedelta(minutes=6)


class Simulator:
    """One server for a cluster's agents. The path before `/api/v1` says which is asked."""

    def __init__(self, hostnames: list[str]) -> None:
        self._fleet = Fleet(hostnames, origin=time.time())
        self.frozen_at: datetime | None = None
        self.server = LoopbackServer(self._respond)
        self.server.start()

    def address(self, hostname: str) -> str:
        return f"{self.server.url}/{quote(hostname, safe='')}"

    def _respond(self, handler: CallHandler, prefix: str, call: str) -> None:
        now = self.frozen_at.timestamp() if self.frozen_at else time.time()
        agent = self._fleet.agent(unquote(prefix), now)
        handler.reply_json(agent.answer(call, now) if agent else None)


def add_simulated_agents(*, cluster: Cluster) -> None:
    """One on each host that states revocable capacity, with three hours of polls on a simulated clock."""
    hosts = sorted(set(cluster.supervisors.filter(revocable_cpu__gt=0).values_list("host", flat=True)))
    simulator = Simulator(hosts)
    fixed = EstimatorConfig("fixed", "cpus:4;mem:16384")
    config = Config(
        agents=tuple(map(simulator.address, hosts)),
        allowed_networks=("127.0.0.1/32",),
        estimator=EstimatorConfig("usage"),
        qos=Qos(load_5min=32, load_15min=28),
        overrides=tuple(Override(host, estimator=fixed) for host in hosts[1::3]),
    )
    try:
        with locked(cluster):
            Source.objects.create(cluster=cluster, stored_config=msgspec.to_builtins(config), simulated=True)
            _poll_the_past(cluster, config, simulator)
            lend(cluster=cluster, config=config, now=timezone.now())
    finally:
        simulator.server.stop()


def _poll_the_past(cluster: Cluster, config: Config, simulator: Simulator) -> None:
    """The steps of a poll, but for telling the scheduler, whose past is already written."""
    end, old = timezone.now(), dict[str, Amounts]()
    with Fetcher(config) as fetcher:
        for steps_ago in range(PAST // PAST_STEP, -1, -1):
            simulator.frozen_at = now = end - steps_ago * PAST_STEP
            listed = [Target(address) for address in config.agents]
            targets = register_agents(cluster=cluster, config=config, listed=listed, now=now)
            answers = [answer for batch in fetcher.read_agents(targets) for answer in batch]
            causes = record_answers(cluster=cluster, config=config, answers=answers, now=now)
            new, whys = settle_agents(cluster=cluster, config=config, now=now, causes=causes)
            record_revocations(cluster=cluster, old=old, new=new, whys=whys, now=now)
            record_samples(cluster=cluster, now=now)
            old = new


def serve_simulated_agents() -> list[Simulator]:
    """Starts each simulated cluster's agents on a free port, and points its polls there."""
    return [_serve(source) for source in Source.objects.filter(simulated=True).select_related("cluster")]


def _serve(source: Source) -> Simulator:
    config = source.config
    hostnames = {address: unquote(address.rpartition("/")[2]) for address in config.agents}
    simulator = Simulator(list(hostnames.values()))
    with locked(source.cluster):
        for address, hostname in hostnames.items():
            source.cluster.agents.filter(address=address).update(address=simulator.address(hostname))
        config = replace(config, agents=tuple(map(simulator.address, hostnames.values())))
        source.stored_config, source.next_poll_at = msgspec.to_builtins(config), timezone.now()
        source.lease = source.lease_expires = None
        source.save()
    return simulator
