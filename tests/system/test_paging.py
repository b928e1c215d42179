"""Routes in the running product."""

import json

import msgspec
import pytest

from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import many_processes, one_process
from tests.support.builders import contended
from tests.support.paging import Mail, WebService
from tests.support.webhook import Webhook

pytestmark = pytest.mark.system
EAST = msgspec.to_builtins(contended())
HANGING = 8  # more than any queue has workers


@pytest.mark.usefixtures("_servers")
@pytest.mark.parametrize("deployment", [one_process, many_processes])
def test_hanging_routes_hold_up_nothing_and_each_message_is_sent_once(deployment, tmp_path):
    (tmp_path / "east.json").write_text(json.dumps(EAST))
    arguments = ["--load", tmp_path / "east.json"] if deployment is one_process else []
    with Mail() as mail, WebService() as hanging, Webhook() as hook:
        hanging.answering.clear()
        settings = {"WEBHOOK": hook.url, "PENDING_SECONDS": "0", "GATHER_SECONDS": "0"}
        settings = {f"FAIRWEATHER_ALERT_{name}": value for name, value in settings.items()}
        with deployment(tmp_path, *arguments, **settings) as product:
            if not arguments:
                product.api.post("clusters/", json=EAST).raise_for_status()
            addresses = [*[hanging.address] * HANGING, mail.address()]
            for n, address in enumerate(addresses):
                route = {
                    "name": f"r{n}",
                    "address": address,
                    "sandboxes": True,
                    "kinds": ["topology_pending"],
                }
                product.api.post("alert-routes/", json=route).raise_for_status()
            wait_for(lambda: mail.messages and len(hanging.attempts) >= HANGING, "every route's message")

            product.api.delete("clusters/east/topologies/second/").raise_for_status()
            product.wait_for_round("east")
            wait_for(lambda: ("ended", "topology_pending", "owed") in hook.events, "the webhook")
            wait_for(lambda: len(mail.messages) > 1, "the ending")
            assert hanging.messages == []
            assert mail.subjects == ["[east] Topology pending: owed", "[east] Over: Topology pending: owed"]
