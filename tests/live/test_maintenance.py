"""A rolling maintenance of three real supervisors, each stopped and started in turn."""

import threading
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from benchmarks import plugin
from benchmarks.rig.product import one_process
from tests.live.harness import conf
from tests.live.harness.reporting import Reporting
from tests.live.harness.storm import LiveStorm
from tests.live.test_managing import Operator

pytestmark = pytest.mark.live

HOSTS = [conf.supervisor(number)["storm.local.hostname"] for number in range(3)]
CONF = conf.BRISK | {"topology.acker.executors": 1}
READ = {"id": "read", "rate": 20, "cpu": 5}
# No two of its bolts fit in one worker's heap, so it has three workers.
SLOW = {
    "id": "slow",
    "inputs": ["read"],
    "executors": 3,
    "cpu": 5,
    "on_heap": 400,
    "work": {"prepare_secs": 10},
}


def test_a_real_cluster_is_patched_within_each_topologys_share(tmp_path):
    block = tmp_path / "block"
    fragile = {"id": "fragile", "inputs": ["read"], "cpu": 5, "work": {"blocked_by": str(block)}}
    with one_process(tmp_path / "fairweather", "--storm", LiveStorm.url) as product:
        reporting = Reporting(product)
        settings = plugin_settings(product, tmp_path / "token")
        with LiveStorm(
            tmp_path / "storm",
            supervisors=3,
            nimbus_conf=settings,
            nimbus_jars=[plugin.JAR],
            reporting=reporting,
        ) as storm:
            operator = Operator(storm, product.api)
            operator.call("PUT", "storm/", ui_url=storm.url, interval=3)
            operator.switch("shadow")
            operator.switch("managed")
            operator.call("PATCH", "settings/", restart_timeout=900)  # a busy machine must not pause it
            slow = storm.submit("slow", owner="ana", components=[READ, SLOW], conf=CONF)
            storm.submit("fragile", owner="ana", components=[READ, fragile], conf=CONF)
            storm.wait_for(lambda: workers_up(storm, slow) == 3, "the slow topology to start")
            storm.wait_for_acks("fragile")
            operator.wait_until_recorded("slow", "fragile")
            block.touch()

            with counting_workers_up(storm, slow) as counts:
                job = Patcher(operator, product, reporting, block)
                job.run()

            assert set(counts) == {2, 3}
            assert (sorted(job.patched), job.paused, job.reporting) == (HOSTS, True, None)
            assert any("Storm's UI" in sign for sign in job.signs)
            assert any("reached its loop" in sign for sign in job.signs)
            assert not operator.poll("")["settings"]["hold"]
            suspects = {
                row["host"] for row in storm.get("supervisor/summary")["supervisors"] if row["blacklisted"]
            }
            assert {worker["host"] for worker in storm.get(f"topology/{slow}")["workers"]} <= suspects
            assert "the plan" not in "".join(e["note"] or "" for e in operator.poll("audit/")["results"])
            events = [event for round in operator.poll("rounds/")["results"] for event in round["events"]]
            assert not [event for event in events if event["kind"] in ("evicted", "stopped")]
            storm.wait_for_acks("slow")
            storm.wait_for_acks("fragile")


def plugin_settings(product, token_file):
    made = product.api.post("clusters/storm/exchange/tokens/", json={"name": "nimbus"})
    token_file.write_text(made.raise_for_status().json()["token"])
    return {
        "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
        "fairweather.url": product.url,
        "fairweather.cluster": "storm",
        "fairweather.token.file": str(token_file),
        "fairweather.timeout.secs": 60,
        "fairweather.backoff.max.secs": 1,
    }


def workers_up(storm, topology):
    """Those that Nimbus has assigned, and whose process has prepared its bolt. Fairweather is not asked."""
    pids = storm.worker_pids()
    ports = [worker["port"] for worker in storm.get(f"topology/{topology}")["workers"]]
    return sum(storm.has_prepared(pids[port]) for port in ports if port in pids)


@contextmanager
def counting_workers_up(storm, topology):
    counts, done = [], threading.Event()

    def count():
        while not done.wait(1):
            with suppress(httpx.HTTPError, psutil.Error, RuntimeError):  # a supervisor was being stopped
                counts.append(workers_up(storm, topology))

    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield counts
    finally:
        done.set()
        thread.join()


class Patcher:
    """Does what the playbook would. The first move is judged from Storm's UI, and later ones from reports."""

    def __init__(self, operator, product, reporting, block):
        self.operator, self.storm, self.product = operator, operator.storm, product
        self.reporting, self.block = reporting, block
        made = operator.call("POST", "maintenances/", hosts=HOSTS, max_hosts=1, reason="Kernel update")
        self.route = f"maintenances/{made['id']}/"
        self.patched, self.signs, self.paused, self.first_move = [], set(), False, None

    def run(self):
        while step := self.storm.wait_for(self.next_step, "the maintenance to go on", seconds=600)[0]:
            step()

    def next_step(self):
        job = self.operator.poll(self.route)
        self.signs |= {worker["sign"] for worker in job["restarting"] if worker["sign"]}
        restarting = {worker["id"]: worker["topology_name"] for worker in job["restarting"]}
        self.first_move = self.first_move or next(
            (k for k, name in restarting.items() if name == "slow"), None
        )
        draining = [host["workers"] for host in job["hosts"] if host["state"] == "draining"]
        if self.reporting and self.first_move and self.first_move not in restarting:
            return [self.restart_the_server_and_relay_reports]
        if not self.paused and list(restarting.values()) == ["fragile"] and draining == [0]:
            return [self.see_it_pause]
        if job["ready"]:
            return [lambda: self.patch(*job["ready"])]
        return job["state"] == "done" and [None]

    def restart_the_server_and_relay_reports(self):
        self.reporting.connect()
        self.reporting = None
        self.product.processes["serve"].kill()
        self.product.processes["serve"].start()
        self.product.wait_until_healthy()

    def see_it_pause(self):
        operator, wait_for = self.operator, self.storm.wait_for
        operator.call("PATCH", "settings/", restart_timeout=10)
        wait_for(lambda: operator.poll(self.route)["state"] == "paused", "the maintenance to pause")
        worker = operator.worker("fragile")
        named = f"fragile on {worker['host']}, port {worker['port']}"
        assert named in operator.poll(self.route)["cause"]
        wait_for(
            lambda: any(
                a["kind"] == "worker_overdue" and named in a["summary"]
                for a in operator.poll("alerts/")["results"]
            ),
            "the alert",
        )

        self.block.unlink()
        wait_for(lambda: not operator.poll(self.route)["restarting"], "the worker to come up")
        operator.wait_rounds(2)
        assert (operator.poll(self.route)["state"], operator.poll(self.route)["ready"]) == ("paused", [])
        operator.call("PATCH", "settings/", restart_timeout=900)
        operator.call("POST", self.route + "resume/")
        self.paused = True

    def patch(self, host):
        operator, storm, number = self.operator, self.storm, HOSTS.index(host)
        ports = set(conf.supervisor(number)["supervisor.slots.ports"])
        assert not ports & storm.worker_pids().keys()
        storm.stop(f"supervisor-{number}", politely=True)
        storm.wait_for(lambda: operator.poll("")["totals"]["supervisors"] == 2, f"{host} to be gone")
        operator.wait_rounds(4)  # so that Storm blacklists it
        storm.start_supervisor(number)
        assert operator.call("POST", self.route + "finished/", hosts=[host])["ready"] == []
        self.patched.append(host)
