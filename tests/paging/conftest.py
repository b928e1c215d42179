import io
import logging
import socket
from datetime import timedelta
from types import SimpleNamespace

import pytest
from apprise.plugins import pagerduty as pagerduty_plugin
from apprise.plugins.slack import NotifySlack
from django.utils import timezone

from apps.paging.services import delivery
from apps.paging.services.routes import save_route
from apps.reports.models import Alert
from tests.support.paging import Mail, WebService


@pytest.fixture(autouse=True)
def _loopback_only(monkeypatch):
    look_up, strays = socket.getaddrinfo, []

    def guarded(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            strays.append(host)
            raise socket.gaierror(host)
        return look_up(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(socket, "getfqdn", lambda name="": "fairweather.example")
    yield
    assert strays == []


@pytest.fixture
def log(caplog):
    """All that the product would log at DEBUG. `caplog` also hears loggers that reach no handler."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


@pytest.fixture
def mail():
    with Mail() as server:
        yield server


@pytest.fixture
def slack(monkeypatch):
    with WebService() as server:
        monkeypatch.setattr(NotifySlack, "webhook_url", f"{server.url}/services")
        yield server


@pytest.fixture
def pagerduty(monkeypatch):
    with WebService((202, b'{"status": "success"}')) as server:
        monkeypatch.setitem(pagerduty_plugin.PAGERDUTY_API_LOOKUP, "us", f"{server.url}/v2/enqueue")
        yield server


class InPlace:
    """A route's thread would not see the test's transaction."""

    def __init__(self, target, args, **options):
        self.start = lambda: target(*args)


class Pager:
    """Starts and ends alerts by hand, and moves the clock."""

    def __init__(self, cluster, clock):
        self.cluster, self.clock = cluster, clock

    def route(self, address, name="ops", **filters):
        return save_route(route=None, actor="test", name=name, address=address, **filters)

    def alert(self, kind, subject="", *, ago=0, **values):
        now = timezone.now()
        usual = {"cluster": self.cluster, "cluster_name": self.cluster.name, "started_at": now}
        usual |= {"summary": f"{subject} is in trouble.", "since": now - timedelta(seconds=ago)}
        return Alert.objects.create(kind=kind, subject=subject, **usual | values)

    def lose(self, hosts, rack="r1", **values):
        return [self.alert("host_lost", f"h{n}", host=f"h{n}", rack=rack, **values) for n in hosts]

    def end(self, **filters):
        self.clock.shift(1)
        Alert.objects.filter(ended_at=None, **filters).update(ended_at=timezone.now())

    def run(self, seconds=20, *, step=5):
        delivery.send_due()
        for _ in range(seconds // step):
            self.clock.shift(step)
            delivery.send_due()


@pytest.fixture
def pager(nimbus, monkeypatch, time_machine):
    """On a managed cluster named east."""
    time_machine.move_to(timezone.now(), tick=False)
    monkeypatch.setattr(delivery, "threading", SimpleNamespace(Thread=InPlace))
    monkeypatch.setattr(delivery, "connection", SimpleNamespace(close=lambda: None))
    return Pager(nimbus.cluster, time_machine)
