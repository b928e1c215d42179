from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.mesos.config import Config, EstimatorConfig
from apps.mesos.services import polls
from apps.mesos.services.configuring import configure
from apps.scheduling.services.rounds import run_round
from tests.support.builders import snapshot, topology, worker
from tests.support.mesos import LOOPBACK, loopback_agents, revocable


@pytest.fixture
def start_agent():
    with loopback_agents() as start:
        yield start


@pytest.fixture
def full(sandbox):
    """Both hosts are full of ordinary work, and `spare`, which is best-effort, waits for two cores."""
    topologies = [
        topology("first"),
        topology("second"),
        topology("spare", "bo", executors=2, best_effort=True),
    ]
    return sandbox(snapshot(topologies=topologies, workers=[worker("first", "n1"), worker("second", "n2")]))


@pytest.fixture
def agent(start_agent):
    """On n1's host, with two revocable cpus allocated."""
    return start_agent("n1.example", tasks=[revocable()])


@pytest.fixture
def poll(full):
    """Moves the clock on, polls, and runs the round if one was asked for."""
    with time_machine.travel(timezone.now(), tick=False) as clock:

        def run(after=15):
            clock.shift(timedelta(seconds=after))
            polls.poll(full.pk)
            run_round(full.pk)
            full.refresh_from_db()

        yield run


@pytest.fixture
def watch(full, poll):
    """Sets up a fixed pool of four cpus on these agents, and polls once."""

    def set_up(*agents, username=None, password=None, **settings):
        defaults = {
            "allowed_networks": LOOPBACK,
            "estimator": EstimatorConfig("fixed", "cpus:4"),
            "timeout": 30,
        }
        config = Config(agents=tuple(each.url for each in agents), **defaults | settings)
        configure(cluster=full, config=config, actor="test", username=username, password=password)
        poll(0)

    return set_up
