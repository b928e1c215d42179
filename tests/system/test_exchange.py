"""Nimbus is answered while real servers hang. They never answer, so a reply did not wait for them."""

import json
import resource
import socket
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest

from benchmarks import plugin
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import many_processes
from tests.support.builders import document, topology
from tests.support.plugin import without_a_demo

pytestmark = pytest.mark.system
PATIENCE = 20  # a busy machine must not fail the test; SQLite would wait for 60
C = "clusters/east/"


class Nimbus:
    def __init__(self, product):
        self.product, self.facts = product, document(nodes=3, topologies=[], workers=[])
        self.headers = {"Authorization": f"Bearer {plugin.manage(product, 'east', {}).read_text()}"}
        time.sleep(5)  # every web process reads the new token
        self.round()

    def post(self):
        """On a new connection, so that any process may take it."""
        with self.product.client("/api/v1/", headers=self.headers) as client:
            return client.post(C + "exchange/", json=self.facts, timeout=PATIENCE)

    def round(self):
        reply = self.post().raise_for_status().json()
        self.facts["workers"] = reply["plan"]["workers"]
        return reply

    def start(self, name, **fields):
        self.facts["topologies"].append(topology(name, **fields))
        for _ in range(4):
            reply = self.round()
        return reply

    def wait_until_recorded(self, *started):
        def starts():
            # It is turned away until the crowd has been served.
            rounds = self.product.api.get(C + "rounds/").json().get("results", [])
            return [e["topology"] for r in rounds[::-1] for e in r["events"] if e["kind"] == "started"]

        wait_for(lambda: self.round() and starts() == list(started), f"the starts of {started}", pause=1)
        assert "start_fallback" not in json.dumps(self.product.get(C + "audit/"))


@contextmanager
def crowd(product):
    """More edits than the server has threads. Nobody waits for their answers."""
    body = '{"cpu": 1}'
    request = (
        f"PUT /api/v1/{C}tenants/cy/guarantee/ HTTP/1.1\r\nHost: 127.0.0.1\r\n"
        f"Authorization: Bearer {product.token}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    )
    with ExitStack() as stack:
        for _ in range(44):
            stack.enter_context(socket.create_connection(("127.0.0.1", product.port))).sendall(
                request.encode()
            )
        yield


@pytest.mark.usefixtures("_servers")
def test_while_postgresql_or_redis_is_frozen(tmp_path):
    with many_processes(tmp_path) as product:
        nimbus = Nimbus(product)

        with product.processes["postgres"].frozen(), crowd(product):
            time.sleep(6)
            reply = nimbus.start("a")
        assert reply["plan"]["topologies"]["a"]["state"] == "running"
        assert reply["policy_age"] > 6
        nimbus.wait_until_recorded("a")

        with product.processes["redis"].frozen(), crowd(product):
            reply = nimbus.start("b")
        assert reply["plan"]["topologies"]["b"]["state"] == "running"
        nimbus.wait_until_recorded("a", "b")

        [token] = product.get(C + "exchange/tokens/")["results"]
        product.api.delete(token["url"]).raise_for_status()
        wait_for(lambda: {nimbus.post().status_code for _ in range(8)} == {401}, "the token to be refused")


def test_while_sqlite_is_locked_or_cannot_grow(tmp_path):
    with without_a_demo(tmp_path) as product:
        nimbus = Nimbus(product)

        with closing(sqlite3.connect(tmp_path / "data/db.sqlite3", timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            with crowd(product):
                reply = nimbus.start("a")
        assert reply["plan"]["topologies"]["a"]["state"] == "running"
        nimbus.wait_until_recorded("a")

        # Every write to a file fails, as on a full disk. The body is one that would go through a file.
        server, limit = psutil.Process(product.processes["serve"].child.pid), resource.RLIMIT_FSIZE
        server.rlimit(limit, (0, resource.RLIM_INFINITY))
        reply = nimbus.start("b", favored_hosts=[f"{n:0200}" for n in range(4000)])
        assert reply["plan"]["topologies"]["b"]["state"] == "running"
        server.rlimit(limit, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        nimbus.wait_until_recorded("a", "b")
