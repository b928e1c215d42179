"""Times whole polls of simulated Mesos agents, of which 5% hang. Exits 1 if one outlasts the interval.

python -m benchmarks.mesos_polls [AGENTS]

Each agent runs 20 tasks, and has a supervisor on its host. The agents answer from another process.
"""

import json
import multiprocessing
import sys
import time
from functools import lru_cache
from multiprocessing.connection import Connection

from apps.engine.validation import parse_snapshot
from apps.mesos.config import Config, EstimatorConfig, Qos
from apps.mesos.simulation.payloads import SimulatedAgent, SimulatedTask
from apps.mesos.simulation.server import CallHandler, LoopbackServer
from benchmarks.rig.scratch import scratch_database

TASKS = 20
HANGS_EVERY = 20
POLLS = 5


@lru_cache(maxsize=4096)
def answer(host: str, call: str, now: int) -> bytes:
    labels = {"team": "search", "tier": "production"}
    tasks = [
        SimulatedTask(f"task-{n}", "marathon", 1, 2048, n == 0, labels, 1, now * 0.3, 900)
        for n in range(TASKS)
    ]
    return json.dumps(SimulatedAgent(host, cpus=32, tasks=tasks).answer(call, now)).encode()


def serve_agents(address: Connection) -> None:
    def respond(handler: CallHandler, host: str, call: str) -> None:
        if int(host.removeprefix("n")) % HANGS_EVERY == 0:
            time.sleep(60)
        # One process stands in for many machines, so answers that can be the same are built once.
        now = int(time.time()) if call == "GET_CONTAINERS" else 0
        handler.reply(200, answer(host if call == "GET_AGENT" else "", call, now))

    server = LoopbackServer(respond)
    address.send(server.url)
    server.serve_forever()


def measure(url: str, size: int) -> bool:
    from django.db.models import Max
    from django.utils import timezone

    from apps.clusters.services.lifecycle import create_sandbox
    from apps.mesos import selectors
    from apps.mesos.models import Source
    from apps.mesos.services.configuring import configure
    from apps.mesos.services.polls import poll

    hosts = [f"n{number}" for number in range(size)]
    supervisors = [{"id": host, "host": host, "ports": [6700], "cpu": 400, "memory": 4096} for host in hosts]
    snapshot = parse_snapshot({"format": 1, "name": "mesos", "supervisors": supervisors})
    cluster = create_sandbox(snapshot=snapshot, actor="benchmark")
    config = Config(
        agents=tuple(f"{url}/{host}" for host in hosts),
        allowed_networks=("127.0.0.1/32",),
        estimator=EstimatorConfig("usage"),
        qos=Qos(load_5min=32),
    )
    configure(cluster=cluster, config=config, actor="benchmark")
    hanging, met = len(hosts[::HANGS_EVERY]), True
    print(f"{size} agents, {hanging} hanging; interval {config.interval} s, timeout {config.timeout} s")
    for number in range(1, POLLS + 1):
        began, cpu = timezone.now(), time.process_time()
        Source.objects.update(next_poll_at=began)
        poll(cluster.pk)
        seconds, cpu = (timezone.now() - began).total_seconds(), time.process_time() - cpu
        answered = (cluster.agents.aggregate(last=Max("seen_at"))["last"] - began).total_seconds()
        totals = selectors.totals(cluster=cluster)
        print(
            f"poll {number}: {seconds:.1f} s ({cpu:.1f} s of CPU); last live agent read at {answered:.1f} s; "
            f"{totals.agents['live']} live, {totals.agents['stale']} stale; lent {totals.lent}"
        )
        met &= seconds < config.interval and totals.agents["live"] == size - hanging
    return met


def main() -> None:
    receiver, sender = multiprocessing.Pipe(duplex=False)
    multiprocessing.Process(target=serve_agents, args=[sender], daemon=True).start()
    with scratch_database():
        sys.exit(not measure(receiver.recv(), int(sys.argv[1]) if sys.argv[1:] else 300))


if __name__ == "__main__":
    main()
