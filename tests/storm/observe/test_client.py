import ssl
import time

import pytest
import trustme

from apps.storm.observe import client
from apps.storm.observe.client import Access, StormUi, UiError
from apps.storm.observe.replies import Supervisors
from tests.support.storm_ui import LOGIN_PAGE, FakeUi, Raw, storm_error


def supervisors(url, **access):
    with StormUi(Access(url, **access)) as ui:
        return ui.get(Supervisors, "supervisor", "summary").supervisors


def test_basic_auth_and_a_header_are_sent(ui):
    supervisors(ui.url, username="ops", password="pass", header_name="X-Key", header_value="k")
    assert (ui.headers[0]["Authorization"], ui.headers[0]["X-Key"]) == ("Basic b3BzOnBhc3M=", "k")


def test_a_private_ca_is_trusted_only_when_given():
    authority = trustme.CA()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with FakeUi(tls=tls) as ui:
        assert len(supervisors(ui.url, ca_certificate=authority.cert_pem.bytes().decode())) == 2
        with pytest.raises(UiError, match="For a private CA, add its certificate"):
            supervisors(ui.url)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (LOGIN_PAGE, "a web page in place of JSON"),
        (Raw(401, b"<h1>No</h1>"), r"refused to show supervisor/summary \(401\)"),
        (Raw(404), "Is it Storm's UI"),
        (Raw(502, b"Bad gateway"), "answered 502"),
        (
            storm_error("a.NimbusLeaderNotFoundException: Could not find leader nimbus from"),
            "cannot reach Nimbus",
        ),
        (storm_error("java.io.IOException: disk\x00\n\tat a.b"), r"IOException: disk$"),
        (Raw(200), "not what Storm sends"),
        (Raw(200, b"{}"), "missing required field `supervisors`"),
        (Raw(200, b'{"supervisors": [{"id": "\xff"}]}'), "not what Storm sends"),
        (Raw(200, b'{"a":' + b"[" * 100_000), "not what Storm sends"),
        (Raw(200, b"not gzip", (("Content-Encoding", "gzip"),)), "cannot be reached"),
    ],
    ids=range(11),
)
def test_each_failure_has_its_cause(ui, reply, cause):
    ui.instead = reply
    with pytest.raises(UiError, match=cause):
        supervisors(ui.url)


def test_a_redirect_is_not_followed(ui):
    with FakeUi() as other:
        ui.instead = Raw(302, headers=(("Location", f"{other.url}/api/v1/supervisor/summary"),))
        with pytest.raises(UiError, match="redirected"):
            supervisors(ui.url, header_name="X-Key", header_value="k")
        assert other.requests == []


def test_an_error_that_echoes_the_credentials_does_not_repeat_them(ui):
    ui.instead = lambda: storm_error(f"bad {ui.headers[0]['Authorization']} hunter2 t0ken")
    with pytest.raises(UiError, match=r"bad Basic … … …$"):
        supervisors(
            ui.url, username="ops", password="hunter2", header_name="X-Key", header_value="Bearer t0ken"
        )


def test_a_slow_or_huge_reply_is_given_up(ui, monkeypatch):
    monkeypatch.setattr(client, "MAX_REPLY_BYTES", 100)
    with pytest.raises(UiError, match="larger than the limit"):
        supervisors(ui.url)
    monkeypatch.setattr(client, "REPLY_SECONDS", 0.05)
    ui.instead = lambda: time.sleep(0.5) or Raw(200)
    with pytest.raises(UiError, match="did not answer in time"):
        supervisors(ui.url)
