import pytest

from tests.release.checkouts import export
from tests.release.releases import RELEASES


@pytest.fixture(scope="session", params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def released_tree(release, tmp_path_factory):
    return export(release, tmp_path_factory.mktemp("release"))
