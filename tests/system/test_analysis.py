import msgspec
import pytest
from redis import Redis

from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import many_processes
from tests.support.builders import contended

pytestmark = pytest.mark.system
REMEDIES = "clusters/east/topologies/owed/remedies/"


@pytest.mark.usefixtures("_servers")
def test_remedies_cross_processes_and_outlive_a_worker_and_its_message(tmp_path):
    with many_processes(tmp_path) as product:
        product.api.post("clusters/", json=msgspec.to_builtins(contended())).raise_for_status()
        product.wait_for_round("east")
        product.processes["analysis"].kill()
        assert not product.get(REMEDIES + "?wait=0")["complete"]
        with Redis.from_url(product.environment["REDIS_URL"]) as broker:
            assert broker.delete("analysis")

        product.processes["analysis"].start()
        wait_for(lambda: product.get(REMEDIES)["complete"], "remedies", seconds=300)
        assert product.get(REMEDIES)["results"][0]["evicted"] == ["second"]
