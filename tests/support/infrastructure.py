"""Steps that the tests of failing servers share. The product has a sandbox named east."""

import sys
from contextlib import ExitStack, contextmanager
from itertools import count

import httpx

from benchmarks.rig.processes import wait_for
from tests.support.builders import document, topology

C = "clusters/east/"
DISK_FULL = "The database's disk is full."
_amounts = count(1)


@contextmanager
def running(product, *names):
    """Some of `web`, `worker` and `beat`, one process of each."""
    celery = (sys.executable, "-m", "celery", "-A", "scheduler_site")
    web = (sys.executable, "-m", "gunicorn", "-c", "python:scheduler_site.gunicorn_conf", "--workers=1")
    commands = {
        "web": (*web, "--bind", f"127.0.0.1:{product.port}"),
        "worker": (*celery, "worker", "-Q", "rounds", "-c", 1, "--without-mingle", "--without-gossip"),
        "beat": (*celery, "beat"),
    }
    with ExitStack() as stack:
        for name in names:
            stack.enter_context(product.process(name, *commands[name]))
        yield product


def edit(product, tenant="ana"):
    """Sets a guarantee to a new amount."""
    return product.api.put(f"{C}tenants/{tenant}/guarantee/", json={"cpu": next(_amounts)})


def health(product):
    with product.client() as client:
        try:
            reply = client.get("/healthz", timeout=30)
        except httpx.ConnectError:
            return None
    return reply.status_code, reply.json()["detail"]


def wait_until_working(product):
    """An edit is taken, and a round plans it."""
    wait_for(lambda: health(product) == (200, None), "/healthz", pause=0.2)
    wait_for(lambda: edit(product).is_success, "an edit", pause=0.2)
    product.wait_for_round("east", pause=0.2)


def told(reply):
    return reply.status_code, reply.json()["detail"]


def large_edit(product):
    """It needs more room than the database has to spare in its files."""
    topologies = [topology(f"t{n}", executors=1) for n in range(1500)]
    return product.api.post("clusters/", json=document(name="large", nodes=0, topologies=topologies))


def check_a_full_disk(product, disk):
    with disk.full():
        assert health(product) == (503, DISK_FULL)
        assert told(large_edit(product)) == (503, f"{DISK_FULL} Nothing was changed.")
        assert [cluster["name"] for cluster in product.get("clusters/")["results"]] == ["east"]
    wait_until_working(product)
