"""Polls of a UI behind SPNEGO, with a real KDC."""

import socket
import threading
import time
from pathlib import Path

import pytest

from apps.clusters.models import AuditEntry
from apps.storm.observe import kerberos, sweeps
from apps.storm.observe.connections import configure
from tests.support.kdc import REALM, UI_PRINCIPAL, Kdc, KerberosUi, client_conf
from tests.support.storm_ui import FakeUi, Raw, observe, poll

pytestmark = [pytest.mark.system, pytest.mark.django_db]


@pytest.fixture(scope="module")
def kdc(tmp_path_factory):
    pytest.importorskip("httpx_gssapi", reason="needs requirements-kerberos.txt")
    with Kdc(tmp_path_factory.mktemp("kdc")) as kdc, pytest.MonkeyPatch.context() as patch:
        for name, value in kdc.environment.items():
            patch.setenv(name, value)
        patch.setattr(kerberos, "KDC_SECONDS", 60)  # a busy machine must not look like a silent KDC
        kdc.ui_keytab = kdc.add(UI_PRINCIPAL)
        yield kdc


@pytest.fixture
def ui(kdc):
    with KerberosUi(kdc.ui_keytab) as ui:
        yield ui


def test_every_request_is_signed_from_the_keytab_with_one_sign_in(kdc, ui, api):
    body = {"name": "east", "ui_url": ui.url, "kerberos_keytab": str(kdc.add("poller"))}
    shown = api().post("/api/v1/observed-clusters/", body).json()
    assert (shown["has_kerberos"], shown["has_client_certificate"]) == (True, False)
    east = AuditEntry.objects.get(action="set_storm_ui").cluster
    poll(east)
    poll(east)
    sweeps.sweep_due()
    assert (east.stale_cause, east.supervisors.count()) == ("", 2)
    assert any("/component/" in route for route in ui.requests)
    assert ui.principals == [f"poller@{REALM}"] * len(ui.requests)
    assert kdc.sign_ins("poller") == 1
    assert not (kdc.folder / "default-cache").exists()


def test_each_cluster_signs_in_as_its_own_principal(kdc, ui):
    keytab = kdc.add("first")
    kdc.admin("addprinc", "-randkey", "second")
    kdc.admin("ktadd", "-k", keytab, "second")
    for name in ("first", "second"):
        ui.principals.clear()
        assert observe(ui, name, kerberos_keytab=str(keytab), kerberos_principal=name).stale_cause == ""
        assert set(ui.principals) == {f"{name}@{REALM}"}


def test_an_expired_ticket_renews_from_a_keytab_and_is_named_in_a_cache(kdc, ui, tmp_path):
    keytab, cache = kdc.add("brief", "-maxlife", "2sec"), tmp_path / "cache"
    own = observe(ui, "own", kerberos_keytab=str(keytab))
    kdc.kinit("brief", keytab, cache)
    before = kdc.sign_ins("brief")
    assert before >= 2
    time.sleep(3.1)  # both tickets end
    kdc.admin("modprinc", "-maxlife", "1hour", "brief")

    poll(own)
    assert (own.stale_cause, kdc.sign_ins("brief")) == ("", before + 1)

    given = observe(ui, "given", kerberos_cache=str(cache))
    assert "the ticket has expired. Renew the cache with kinit" in given.stale_cause
    kdc.kinit("brief", keytab, cache)
    poll(given)
    assert (given.stale_cause, given.supervisors.count()) == ("", 2)


def test_each_wrong_principal_has_its_cause(kdc, ui, tmp_path):
    keytab = kdc.add("ana")
    east = observe(ui, kerberos_keytab=str(keytab))

    def cause(**credentials):
        configure(cluster=east, actor="test", **credentials)
        poll(east)
        assert east.supervisors.count() == 2
        return east.stale_cause

    assert "the keytab has no key for this principal" in cause(kerberos_principal="anna")
    assert "the principal is not a valid name" in cause(kerberos_principal="a@b@c")
    kdc.kinit("ana", keytab, tmp_path / "cache")
    assert "no ticket for this principal" in cause(
        kerberos_cache=str(tmp_path / "cache"), kerberos_principal="bo"
    )

    gone = kdc.add("gone")
    kdc.admin("delprinc", "gone")
    assert "the KDC does not know this principal" in cause(kerberos_keytab=str(gone), kerberos_principal="")
    assert "locked or disabled" in cause(kerberos_keytab=str(kdc.add("locked", "-allow_tix")))
    old = kdc.add("rekeyed")
    kdc.new_key("rekeyed", tmp_path / "new")
    assert "the KDC refused the keytab's key" in cause(kerberos_keytab=str(old))
    old.write_bytes((tmp_path / "new").read_bytes())
    assert cause() == ""
    old.unlink()
    assert "the keytab cannot be read: No such file" in cause(interval=20)
    assert "It asks for Kerberos" in cause(kerberos_keytab="")

    ui.instead = Raw(403)
    assert "allows our Kerberos principal" in cause(kerberos_keytab=str(keytab))


def test_an_address_that_is_not_in_the_uis_principal_is_named(kdc, ui, settings):
    settings.STORM_HOSTS, ui.url = ["localhost"], ui.url.replace("127.0.0.1", "localhost")
    east = observe(ui, kerberos_keytab=str(kdc.add("lost")))
    assert "the KDC does not know the UI as HTTP/localhost" in east.stale_cause


def test_polls_recover_when_the_uis_key_is_replaced(kdc, ui):
    east = observe(ui, kerberos_keytab=str(kdc.add("steady")))
    kdc.new_key(UI_PRINCIPAL, kdc.ui_keytab)
    poll(east)
    assert "did not accept our Kerberos ticket" in east.stale_cause
    poll(east)
    assert east.stale_cause == ""


def test_a_kdc_that_is_down_stops_only_those_with_no_ticket(kdc, ui):
    shared, keytab = str(kdc.add("early")), kdc.add("late")
    early = observe(ui, "early", kerberos_keytab=shared)
    with KerberosUi(kdc.ui_keytab) as other:  # its refusal must not cost `early` its ticket
        other.instead = Raw(403)
        assert "(403)" in observe(other, "refused", kerberos_keytab=shared).stale_cause
    kdc.stop()
    try:
        late = observe(ui, "late", kerberos_keytab=str(keytab))
        poll(early)
    finally:
        kdc.start()
    assert early.stale_cause == ""
    assert "the KDC cannot be reached" in late.stale_cause
    poll(late)
    assert late.stale_cause == ""


def test_a_hanging_kdc_holds_one_thread_and_no_poll(kdc, ui, tmp_path, monkeypatch):
    def waiting():
        return [thread for thread in threading.enumerate() if thread.name == "kerberos"]

    healthy, keytab = observe(ui, "healthy", kerberos_keytab=str(kdc.add("healthy"))), kdc.add("stuck")
    with socket.socket(type=socket.SOCK_DGRAM) as silent, FakeUi() as open_ui:
        silent.bind(("127.0.0.1", 0))
        Path(tmp_path, "krb5.conf").write_text(client_conf(silent.getsockname()[1]))
        with monkeypatch.context() as patch:
            patch.setenv("KRB5_CONFIG", str(tmp_path / "krb5.conf"))
            patch.setattr(kerberos, "KDC_SECONDS", 0.3)
            stuck = observe(ui, "stuck", kerberos_keytab=str(keytab))
            silent.settimeout(60)
            assert silent.recv(4096)
            poll(stuck)
        assert "the KDC did not answer in time" in stuck.stale_cause
        [thread] = waiting()
        poll(healthy)
        assert (healthy.stale_cause, observe(open_ui, "open").stale_cause) == ("", "")
        assert thread.is_alive()
    thread.join(120)
    for _ in range(100):
        poll(stuck)
        if not stuck.stale_cause:
            break
    assert stuck.stale_cause == ""
