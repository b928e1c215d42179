import sys

import pytest

from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product
from tests.support.webhook import Webhook


@pytest.mark.system
def test_web_processes_alone_report_once_that_rounds_have_stopped(tmp_path):
    with Webhook() as hook:
        product = Product(tmp_path, {"FAIRWEATHER_ALERT_WEBHOOK": hook.url})
        product.manage("migrate")
        gunicorn = (sys.executable, "-m", "gunicorn", "-c", "python:scheduler_site.gunicorn_conf")
        with product.process("web", *gunicorn, "--bind", f"127.0.0.1:{product.port}"):
            wait_for(lambda: hook.messages, "the alert")
            assert "fairweather_rounds_running 0.0" in product.api.get(f"{product.url}/metrics").text
        assert hook.events == [("started", "rounds_stopped", None)]
