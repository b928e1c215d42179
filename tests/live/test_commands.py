"""Every kind of command that we print, as a shell passes it to Storm's own classes."""

import ast
import json
import re
import time
from pathlib import Path

import psutil
import pytest
from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import Supervisor
from apps.storm.observe import steps
from apps.storm.observe.replies import generic_resources
from tests.live.harness import conf
from tests.live.harness.launcher import words_of
from tests.live.harness.storm import LiveStorm
from tests.support.builders import snapshot
from tests.support.needs import ROOT

pytestmark = pytest.mark.live

NAME = "-ad hoc"
PLAIN, GPU, REAL = "127.0.1.1", "127.0.1.2", "127.0.1.3"  # only the last host starts workers
SMALL = {"cpu": 5, "on_heap": 64}
COMPONENTS = [
    {"id": "read", "executors": 1, **SMALL},
    {"id": "count", "executors": 3, "inputs": ["read"], **SMALL},
    {"id": "-sum up", "executors": 2, "inputs": ["count"], **SMALL},
]
ACKERS = {"id": "__acker", "executors": 2, "kind": "system", "cpu": 10, "on_heap": 128}
# A kill or a rebalance first waits for the message timeout.
SETTINGS = {"topology.message.timeout.secs": 1, "topology.acker.executors": 2}
# A restarted Nimbus assigns nothing until every supervisor has reported, or until this has passed.
QUICK_RECOVERY = {"supervisor.worker.heartbeats.max.timeout.secs": 1}


class Operator:
    """Runs what we print for one topology, and keeps the definition that it should then have."""

    def __init__(self, storm):
        self.storm, self.typed, self.scheduler = storm, [], "resource-aware"
        key = storm.submit(NAME, owner="ana", components=COMPONENTS, conf=SETTINGS)
        definition = {"id": key, "name": NAME, "owner": "ana", "components": [*COMPONENTS, ACKERS]}
        [self.topology] = snapshot(topologies=[definition]).topologies
        self.expect(self.requests)

    def follow(self, change, *, supervisor=None):
        cluster = replace(snapshot(scheduler=self.scheduler), topologies=[self.topology])
        [step] = steps.storm_steps(cluster, [change])
        self.typed.append(step.command)
        self.storm.shell(step.command, supervisor=supervisor)

    def edit(self, **fields):
        self.follow(ops.EditTopology(self.topology.id, **fields))
        self.topology = replace(self.topology, **fields)
        self.wait_for_rebalance()

    def edit_components(self, edits):
        self.edit(components=[replace(c, **edits.get(c.id, {})) for c in self.topology.components])

    def wait_for_rebalance(self):
        self.storm.wait_for(lambda: self.row()["status"] == "ACTIVE", "the rebalance to end")

    def restart_nimbus(self):
        """Returns once it assigns again: until then it would drop a rebalance's new placement."""

        def assigns():
            skipped = self.storm.log("nimbus").count("skipping assignments")
            time.sleep(5)
            return self.storm.log("nimbus").count("skipping assignments") == skipped

        self.storm.restart_nimbus()
        self.storm.wait_for(assigns, "Nimbus to assign again")

    def expect(self, read, wanted=None):
        """Wait until Storm shows this, or else what the definition requests."""
        wanted = self.defined() if wanted is None else wanted
        try:
            self.storm.wait_for(lambda: read() == wanted, f"the effect of {self.typed[-1:]}", seconds=90)
        except pytest.fail.Exception:
            assert read() == wanted, self.typed[-1:]
            raise

    def defined(self):
        components = self.topology.components
        totals = [
            sum(getattr(c, a) * c.executors for c in components) for a in ("cpu", "on_heap", "off_heap")
        ]
        return [sum(c.executors for c in components), *totals]

    def requests(self):
        fields = ("executorsTotal", "assignedCpu", "assignedMemOnHeap", "assignedMemOffHeap")
        return [self.row()[field] for field in fields]

    def row(self):
        return self.storm.topologies()[NAME]

    def page(self):
        return self.storm.get(f"topology/{self.topology.id}")

    def workers(self):
        return self.row()["workersTotal"]

    def hosts(self, component=None):
        workers = self.page()["workers"]
        return {w["host"] for w in workers if component is None or component in w["componentNumTasks"]}

    def supervisors(self):
        return {row["host"]: row for row in self.storm.get("supervisor/summary")["supervisors"]}


def test_every_kind_of_command_does_what_we_say(tmp_path):
    with LiveStorm(tmp_path, supervisors=[conf.NO_WORKERS], nimbus_conf=QUICK_RECOVERY) as storm:
        storm.supervisors += [conf.NO_WORKERS, {}]
        operator = Operator(storm)
        add_a_supervisor(operator)
        change_executors(operator)
        change_requests(operator)
        change_packing(operator)
        change_hosts(operator)
        restart_and_end_real_workers(operator)
        restart_nimbus(operator)
        change_workers_and_isolation(operator)
        operator.follow(ops.Kill(operator.topology.id))
        storm.wait_for(lambda: not storm.topologies(), "the topology to be gone")
    assert kinds_printed() - kinds_in(operator.typed) == set(), "Run these on Storm, above."


def add_a_supervisor(operator):
    ports = [6800, 6801, 6802, 6803, 6804]
    node = Supervisor(id="new", host=GPU, ports=ports, cpu=150.5, memory=3000, resources={"gpu.count": 4})
    operator.follow(ops.PutSupervisor(node), supervisor=1)
    row = operator.storm.wait_for(lambda: operator.supervisors().get(GPU), "the supervisor to join")
    assert (row["slotsTotal"], row["totalCpu"], row["totalMem"]) == (5, 150.5, 3000)
    assert generic_resources(row["totalGenericResources"]) == {"gpu.count": 4}


def change_executors(operator):
    operator.edit_components({name: {"executors": 1} for name in ("count", "-sum up", "__acker")})
    operator.expect(operator.requests)

    # No more executors than tasks, of which ackers have as many as they had at first.
    operator.edit_components({"count": {"executors": 2}, "__acker": {"executors": 5}})
    operator.expect(lambda: operator.requests()[0], 6)
    operator.edit_components({"__acker": {"executors": 1}})
    operator.expect(operator.requests)


def change_requests(operator):
    """`count` first holds a long key, as the first release printed it, and then the short ones."""
    long_key = json.dumps({"count": {"topology.component.cpu.pcore.percent": 6}})
    operator.storm.command("rebalance", "-r", long_key, "--", NAME)
    operator.wait_for_rebalance()
    for more in (1, 2):
        request = {"cpu": 6.5 + more, "on_heap": 70 + more, "off_heap": 10 * more}
        gpu = {"resources": {"gpu.count": more}}
        operator.edit_components({"read": request, "count": request | gpu, "__acker": request})
        operator.expect(operator.requests)
        operator.expect(lambda: operator.hosts("count"), {GPU})
    operator.edit_components({"count": {"resources": {}}})


def change_packing(operator):
    operator.edit(one_executor_per_worker=True)
    operator.expect(operator.workers, 5)
    operator.edit(one_executor_per_worker=False, one_component_per_worker=True)
    operator.expect(operator.workers, 4)
    operator.edit(one_component_per_worker=False, max_heap=100)
    operator.expect(operator.workers, 5)


def change_hosts(operator):
    """Each host in turn, so that Storm's own preference cannot pass. `count` no longer needs a GPU."""
    for one, other in ((PLAIN, GPU), (GPU, PLAIN)):
        operator.edit(max_heap=768, favored_hosts=[one], unfavored_hosts=[])
        operator.expect(operator.hosts, {one})
        operator.edit(favored_hosts=[], unfavored_hosts=[one])
        operator.expect(operator.hosts, {other})


def restart_and_end_real_workers(operator):
    storm = operator.storm

    def started():
        """A worker writes down its process id, by which `kill_workers` finds it."""
        return {int(file.name) for file in storm.home.glob("supervisor-2/workers/*/pids/*")}

    operator.follow(ops.OpenHost(REAL), supervisor=2)
    storm.wait_for(lambda: REAL in operator.supervisors(), "the supervisor to join")
    operator.edit(favored_hosts=[REAL], unfavored_hosts=[])
    first = storm.wait_for(started, "a worker to start")
    operator.edit(priority=3)
    assert operator.page()["configuration"]["topology.priority"] == 3
    storm.wait_for(lambda: started() - first and not any(map(is_alive, first)), "the worker to restart")

    storm.wait_for(lambda: any(map(is_alive, started())), "the new worker")
    storm.stop("supervisor-2", politely=True)
    workers = started()
    operator.follow(ops.CloseHost(REAL, "drain"), supervisor=2)
    assert workers
    assert not any(map(is_alive, workers))


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def restart_nimbus(operator):
    """A request that Nimbus cannot read would end it at its first round."""
    operator.restart_nimbus()
    operator.edit(favored_hosts=[PLAIN])
    operator.expect(operator.hosts, {PLAIN})
    operator.expect(operator.requests)

    # Why we print no `-n` under this scheduler.
    operator.storm.command("rebalance", "-n", "3", "--", NAME)
    operator.wait_for_rebalance()
    operator.expect(operator.workers, 1)


def change_workers_and_isolation(operator):
    operator.scheduler = "multitenant"
    operator.storm.nimbus_conf |= {
        "storm.scheduler": "org.apache.storm.scheduler.multitenant.MultitenantScheduler",
        "multitenant.scheduler.user.pools": {"ana": 2},
    }
    operator.restart_nimbus()
    operator.edit(workers=2)
    operator.expect(operator.workers, 2)
    operator.edit(isolated_nodes=2)
    operator.expect(lambda: len(operator.hosts()), 2)
    operator.edit(isolated_nodes=None)  # it then takes as few of its owner's hosts as it needs
    operator.expect(lambda: len(operator.hosts()), 1)


def kinds_printed():
    """The verbs in any source or template, and the flags and keys that `steps` can add to them."""
    files = [*(ROOT / "apps").rglob("*.py"), *(ROOT / "templates").rglob("*.html")]
    verb = r'(?:["`>]storm |\["storm", "|\b_command\(")([a-z_-]+)'
    verbs = {found for file in files for found in re.findall(verb, file.read_text())}
    source = ast.parse(Path(steps.__file__).read_text())
    texts = [n.value for n in ast.walk(source) if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    words = {text.removesuffix("=") for text in texts if re.fullmatch(r"--?[a-z-]+=?|\w+(\.\w+)+", text)}
    return verbs | words - set(steps.SETTING_KEYS.values())  # those go in storm.yaml


def kinds_in(lines):
    return {part for line in lines for word in words_of(line) for part in re.findall(r"[\w.-]+", word)}
