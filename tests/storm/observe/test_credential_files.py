"""Client certificates, and the paths that an admin types."""

import os
import ssl
import sys

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from apps.clusters.models import Cluster
from apps.engine.validation import InputError
from apps.storm.observe import kerberos
from apps.storm.observe.connections import configure, connect
from tests.support.storm_ui import FakeUi, observe, poll

pytestmark = pytest.mark.django_db
URL = "https://127.0.0.1:8080"
AUTHORITY = trustme.CA()
CA = AUTHORITY.cert_pem.bytes().decode()


@pytest.fixture
def ui():
    """In TLS 1.3 a refusal races with the request, so only 1.2 always gives its reason."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1").configure_cert(tls)
    AUTHORITY.configure_trust(tls)
    tls.verify_mode = ssl.CERT_REQUIRED
    with FakeUi(tls=tls) as ui:
        ui.tls = tls
        yield ui


@pytest.fixture
def any_install(monkeypatch):
    """Paths are checked without the extra's help."""
    monkeypatch.setattr(kerberos, "import_module", lambda name: None)


def issue(folder, name="ours", authority=AUTHORITY, password=None):
    issued = authority.issue_cert("fairweather.test")
    key = issued.private_key_pem.bytes()
    if password:
        key = serialization.load_pem_private_key(key, None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password.encode()),
        )
    (folder / f"{name}.key").write_bytes(key)
    (folder / f"{name}.pem").write_bytes(issued.cert_chain_pems[0].bytes())
    return {"client_certificate": str(folder / f"{name}.pem"), "client_key": str(folder / f"{name}.key")}


def refusal(**credentials):
    with pytest.raises(InputError) as refused:
        connect(**{"name": "east", "ui_url": URL, "actor": "test"} | credentials)
    assert not Cluster.objects.exists()
    return str(refused.value)


def test_a_client_certificate_is_shown_and_a_renewed_one_takes_effect(ui, tmp_path):
    east = observe(ui, ca_certificate=CA)
    assert "a client certificate" in east.stale_cause
    configure(cluster=east, actor="test", **issue(tmp_path, authority=trustme.CA()))
    poll(east)
    assert "refused the client certificate" in east.stale_cause
    ui.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    poll(east)
    assert east.stale_cause == "Storm's UI refused the client certificate: unknown ca."
    issue(tmp_path)
    poll(east)
    assert (east.stale_cause, east.supervisors.count()) == ("", 2)

    (tmp_path / "ours.key").unlink()
    configure(cluster=east, actor="test", interval=20)
    poll(east)
    assert "the client key cannot be read: No such file" in east.stale_cause
    assert configure(cluster=east, actor="test", client_certificate="").client_key == ""


def test_the_key_may_be_encrypted_or_in_the_certificates_file(ui, tmp_path):
    files = issue(tmp_path, password="pass phrase")
    assert "password is missing or wrong" in refusal(**files)
    assert "password is missing or wrong" in refusal(**files, client_key_password="x" * 5000)
    assert observe(ui, ca_certificate=CA, client_key_password="pass phrase", **files).stale_cause == ""
    AUTHORITY.issue_cert("a.test").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both")
    assert observe(ui, "west", ca_certificate=CA, client_certificate=str(tmp_path / "both")).stale_cause == ""


def test_parts_that_do_not_go_together_are_refused(tmp_path):
    ours, other = issue(tmp_path), issue(tmp_path, "other")
    assert "does not belong" in refusal(**ours | {"client_key": other["client_key"]})
    assert "must both be given" in refusal(client_certificate=ours["client_certificate"])
    assert "required with a client key" in refusal(client_key=ours["client_key"])
    assert "needs an https address" in refusal(ui_url="http://127.0.0.1:8080", **ours)
    assert "needs a keytab or a ticket cache" in refusal(kerberos_principal="ana")
    assert "not both" in refusal(kerberos_keytab=f"{tmp_path}/a", kerberos_cache=f"{tmp_path}/b")
    assert "already uses Authorization" in refusal(kerberos_keytab=f"{tmp_path}/a", username="ana")


@pytest.mark.usefixtures("any_install")
@pytest.mark.parametrize("field", ["kerberos_keytab", "kerberos_cache", "client_certificate"])
def test_a_wrong_path_is_refused_at_once_and_its_content_is_not_told(field, tmp_path, settings):
    (tmp_path / "notes").write_text("s3cret\n")
    os.mkfifo(tmp_path / "pipe")
    causes = {
        f"{tmp_path}/notes": "is not a|as PEM",
        f"{tmp_path}/pipe": "not an ordinary file",
        str(tmp_path): "not an ordinary file",
        f"{tmp_path}/none": "cannot be read: No such file",
        "notes": "full path",
        f"{tmp_path}/a\x00": "full path",
    }
    for path, cause in causes.items():
        with pytest.raises(InputError, match=cause) as refused:
            connect(name="east", ui_url=URL, actor="test", **{field: path})
        assert (refused.value.path, "s3cret" in str(refused.value)) == (field, False)

    (tmp_path / "allowed").mkdir()
    (tmp_path / "allowed/link").symlink_to(tmp_path / "notes")
    settings.STORM_FILES = [f"{tmp_path}/allowed/*"]
    for path in ("notes", "none", "allowed/../notes", "allowed/link"):
        assert "FAIRWEATHER_STORM_FILES" in refusal(**{field: f"{tmp_path}/{path}"})


def test_without_the_extra_the_form_and_the_poll_say_how_to_get_it(tmp_path, monkeypatch):
    keytab = tmp_path / "keytab"
    keytab.write_bytes(b"\x05\x02")
    monkeypatch.setitem(sys.modules, "httpx_gssapi", None)
    assert "the optional extra [kerberos] is not installed" in refusal(kerberos_keytab=str(keytab))
    with FakeUi() as ui:
        east = observe(ui)
        east.storm_ui.kerberos_keytab = str(keytab)
        east.storm_ui.save()
        poll(east)
    assert "the optional extra [kerberos] is not installed" in east.stale_cause


def test_files_do_not_follow_the_address_to_another_server(tmp_path):
    east = connect(name="east", ui_url=URL, actor="test", **issue(tmp_path))
    assert not configure(cluster=east, ui_url="https://127.0.0.1:8081", actor="test").has_client_certificate


def test_the_form_takes_paths_and_shows_them_to_admins_alone(tmp_path, signed_in):
    east, files = connect(name="east", ui_url=URL, actor="test"), issue(tmp_path)
    page, form = "/clusters/east/settings/storm/", {"ui_url": URL, "interval": 10}
    assert signed_in().post(page, form | files).status_code == 302
    assert f"Stored: {files['client_key']}" in signed_in().get(page).text
    assert str(tmp_path) not in signed_in("operator").get(page).text
    signed_in().post(page, form | {"forget": "on"})
    east.storm_ui.refresh_from_db()
    assert east.storm_ui.client_key == ""
