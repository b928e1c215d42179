"""The broker and the cache, on real servers with TLS, passwords and Sentinel."""

from urllib.parse import quote

import kombu
import pytest
import redis
import trustme
from django.utils.module_loading import import_string

from apps.clusters.outages import redis as outages
from benchmarks.rig.processes import free_port, wait_for
from benchmarks.rig.product import Product
from benchmarks.rig.secured_redis import MASTER_NAME, PASSWORD, SENTINEL_PASSWORD, replicated_redis
from scheduler_site.redis_url import redis_settings
from tests.support import needs
from tests.support.builders import document
from tests.support.infrastructure import edit, running, wait_until_working

pytestmark = pytest.mark.system
LOGIN = f":{quote(PASSWORD, safe='')}@"
BY_SENTINEL = f"&master_name={MASTER_NAME}&sentinel_password={SENTINEL_PASSWORD}"


@pytest.fixture(scope="module")
def servers():
    needs.program("redis-sentinel")
    with replicated_redis() as started:
        yield started


@pytest.fixture(params=["rediss", "sentinels"])
def url(request, servers):
    master, _, sentinel = servers

    def make(host="127.0.0.1", authority=master.authority_file, more=""):
        port, options = (master.port, "") if request.param == "rediss" else (sentinel.port, BY_SENTINEL)
        options += f"&ssl_ca_certs={authority}" if authority else ""
        return f"{request.param}://{LOGIN}{host}:{port}/2?{options}{more}"

    return make


def use_cache(url):
    given = redis_settings(url).cache
    cache = import_string(given["BACKEND"])(given["LOCATION"], given)
    cache.set("key", "value")
    return cache.get("key")


def use_broker(url):
    given = redis_settings(url)
    options = {"transport_options": given.broker_options, "ssl": given.broker_tls}
    with kombu.Connection(given.broker_url, **options) as connection, connection.SimpleQueue("test") as queue:
        queue.put("value")
        return queue.get_nowait().payload


@pytest.fixture(params=[use_cache, use_broker])
def use(request, monkeypatch):
    monkeypatch.setattr(outages.outage, "begin", lambda cause: None)  # each refusal must be the server's own
    return request.param


def test_a_private_authority_and_passwords_are_taken(url, use):
    assert use(url()) == "value"


def test_a_wrong_certificate_is_refused(url, use, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    for wrong, cause in (
        (url(authority=None), "CERTIFICATE_VERIFY_FAILED"),
        (url(authority=tmp_path / "other.pem"), "CERTIFICATE_VERIFY_FAILED"),
        (url(host="localhost"), "Hostname mismatch"),
    ):
        with pytest.raises((redis.ConnectionError, kombu.exceptions.OperationalError), match=cause):
            use(wrong)


def test_the_url_may_turn_the_checks_off(url, use):
    assert use(url(host="localhost", authority=None, more="&ssl_cert_reqs=none")) == "value"


def test_the_product_follows_a_failover(tmp_path):
    needs.program("redis-sentinel")
    with replicated_redis() as (master, replica, sentinel):
        sentinels = f"127.0.0.1:{free_port()},127.0.0.1:{sentinel.port}"  # the first is down
        url = f"sentinels://{LOGIN}{sentinels}/0?ssl_ca_certs={master.authority_file}{BY_SENTINEL}"
        product = Product(tmp_path, {"REDIS_URL": url})
        assert product.token
        with running(product, "web", "worker", "beat"):
            product.wait_until_healthy()
            product.api.post("clusters/", json=document()).raise_for_status()
            wait_until_working(product)

            with master.frozen():  # harder to notice than a death, which closes its connections
                assert edit(product).status_code == 200
                wait_for(lambda: is_master(replica), "the failover")
                replica.client.flushall()
                wait_until_working(product)
                wait_for(lambda: edit(product) and replica.client.keys("*throttle*"), "the cache", pause=0.5)
                wait_for(lambda: ticks_sent(replica), "beat")
    logs = "".join(process.log.read_text() for process in product.processes.values())
    assert not any(secret in logs for secret in (PASSWORD, LOGIN, SENTINEL_PASSWORD))


def is_master(server):
    try:
        return server.client.info()["role"] == "master"
    except redis.ConnectionError:  # Sentinel closes the connections of a replica that it promotes
        return False


def ticks_sent(server):
    """No worker serves this queue, and only beat sends to it."""
    return server.client.llen("polls")
