"""Starts, drives and stops Storm's daemons."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import psutil
import pytest
import yaml

from tests.live.harness import artifacts, conf
from tests.live.harness.launcher import CLASSES, launch_of
from tests.live.harness.reporting import JAR as REPORTER_JAR
from tests.support.needs import program

PATIENCE = 240
# The `lib-webapp` folder of a Storm distribution. Without it, StandInUi answers for the UI.
UI_JARS = os.environ.get("FAIRWEATHER_STORM_UI")
LEADS = "Accepting leadership"
# Storm's own race: a supervisor halts if a slot is reassigned while it waits for a rebalance's new files.
REBALANCE_RACE = "Error when processing event\njava.util.concurrent.CancellationException"


class LiveStorm:
    """ZooKeeper, Nimbus, supervisors with real workers, and the UI. Use it in a `with` block.

    `supervisors` is a count, or one dict of extra configuration for each. `nimbus_conf` and
    `nimbus_jars` reach only Nimbus, and may be changed before `restart_nimbus`.
    `reporting`, a `Reporting`, installs the reporter and the relay in every daemon.
    """

    url = f"http://{conf.LOOPBACK}:{conf.UI_PORT}"

    def __init__(self, home, *, supervisors=2, nimbus_conf=None, nimbus_jars=(), reporting=None):
        self.home = Path(home)
        self.supervisors = [{}] * supervisors if isinstance(supervisors, int) else supervisors
        self.nimbus_conf = dict(nimbus_conf or {})
        self.nimbus_jars = list(nimbus_jars)
        self.common_conf = conf.COMMON | (reporting.conf if reporting else {})
        self.extlib = [REPORTER_JAR] if reporting else []
        self.processes = {}
        self._orphans = []
        self._races = Counter()  # by supervisor: how often it was started again after REBALANCE_RACE

    def __enter__(self):
        _require_isolation()
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for name in reversed(list(self.processes)):
            self.stop(name)
        for worker in self._orphans:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        psutil.wait_procs(self._orphans, timeout=10)

    def submit(self, name, *, owner, components, priority=29, conf=None):
        """Submit a topology and return its id.

        Components are as in a snapshot, and may also have `tasks` and `shared_off_heap`. They idle, unless:

        - a spout has a `rate`, in tuples a second for each executor, which `acked` then counts;
        - a bolt has `work`, a dict of any of `burn_ms` and `sleep_ms` for each tuple, `hold_mb`,
          `prepare_secs`, and `blocked_by`: a path. It does not finish preparing while that exists.

        Give such a topology `conf.BRISK`.
        """
        settings = {"topology.priority": priority, **(conf or {})}
        self._ask({"user": owner, "name": name, "components": components, "conf": settings})
        return self.wait_for(lambda: self.topologies().get(name), f"{name} to be listed")["id"]

    def command(self, verb, *arguments, user="operator"):
        """Do what `storm VERB ARGUMENTS` does."""
        self._ask({"user": user, "main": CLASSES[verb], "arguments": arguments})

    def shell(self, line, *, supervisor=None):
        """Run a `storm` command as typed. `supervisor` numbers the host, for those that act on one."""
        verb, arguments, options = launch_of(line)
        if verb == "supervisor":
            self.start_supervisor(supervisor, options)
        elif verb == "kill_workers":
            self._on_host(supervisor, verb, verb, options)
            assert self.processes.pop(verb).wait(PATIENCE) == 0, self.log(verb)[-3000:]
        else:
            self.command(verb, *arguments)

    def kill(self, name):
        self.command("kill", name, "-w", "0")
        self.wait_for(lambda: name not in self.topologies(), f"{name} to be gone")

    def get(self, path):
        """The UI's JSON at a path under /api/v1/."""
        reply = httpx.get(f"{self.url}/api/v1/{quote(path)}?sys=true", timeout=60, trust_env=False)
        return reply.raise_for_status().json()

    def topologies(self):
        return {row["name"]: row for row in self.get("topology/summary")["topologies"]}

    def running(self):
        """Names of the topologies to which Nimbus has assigned workers."""
        return {name for name, row in self.topologies().items() if row["workersTotal"]}

    def acked(self, name):
        """How many tuples a topology's spouts have had acked, across restarts."""
        file = self.home / "acks" / name
        return file.stat().st_size if file.exists() else 0

    def wait_for_acks(self, name, count=20):
        before = self.acked(name)
        self.wait_for(lambda: self.acked(name) >= before + count, f"{name} to ack {count} more tuples")

    def has_prepared(self, pid):
        """Whether a bolt with `work` has finished preparing in this worker process."""
        return (self.home / "prepared" / str(pid)).exists()

    def worker_pids(self):
        """Port -> process id of each live worker, which shows whether one was restarted."""
        pids = {}
        for name, daemon in self.processes.items():
            if name.startswith("supervisor"):
                for child in psutil.Process(daemon.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        words = child.cmdline()
                        if "-server" in words and "org.apache.storm.LogWriter" not in words:
                            pids[int(words[-2])] = child.pid
        return pids

    def wait_for(self, condition, what, seconds=PATIENCE):
        """Return the condition's first true value. Fail early, with its log, if a daemon exits."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            self._check_daemons()
            with suppress(httpx.HTTPError, ConnectionError):
                if value := condition():
                    return value
            time.sleep(0.5)
        pytest.fail(f"Waited {seconds} s for {what}. Nimbus's log ends:\n{self.log('nimbus')[-3000:]}")

    def log(self, name):
        return (self.home / "logs" / f"{name}.out").read_text(errors="replace")

    def stop(self, name, *, politely=False):
        """End `nimbus`, `ui` or `supervisor-N`. A supervisor's workers outlive it, as in a real cluster.

        Asked politely, a daemon leaves ZooKeeper. Otherwise the others wait for its session to time out.
        """
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(process.pid)
            family.suspend()  # so that it starts no worker after they are listed
            self._orphans += family.children(recursive=True)
            if politely:
                family.terminate()
                family.resume()
                process.wait(PATIENCE)
        process.kill()
        process.communicate()

    def restart_nimbus(self):
        terms = self.log("nimbus").count(LEADS)
        self.stop("nimbus", politely=True)
        self.start_nimbus()
        self.wait_for(lambda: self.log("nimbus").count(LEADS) > terms, "Nimbus to lead again")
        self.wait_for(lambda: self.get("topology/summary"), "Nimbus to answer")

    def start_nimbus(self):
        self._java("nimbus", "org.apache.storm.daemon.nimbus.Nimbus", self.nimbus_conf, self.nimbus_jars)

    def start_supervisor(self, number, options=""):
        self._on_host(number, f"supervisor-{number}", "supervisor", options)

    def start_ui(self):
        if UI_JARS:
            self._java("ui", "org.apache.storm.daemon.ui.UIServer", {}, [Path(UI_JARS) / "*"])
        else:
            self._java("ui", "harness.StandInUi", {}, [artifacts.HARNESS_JAR])

    def _check_daemons(self):
        for name, process in list(self.processes.items()):
            if process.poll() is None:
                continue
            races = self.log(name).count(REBALANCE_RACE)
            if races == self._races[name]:
                pytest.fail(f"{name} exited with {process.returncode}:\n{self.log(name)[-3000:]}")
            self._races[name] = races
            self._spawn(name, process.args)  # as a real host's service manager would

    def _start(self):
        for folder in ("conf", "logs", "log4j2", "public", "acks", "prepared", "extlib"):
            (self.home / folder).mkdir(parents=True)
        for jar in self.extlib:
            shutil.copy(jar, self.home / "extlib")
        (self.home / "lib-worker").symlink_to(artifacts.LIB)
        shutil.copy(artifacts.HERE / "log4j2.xml", self.home / "log4j2" / "worker.xml")
        data = {"dev.zookeeper.path": str(self.home / "zookeeper")}
        self._java("zookeeper", "org.apache.storm.command.DevZookeeper", data)
        self.wait_for(lambda: _listens(conf.ZOOKEEPER_PORT), "ZooKeeper")
        self.start_nimbus()
        self.start_ui()
        self._java("client", "harness.Client", {}, [artifacts.HARNESS_JAR], piped=True)
        self.wait_for(lambda: _listens(conf.NIMBUS_PORT), "Nimbus")
        self.wait_for(lambda: LEADS in self.log("nimbus"), "Nimbus to lead")
        for number in range(len(self.supervisors)):
            self.start_supervisor(number)
        self.wait_for(
            lambda: len(self.get("supervisor/summary")["supervisors"]) == len(self.supervisors),
            "the supervisors to join",
        )

    def _on_host(self, number, name, verb, options):
        folder = {"storm.local.dir": str(self.home / f"supervisor-{number}")}
        settings = folder | conf.supervisor(number) | self.supervisors[number]
        self._java(name, CLASSES[verb], settings, [artifacts.HARNESS_JAR], options=options)

    def _java(self, name, main, settings, jars=(), *, piped=False, options=""):
        file = self.home / "conf" / f"{name}.yaml"
        folder = {"storm.local.dir": str(self.home / name)}
        file.write_text(yaml.safe_dump(self.common_conf | folder | settings))
        properties = {
            "storm.home": self.home,
            "storm.log.dir": self.home / "logs",
            "storm.conf.file": file,
            "storm.options": options,
            "storm.jar": artifacts.HARNESS_JAR,
            "log4j.configurationFile": artifacts.HERE / "log4j2.xml",
        }
        classpath = os.pathsep.join(map(str, [artifacts.LIB / "*", self.home / "extlib" / "*", *jars]))
        defines = [f"-D{key}={value}" for key, value in properties.items()]
        self._spawn(
            name, ["java", "-Xmx384m", *conf.LIGHT_JVM, *defines, "-cp", classpath, main], piped=piped
        )

    def _spawn(self, name, command, *, piped=False):
        with (self.home / "logs" / f"{name}.out").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command,
                cwd=self.home,
                stdin=subprocess.PIPE if piped else subprocess.DEVNULL,
                stdout=subprocess.PIPE if piped else log,
                stderr=log,
                text=True,
            )

    def _ask(self, request, name="client"):
        client = self.processes[name]
        print(json.dumps(request), file=client.stdin, flush=True)
        reply = client.stdout.readline()
        if not reply or json.loads(reply):
            pytest.fail(f"Storm refused {request}: {reply}\n{self.log(name)[-3000:]}")


def _listens(port):
    socket.create_connection((conf.LOOPBACK, port), timeout=30).close()
    return True


def _require_isolation():
    """Storm's daemons listen on every interface and run any jar that they are sent."""
    program("java")
    if not os.environ.get("FAIRWEATHER_STORM_ISOLATED") or len(socket.if_nameindex()) > 1:
        pytest.skip("needs a private network; run it with scripts/test-storm")
