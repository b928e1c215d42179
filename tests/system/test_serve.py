import json
import re
import signal

import pytest

from benchmarks.rig.product import Product, one_process
from tests.support import needs
from tests.support.builders import document, topology

pytestmark = pytest.mark.system


def test_a_celery_round_runs_all_of_production_2(tmp_path):
    with one_process(tmp_path, "--load", needs.shared("clusters/production-2.json")) as product:
        totals = product.wait_for_round("production-2")["totals"]
        assert (totals["running"], totals["supervisors"], totals["executors"]) == (45, 1922, 39937)
        assert [cluster["name"] for cluster in product.get("clusters/")["results"]] == ["production-2"]


def test_state_survives_a_restart_and_the_file_does_not_overwrite_it(tmp_path):
    file = tmp_path / "east.json"
    file.write_text(json.dumps(document(topologies=[topology("a"), topology("b")])))
    with one_process(tmp_path, "--load", file) as product:
        product.api.delete("clusters/east/topologies/a/").raise_for_status()
        serve = product.processes["serve"]
        serve.signal(signal.SIGTERM)
        assert serve.child.wait(60) == 0
        serve.start()
        product.wait_until_healthy()
        product.wait_for_round("east")
        assert [(t["id"], t["state"]) for t in product.get("clusters/east/topologies/")["results"]] == [
            ("b", "running")
        ]
        with pytest.raises(RuntimeError, match=r"exited 2: .*Cannot listen"):
            product.manage("serve", "--port", product.port)
    log = serve.log.read_text()
    assert len(re.findall(r"admin  password: \S{16}", log)) == 1
    assert log.count(f"Fairweather is at {product.url}/clusters/east/\n") == 2
    assert "Traceback" not in log


def test_the_deployment_check_is_clean_behind_a_tls_proxy(tmp_path):
    proxied = Product(tmp_path, {"FAIRWEATHER_HTTPS": "true", "FAIRWEATHER_TRUSTED_PROXIES": "127.0.0.1"})
    assert "no issues (0 silenced)" in proxied.manage("check", "--deploy", "--fail-level", "WARNING")
