"""What a real Nimbus does is recorded as what it is, and a frozen database causes no fallback."""

import json
import time
from contextlib import suppress

import psutil
import pytest

from benchmarks import plugin
from benchmarks.rig import services
from benchmarks.rig.product import one_process
from tests.live.harness.storm import LiveStorm
from tests.live.test_managing import OURS, Operator
from tests.support.builders import document

pytestmark = pytest.mark.live

FROZEN_SECONDS = 62  # longer than the silence that the server takes for a fallback
NIMBUS = {
    "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
    "fairweather.cluster": "storm",
    "fairweather.timeout.secs": 30,  # enough for a busy machine, and less than the freeze
    "nimbus.task.launch.secs": 45,
    "nimbus.task.timeout.secs": 45,
}


def test_a_rebalance_a_frozen_database_a_lost_host_and_a_kill(tmp_path):
    if not services.postgres_program("initdb"):
        pytest.skip("needs a PostgreSQL server's programs")
    empty = tmp_path / "empty.json"
    empty.write_text(json.dumps(document(name="empty")))
    with (
        services.postgres(durable=False) as database,
        one_process(tmp_path, "--load", empty, DATABASE_URL=database.url) as product,
    ):
        token = str(plugin.manage(product, "storm", {}))
        settings = NIMBUS | {"fairweather.url": product.url, "fairweather.token.file": token}
        with LiveStorm(tmp_path / "storm", nimbus_conf=settings, nimbus_jars=[plugin.JAR]) as storm:
            operator = Operator(storm, product.api)
            # A host holds `lost`, or the other two. Only `lost` is given up on quickly, and it evicts nobody.
            submit(storm, "steady", cpu=45, patience=600)
            submit(storm, "lost", cpu=60, patience=45, priority=20)
            operator.settled("steady", "lost")
            operator.wait_until_recorded("steady", "lost")

            rebalance(operator, storm)
            submit_while_frozen(operator, storm, database)
            lose_a_host(operator, storm)
            kill(operator, storm)

            assert "Falling back" not in storm.log("nimbus")
            assert "fallback" not in json.dumps(
                [entry["action"] for entry in operator.poll("audit/")["results"]]
            )
            assert not operator.poll("rounds/?kind=evicted")["results"]


def submit(storm, name, *, cpu, patience, priority=10):
    conf = {"topology.acker.executors": 0, "topology.worker.timeout.secs": patience}
    components = [{"id": "read", "cpu": cpu, "tasks": 2}]
    storm.submit(name, owner="ana", components=components, priority=priority, conf=conf)


def wait_for_story(operator, name, *story):
    """Until the topology's last events, but for waits, have these kinds and codes. Returns them all."""

    def told():
        rounds = operator.poll("rounds/?page_size=200")["results"]
        events = [e for r in rounds[::-1] for e in r["events"] if e["topology"].startswith(f"{name}-")]
        found = [(event["kind"], event["code"]) for event in events if event["kind"] != "waiting"]
        return found[-len(story) :] == list(story) and found

    return operator.storm.wait_for(told, f"{story} of {name}")


def rebalance(operator, storm):
    storm.command("rebalance", "steady", "-w", "2", user="ana")

    story = [("stopped", "rebalanced"), ("rebalanced", "rebalanced")]
    assert wait_for_story(operator, "steady", *story) == [("started", None), *story]


def submit_while_frozen(operator, storm, database):
    with database.frozen():
        thaw = time.monotonic() + FROZEN_SECONDS
        submit(storm, "late", cpu=45, patience=600)
        operator.wait_until_it_says("late", OURS)
        time.sleep(max(0, thaw - time.monotonic()))

    assert wait_for_story(operator, "late", ("started", None)) == [("started", None)]
    assert not operator.placed_by_storm("late")


def lose_a_host(operator, storm):
    name = f"supervisor-{int(operator.worker('lost')['host'].rpartition('.')[2]) - 1}"
    workers = psutil.Process(storm.processes[name].pid).children(recursive=True)
    storm.stop(name, politely=True)
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()

    wait_for_story(operator, "lost", ("stopped", "supervisor_lost"))


def kill(operator, storm):
    storm.command("kill", "steady", "-w", "3", user="ana")
    storm.kill("late")

    for name in ("steady", "late"):
        assert wait_for_story(operator, name, ("killed", None)).count(("killed", None)) == 1
    wait_for_story(operator, "lost", ("stopped", "supervisor_lost"), ("repaired", "supervisor_lost"))
