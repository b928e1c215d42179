import pytest

from benchmarks.rig.services import postgres_program
from tests.support import needs


@pytest.fixture
def _servers():
    needs.program("redis-server")
    if not postgres_program("initdb"):
        pytest.skip("needs a PostgreSQL server's programs")
