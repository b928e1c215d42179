from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone


@pytest.fixture
def wait():
    """Stops the clock. `wait(seconds, *nimbuses)` moves it on, with their topologies' uptimes."""
    with time_machine.travel(timezone.now(), tick=False) as clock:

        def shift(seconds, *nimbuses):
            clock.shift(timedelta(seconds=seconds))
            for topology in (topology for nimbus in nimbuses for topology in nimbus.facts["topologies"]):
                topology["uptime"] = topology.get("uptime", 0) + seconds

        yield shift
