"""The plug-in in two real Nimbuses: odd topologies beside a good one, and then a failover."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from benchmarks import plugin
from tests.live.harness import conf
from tests.live.harness.storm import LEADS, LiveStorm
from tests.live.test_managing import OURS, SMALL, Operator
from tests.support.odd_topologies import STRATEGIES, many_components
from tests.support.plugin import without_a_demo

pytestmark = pytest.mark.live

HALF_A_PAIR = {
    "components": [{"id": "read", "cpu": 5}, {"id": "count", "cpu": 5, "inputs": ["read"]}],
    "conf": {
        "topology.acker.executors": 0,
        "topology.scheduler.strategy": STRATEGIES + "ConstraintSolverStrategy",
        "topology.ras.constraints": [["count"]],
    },
}
# It never fits, which spares the machine a thousand threads.
WIDE = {"components": many_components(1001), "conf": {"topology.acker.executors": 0}}
UNCHECKED = {"topology.priority": -1, "topology.ras.one.executor.per.worker": "yes"}


class TwoNimbuses(LiveStorm):
    def start_standby(self):
        """Call it after the last submission. Storm's standby can exit if one arrives while it is copying."""
        settings = self.nimbus_conf | {
            "storm.local.hostname": "127.0.0.2",  # ZooKeeper lists Nimbuses by host
            "nimbus.thrift.port": conf.NIMBUS_PORT - 1,
            "storm.metricstore.rocksdb.location": "standby_rocks",
            "nimbus.code.sync.freq.secs": 5,
        }
        self._java("standby", "org.apache.storm.daemon.nimbus.Nimbus", settings, self.nimbus_jars)

    def standby_has_copied(self, key):
        """A Nimbus declines to lead until it has every topology's jar, code and settings."""
        return len(list((self.home / "standby").glob(f"blobs/*/data_{key}-storm*/data"))) == 3


@contextmanager
def relay_to(server_url):
    """Gives an address that passes each call on to the server, and the list of snapshots that it passed."""
    snapshots = []

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: self.headers.get(name, "") for name in ("Authorization", "Content-Type")}
            reply = httpx.request(
                self.command,
                server_url + self.path,
                content=body,
                headers=headers,
                timeout=120,
                trust_env=False,
            )
            if body:
                snapshots.append(json.loads(body))
            self.send_response(reply.status_code)
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((conf.LOOPBACK, 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield f"http://{conf.LOOPBACK}:{relay.server_port}", snapshots
        finally:
            relay.shutdown()


def test_odd_topologies_and_a_failover_cause_no_fallback_and_no_restart(tmp_path):
    with without_a_demo(tmp_path) as product, relay_to(product.url.rstrip("/")) as (url, snapshots):
        settings = {
            "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
            "fairweather.url": url,
            "fairweather.cluster": "storm",
            "fairweather.token.file": str(plugin.manage(product, "storm", {})),
            "fairweather.timeout.secs": 120,  # a busy machine must not cause a fallback
        }
        with TwoNimbuses(
            tmp_path / "storm", supervisors=1, nimbus_conf=settings, nimbus_jars=[plugin.JAR]
        ) as storm:
            operator = Operator(storm, product.api)
            schedule_beside_odd_topologies(operator, storm, snapshots)
            fail_over(operator, storm)
            report_a_kill(storm, snapshots)

            causes = re.findall(r"Falling back(.*)", storm.log("nimbus") + storm.log("standby"))
            assert all(cause.endswith("Nimbus is shutting down") for cause in causes), causes


def seen(snapshots, name):
    """The topology's status and number of workers in each snapshot that has it."""
    return [
        (topology.get("status"), sum(worker["topology"] == topology["id"] for worker in snapshot["workers"]))
        for snapshot in list(snapshots)
        for topology in snapshot["topologies"]
        if topology["name"] == name
    ]


def schedule_beside_odd_topologies(operator, storm, snapshots):
    storm.submit("wide", owner="eve", **WIDE)
    storm.submit("odd", owner="eve", **HALF_A_PAIR)
    operator.wait_until_it_says("wide", "Fairweather: pending. ")
    operator.wait_until_it_says("odd", f"{OURS}. Warning: Part of topology.ras.constraints is ignored")

    storm.command("rebalance", "odd", "-w", "0", "-t", json.dumps(UNCHECKED), user="eve")
    operator.wait_until_it_says("odd", "Warning: topology.priority is -1, which counts as 0")
    storm.submit("good", owner="ana", **SMALL)

    operator.settled("odd", "good")
    operator.wait_until_recorded("odd", "good")
    assert operator.says("good") == OURS
    # Even with no wait, the round in which Storm takes the workers away is marked.
    history = seen(snapshots, "odd")
    assert history.count(("rebalancing", 0)) == 1
    assert history[history.index(("rebalancing", 0)) + 1] == (None, 1)


def fail_over(operator, storm):
    storm.start_standby()
    for name, row in storm.topologies().items():
        storm.wait_for(lambda key=row["id"]: storm.standby_has_copied(key), f"the standby to copy {name}")
    for name in ("odd", "good"):
        storm.wait_for(lambda name=name: operator.worker(name)["uptimeSeconds"], f"{name}'s heartbeat")
    storm.wait_for(lambda: "Starting nimbus server" in storm.log("standby"), "the standby to listen")
    # Not that of `odd`: its supervisor restarts it once more, whenever it notices the rebalanced settings.
    pid = operator.settled("odd", "good")["good"]

    storm.stop("nimbus", politely=True)

    storm.wait_for(lambda: LEADS in storm.log("standby"), "the standby to lead")
    storm.start_nimbus()  # clients know only its port, and it points them to the new leader
    operator.wait_until_it_says("good", OURS)  # a status lives only in the leader's memory
    operator.wait_rounds(5)
    assert operator.settled("odd", "good")["good"] == pid
    # A new leader rewrites each assignment to name its own folder, so compare the slots and start times.
    assert placements(storm.log("standby")) <= placements(storm.log("nimbus")) != set()


def placements(log):
    return set(re.findall(r"Setting new assignment.*(executor_node_port:.*), worker_resources", log))


def report_a_kill(storm, snapshots):
    storm.command("kill", "good", "-w", "600", user="ana")
    storm.wait_for(lambda: seen(snapshots, "good")[-1] == ("killed", 1), "the kill to be reported")
