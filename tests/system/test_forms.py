"""Forms that reach two web processes at the same moment."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import msgspec
import pytest

from benchmarks.rig import services
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product
from tests.support.builders import contended
from tests.support.pages import fields

pytestmark = pytest.mark.system
WEB = (sys.executable, "-m", "gunicorn", "--threads", 4, "scheduler_site.wsgi")


@pytest.fixture(params=["sqlite", "postgres"])
def servers(request, tmp_path):
    with ExitStack() as stack:
        settings = {}
        if request.param == "postgres":
            request.getfixturevalue("_servers")
            settings["DATABASE_URL"] = stack.enter_context(services.postgres()).url
        both = [Product(tmp_path, settings) for _ in range(2)]
        assert both[0].token  # which makes the database
        for index, product in enumerate(both):
            stack.enter_context(product.process(f"web-{index}", *WEB, "--bind", f"127.0.0.1:{product.port}"))
        logs = [tmp_path / f"web-{index}.log" for index in range(2)]
        wait_for(lambda: all("Listening" in log.read_text() for log in logs), "both servers")
        yield both


def test_forms_sent_at_once_act_once(servers):
    first, admin = servers[0], servers[0].signed_in()
    first.api.post("clusters/", json=msgspec.to_builtins(contended())).raise_for_status()

    def at_once(path, forms):
        def send(index):
            with servers[index % 2].client(cookies=dict(admin.cookies), follow_redirects=True) as client:
                return client.post(path, data=forms[index]).raise_for_status().text

        with ThreadPoolExecutor(len(forms)) as pool:
            return list(pool.map(send, range(len(forms))))

    token = fields(admin.get("/tokens/")) | {"name": "ci", "role": "viewer"}
    assert len({re.search(r'id="secret">(.*?)<', page)[1] for page in at_once("/tokens/", [token] * 4)}) == 1
    assert admin.get("/tokens/").text.count(">ci</td>") == 1

    add = "/clusters/east/supervisors/add/"
    assert all("Added 1 supervisor" in page for page in at_once(add, [fields(admin.get(add))] * 4))
    assert first.get("clusters/east/supervisors/")["count"] == 3

    brake = "/clusters/east/settings/brake/"
    pages = at_once(brake, [fields(admin.get(brake)) | {"percent": percent} for percent in (10, 20, 30, 40)])
    assert sum("Saved the brake." in page for page in pages) == 1
    assert sum("changed after you opened" in page for page in pages) == 3

    rollback = "clusters/east/tenants/bo/guarantee/versions/1/rollback/"
    raises = [{"op": "set_guarantee", "tenant": name, "cpu": 900} for name in ("ana", "bo")]
    first.api.post("clusters/east/changes/", json={"changes": raises}).raise_for_status()
    assert "Only this tenant" in admin.get("/clusters/east/guarantees/history/").text
    first.api.post(rollback, json={"together": True}).raise_for_status()
    assert first.get("clusters/east/tenants/ana/guarantee/")["cpu"] == 600
