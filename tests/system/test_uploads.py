"""Large uploads at once, on waitress and on gunicorn."""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext, suppress

import pytest

from benchmarks import plugin
from benchmarks.limits.bodies import ROOM, SNAPSHOTS
from benchmarks.limits.crowd import CAP_MEGABYTES, JSON, at_once, senders, servers
from benchmarks.rig.processes import wait_for
from tests.support.builders import document

pytestmark = pytest.mark.system
LARGE = 5 * 1024 * 1024


@pytest.fixture(scope="module")
def products(tmp_path_factory):
    with servers(tmp_path_factory.mktemp("uploads")) as started:
        token = plugin.manage(started["serve"], "east", {}).read_text()
        for name, product in started.items():
            product.web, product.send = product.processes[name], senders(product)
            product.nimbus = product.client("/api/v1/", headers=JSON | {"Authorization": f"Bearer {token}"})
        yield started


@pytest.fixture(params=["serve", "gunicorn"])
def product(request, products):
    return products[request.param]


def padded(name, size=LARGE):
    return json.dumps(document(name=name)).encode().ljust(size)


def exchange(product):
    return product.nimbus.post("clusters/east/exchange/", content=padded("east"))


def test_while_one_is_being_stored_the_others_get_429_and_nimbus_does_not(product):
    wait_for(lambda: exchange(product).is_success, "the process to know the plug-in's token", pause=0.5)
    for send in product.send.values():  # each caller's first request writes
        send(b"{}")
    with ThreadPoolExecutor() as pool:
        with closing(sqlite3.connect(product.folder / "data/db.sqlite3", timeout=60)) as other:
            other.execute("BEGIN IMMEDIATE")
            pair = [pool.submit(product.send["chunked"], padded(f"c{product.port}")) for _ in range(2)]
            wait_for(lambda: any(one.done() for one in pair), "one of the two to be refused")
            for reply in at_once(list(product.send.values()), padded("other")):
                assert (reply.status_code, reply.headers["Retry-After"]) == (429, "5")
                assert "Another large upload" in reply.text
            assert exchange(product).status_code == 200
            assert product.send["snapshot"](b"{}").status_code == 400
        assert sorted(one.result().status_code for one in pair) == [201, 429]


def test_a_stranger_and_a_slow_sender_hold_no_place(product):
    length = f"Content-Type: application/json\r\nContent-Length: {ROOM}"
    form = f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {ROOM}"
    token = f"Authorization: Bearer {product.token}"
    part = b'--b\r\nContent-Disposition: form-data; name="files"; filename="a.json"\r\n\r\n'
    with ExitStack() as stack:
        for path, headers in (
            ("/api/v1/clusters/", length),
            ("/api/v1/clusters/", f"{token}\r\n{length}"),
            ("/api/v1/imports/", f"{token}\r\n{form}"),
            ("/import/", f"Cookie: csrftoken={'a' * 32}\r\n{form}"),
        ):
            sender = stack.enter_context(socket.create_connection(("127.0.0.1", product.port)))
            sender.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
            with nullcontext() if token in headers else suppress(ConnectionError):  # refused at once
                sender.sendall(part.ljust(LARGE))
        assert product.send["snapshot"](padded(f"s{product.port}")).status_code == 201


def test_memory_stays_under_the_cap(product):
    statuses = {reply.status_code for reply in at_once([*product.send.values()], SNAPSHOTS["One name"]())}
    assert statuses - {429} <= {200, 400}
    assert statuses - {429}
    assert product.web.peak_megabytes() < CAP_MEGABYTES


def test_a_chunked_body_past_the_limit_is_refused(product):
    assert product.send["chunked"](b" " * (66 * 1024 * 1024)).status_code == 413
