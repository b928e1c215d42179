import pytest

from tests.support.mesos import loopback_agents


@pytest.fixture
def start_agent():
    with loopback_agents() as start:
        yield start
