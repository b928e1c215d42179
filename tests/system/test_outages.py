"""gunicorn, a worker and beat, while PostgreSQL, PgBouncer and Redis behave as they do in production."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
import redis

from benchmarks.rig import pooler, services
from benchmarks.rig.disks import SmallDisk
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product
from scheduler_site.postgresql.silence import PROBE_SECONDS, QUIET_SECONDS
from scheduler_site.threads import WEB_THREADS
from tests.support import needs
from tests.support.builders import document
from tests.support.infrastructure import C, check_a_full_disk, edit, health, running, told, wait_until_working

pytestmark = pytest.mark.system
NO_ANSWER = "The database does not answer."
BEHIND_TLS = {"FAIRWEATHER_HTTPS": "true", "FAIRWEATHER_TRUSTED_PROXIES": "127.0.0.1"}


@pytest.fixture(scope="module")
def postgres():
    needs.mounts()
    if not (services.postgres_program("initdb") and pooler.pgbouncer_program()):
        pytest.skip("needs the programs of PostgreSQL and PgBouncer")
    with (
        tempfile.TemporaryDirectory() as folder,
        SmallDisk(Path(folder, "disk"), megabytes=128) as disk,
        services.Postgres(Path(folder), durable=False, disk=disk) as server,
        pooler.pgbouncer(server.url) as bouncer,
    ):
        server.disk, server.pooled_url = disk, bouncer.url
        # Django sets the session's time zone, which must survive the pooler.
        ask(server, "ALTER SYSTEM SET timezone = 'Asia/Tokyo'")
        ask(server, "SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="module")
def products(postgres, tmp_path_factory):
    """Two web servers on one database. All but `direct` goes through PgBouncer."""
    needs.program("redis-server")
    with services.redis_server() as broker:
        pooled, direct = (
            Product(tmp_path_factory.mktemp("product"), {"DATABASE_URL": url, "REDIS_URL": broker.url} | more)
            for url, more in ((postgres.pooled_url, {}), (postgres.url, BEHIND_TLS))
        )
        pooled.processes["redis"] = broker
        pooled.manage("migrate")
        direct.token = pooled.token
        direct.api.headers["X-Forwarded-Proto"] = "https"
        with running(pooled, "web", "worker", "beat"), running(direct, "web"):
            pooled.wait_until_healthy()
            direct.wait_until_healthy()
            pooled.api.post("clusters/", json=document()).raise_for_status()
            yield pooled, direct


@pytest.fixture
def pooled(products):
    wait_until_working(products[0])
    return products[0]


@pytest.fixture
def direct(products):
    wait_until_working(products[1])
    return products[1]


@pytest.fixture(scope="module")
def browser(products):
    return products[0].signed_in()


def ask(postgres, statement):
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def waiting_for_locks(postgres):
    return ask(postgres, "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")


@contextmanager
def holding(postgres, statement):
    with psycopg.connect(postgres.url) as connection:
        connection.execute(statement)
        yield


@pytest.mark.parametrize("method", ["GET", "HEAD"])
def test_a_load_balancer_may_probe_by_address(direct, method):
    with direct.client(headers={"Host": "192.0.2.7:8000"}) as client:
        assert client.request(method, "/healthz").status_code == 200
        for path in ("/", "/metrics", "/healthz/", "/api/v1/clusters/"):
            assert client.request(method, path, headers={"X-Forwarded-Proto": "https"}).status_code == 400
    log = direct.processes["web"].log.read_text()
    assert "add '192.0.2.7' to FAIRWEATHER_HOSTS" in log
    assert "Traceback" not in log


def test_postgresql_freezes_while_every_thread_is_busy(postgres, pooled, direct, browser):
    with ThreadPoolExecutor(2 * WEB_THREADS) as pool, ExitStack() as lock:
        lock.enter_context(holding(postgres, "UPDATE clusters_cluster SET revision = revision"))
        edits = [pool.submit(edit, direct, "lost") for _ in range(2 * WEB_THREADS)]
        wait_for(lambda: waiting_for_locks(postgres) >= WEB_THREADS, "every thread to wait")
        with postgres.frozen():
            assert [health(pooled), health(direct)] == [(503, NO_ANSWER)] * 2
            assert {told(one.result()) for one in edits} == {(503, f"{NO_ANSWER} Nothing was changed.")}
            assert told(edit(pooled, "lost")) == (503, f"{NO_ANSWER} Nothing was changed.")
            page = browser.get("/clusters/east/")
            assert (page.status_code, NO_ANSWER in page.text) == (503, True)
    wait_until_working(pooled)
    wait_until_working(direct)
    assert "lost" not in direct.api.get(C + "audit/").text
    assert "Traceback" not in direct.processes["web"].log.read_text()


def test_an_edit_whose_commit_is_not_answered_says_that_it_may_be_saved(postgres, direct):
    ask(
        postgres,
        """CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON clusters_auditentry
        INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()""",
    )
    with ThreadPoolExecutor() as pool, holding(postgres, "SELECT pg_advisory_xact_lock(1)"):
        reply = pool.submit(edit, direct, "unsure")
        wait_for(lambda: waiting_for_locks(postgres), "the commit to wait")
        with postgres.frozen():
            status, detail = told(reply.result())
    assert (status, "may or may not have been saved" in detail) == (503, True)
    wait_for(lambda: "unsure" in direct.api.get(C + "audit/").text, "the commit to finish")


def test_a_long_wait_for_a_server_that_answers_is_not_cut_off(postgres, pooled, direct):
    with ThreadPoolExecutor() as pool:
        with holding(postgres, "UPDATE clusters_cluster SET revision = revision"):
            edits = [pool.submit(edit, product) for product in (pooled, direct)]
            wait_for(lambda: waiting_for_locks(postgres) >= 2, "both edits to wait")
            time.sleep(QUIET_SECONDS + 2 * PROBE_SECONDS + 1)
        assert [one.result().status_code for one in edits] == [200, 200]


def test_the_disk_of_postgresql_fills(postgres, pooled):
    check_a_full_disk(pooled, postgres.disk)


@contextmanager
def writes_paused(server):
    with redis.Redis.from_url(server.url) as client:
        client.client_pause(600_000, all=False)
        yield
        client.client_unpause()


@pytest.mark.parametrize("paused", [services.Redis.frozen, writes_paused])
def test_pages_and_edits_go_on_while_redis_is_paused(pooled, browser, paused):
    log = pooled.processes["web"].log
    before = log.read_text()
    with paused(pooled.processes["redis"]):
        for _ in range(3):
            assert edit(pooled).status_code == 200
            assert browser.get("/clusters/east/").status_code == 200
        assert log.read_text().removeprefix(before).count("Redis does not answer") == 1
    pooled.wait_for_round("east")


def test_backup_and_restore_go_through_pgbouncer(postgres, pooled, tmp_path):
    pooled.manage("backup", tmp_path / "backup")
    ask(postgres, "CREATE DATABASE restored")
    restored = Product(tmp_path, {"DATABASE_URL": postgres.pooled_url.removesuffix("postgres") + "restored"})
    restored.manage("restore", tmp_path / "backup")
    first_entry = "SELECT min(at) FROM clusters_auditentry"
    with psycopg.connect(restored.environment["DATABASE_URL"]) as connection:
        assert connection.execute(first_entry).fetchone()[0] == ask(postgres, first_entry)


IDLE_WITH_THE_LOCK = """
import time
from django.db import Error
from apps.clusters.models import Cluster
from apps.clusters.store.locking import locked
print(*(cluster.name for cluster in Cluster.objects.iterator(chunk_size=1)))
try:
    with locked(Cluster.objects.get()):
        time.sleep(2)
        Cluster.objects.count()
except Error:
    print("ended")
"""


def test_an_idle_transaction_is_ended_through_pgbouncer(postgres, pooled, tmp_path):
    idle = Product(tmp_path, {"DATABASE_URL": postgres.pooled_url, "FAIRWEATHER_LEASE_SECONDS": "0.1"})
    assert idle.manage("shell", "--verbosity=0", "-c", IDLE_WITH_THE_LOCK).split() == ["east", "ended"]
