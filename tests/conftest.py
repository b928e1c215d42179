import os
import time
from collections import Counter

import pytest
from django.core.cache import cache
from django.db import connection
from django.test import Client
from rest_framework.test import APIClient

from apps.accounts.models import Account
from apps.accounts.tokens import create_token
from apps.clusters import clock
from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_sandbox
from apps.scheduling.services import analyses
from apps.scheduling.services.rounds import run_round
from scheduler_site.collector import calm_collector
from tests.support import builders
from tests.support.nimbus import FakeNimbus

# Processes that tests start must use the product's own settings.
os.environ.pop("DJANGO_SETTINGS_MODULE", None)
# A build ends before the optimizing compiler has paid for itself.
os.environ.setdefault("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI must skip nothing: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgresql"], help="Fail unless the tests run on it.")


def pytest_itemcollected(item):
    if item.get_closest_marker("django_db") or {"db", "transactional_db"} & set(item.fixturenames):
        item.add_marker(pytest.mark.database)


def pytest_collection_modifyitems(items):
    repeated = [name for name, count in Counter(item.nodeid for item in items).items() if count > 1]
    if repeated:
        raise pytest.UsageError(f"xdist would run only one of the tests with each of these ids: {repeated}")
    # Long files go first, so that workers end together. But the browser's server runs until the session ends.
    slow = {
        item.path for item in items if item.get_closest_marker("system") or item.get_closest_marker("sweep")
    }
    items.sort(key=lambda item: (item.path.parent.name == "browser", item.path not in slow))


def pytest_collection_finish():
    calm_collector()  # the collected tests take 600 MB, which every full collection would scan


@pytest.fixture(autouse=True, scope="session")
def _chosen_database(pytestconfig):
    """Processes that tests start choose their own. xdist's workers need DATABASE_URL until now."""
    os.environ.pop("DATABASE_URL", None)
    assert pytestconfig.getoption("database") in (None, connection.vendor)


@pytest.fixture(autouse=True)
def _empty_cache():
    cache.clear()


@pytest.fixture(autouse=True)
def _travel_takes_time(monkeypatch):
    """A test that moves the clock means that time has passed. tests/clock is where it only steps."""
    monkeypatch.setattr(clock, "steady", lambda: time.time())
    monkeypatch.setattr(clock, "steps", clock.Steps())


@pytest.fixture
def sandbox(db):
    """Stores a snapshot and runs its first round."""

    def make(snapshot):
        cluster = create_sandbox(snapshot=snapshot, actor="test")
        run_round(cluster.pk)
        cluster.refresh_from_db()
        return cluster

    return make


@pytest.fixture
def cluster(sandbox):
    """`builders.contended`, named east."""
    return sandbox(builders.contended())


@pytest.fixture
def nimbus(db):
    """`builders.contended`, managed."""
    return FakeNimbus(builders.contended())


@pytest.fixture
def shadow(db):
    """`builders.contended`, after a round in shadow mode."""
    nimbus = FakeNimbus(builders.contended(), Mode.SHADOW)
    nimbus.round()
    return nimbus


@pytest.fixture
def api(db):
    """An API client with a token: `api("operator")`, `api("viewer", tenant="ana")`."""

    def make(role="admin", **grant):
        client = APIClient(
            headers={"Authorization": f"Bearer {create_token(name=role, role=role, actor='test', **grant)}"}
        )
        client.default_format = "json"
        return client

    return make


@pytest.fixture
def signed_in(db):
    """A page client with an account: `signed_in("operator")`, `signed_in("viewer", tenant="ana")`."""

    def make(role="admin", tenant=""):
        client = Client()
        account, _ = Account.objects.get_or_create(username=f"{tenant}{role}", role=role, tenant=tenant)
        client.force_login(account, "django.contrib.auth.backends.ModelBackend")
        return client

    return make


@pytest.fixture(autouse=True)
def _analysis_at_once(monkeypatch):
    """No worker runs in these tests, so a request for remedies would wait in vain."""
    monkeypatch.setattr(analyses, "enqueue", lambda task, *args: analyses.run_analysis(*args))
