import pytest

from tests.support import builders
from tests.support.nimbus import FakeNimbus


@pytest.fixture
def nimbus(db):
    """`builders.contended`, managed."""
    return FakeNimbus(builders.contended())
