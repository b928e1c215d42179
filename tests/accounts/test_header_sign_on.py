import html
from ipaddress import ip_network

import pytest
from axes.models import AccessAttempt
from django.core.management import CommandError, call_command
from django.test import Client

from apps.accounts.models import Account
from apps.accounts.services import save_account
from apps.clusters.models import AuditEntry
from tests.support.pages import words

NAMES = [
    "CORP\\ana",
    "auth0|123",
    "o'neil@example.com",
    "josé",
    "voilà",
    "李 雷",
    "CN=Ana Lee,OU=a/b",
    "<b>&",
]
pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _behind_a_proxy(settings):
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.1")]
    settings.SSO_HEADER = "HTTP_X_USER"


def named(name, encoding="utf-8"):
    """A browser whose proxy sends these bytes, as WSGI hands them on."""
    return Client(HTTP_X_USER=name.encode(encoding).decode("latin-1"))


@pytest.mark.parametrize("name", NAMES)
def test_a_real_name_works_in_the_command_the_header_the_pages_and_the_audit(name, capsys):
    call_command("account", name, "--role", "admin")
    password, browser = capsys.readouterr().out.strip(), named(name)
    assert name in words(browser.get("/accounts/"))
    address = f"/accounts/{Account.objects.get().pk}/"
    assert browser.post(address, {"role": "admin", "tenant": "ads", "is_active": "on"}).status_code == 302
    edit = AuditEntry.objects.get(action="edit_account")
    assert (edit.actor, edit.target) == (name, name)
    assert name in words(browser.get("/audit/"))
    assert "<b>&" not in browser.get(address).text
    assert Client().post("/sign-in/", {"username": name, "password": password}).status_code == 302


def test_an_admin_can_add_such_a_name_before_its_first_visit(signed_in):
    form = {"username": "CORP\\ana", "role": "operator", "is_active": "on", "new_password": "plum-tree-41"}
    signed_in().post("/accounts/new/", form)
    assert named("CORP\\ana").get("/clusters/").wsgi_request.user.role == "operator"


def test_each_spelling_of_an_accent_is_one_account():
    for browser in (named("josé"), named("josé", "latin-1"), named("jose\u0301")):
        assert browser.get("/clusters/").status_code == 200
    assert Account.objects.get().username == "josé"


def test_the_sign_in_is_kept_until_the_proxy_names_another_or_nobody():
    browser = named("josé")
    browser.get("/clusters/")
    key = browser.session.session_key
    browser.get("/clusters/")
    assert browser.session.session_key == key
    assert browser.get("/clusters/", HTTP_X_USER="bo").wsgi_request.user.username == "bo"
    assert browser.get("/clusters/", HTTP_X_USER="").url.startswith("/sign-in/")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone", "The account gone is disabled"),
        ("x" * 151, "1 to 150 characters"),
        ("a\x00b", "control character"),
        ("admin\u200b", "cannot be seen"),
        ("\uff41dmin", "full-width"),
        ("token:billing", "the audit uses"),
        ("command line", "the audit uses"),
        ("(null)", "knows no name"),
    ],
)
def test_a_refused_name_is_told_why_and_locks_nobody_out(name, cause):
    Account.objects.create(username="gone", is_active=False)
    save_account(account=Account(username="admin"), password="right", actor="test")
    browser = named(name)
    for _ in range(11):
        page = browser.get("/clusters/")
        assert (page.status_code, cause in html.unescape(page.text)) == (403, True)
    assert (AccessAttempt.objects.count(), Account.objects.count()) == (0, 2)
    assert cause in words(browser.get("/sign-in/"))
    assert named("bo").get("/clusters/").status_code == 200
    browser.post("/sign-in/", {"username": "admin", "password": "right"})
    assert browser.get("/clusters/").status_code == 200


def test_the_command_says_why_it_refuses_a_name():
    with pytest.raises(CommandError, match="control character"):
        call_command("account", "a\nb")


@pytest.mark.parametrize(
    ("forwarded", "counted_as"),
    [
        ("127.0.0.3:5000{n}", "127.0.0.3"),
        ("127.0.1.{n}, [::1]:5000{n}", "::1"),
        ("[0:0::1]", "::1"),
        ("::1%{n}", "::1"),
        ("[::ffff:127.0.0.3]:{n}", "127.0.0.3"),
        ("unknown{n}", "127.0.0.1"),
        ("_hidden:{n}", "127.0.0.1"),
        ("[{n}", "127.0.0.1"),
        ("127.0.1.{n},", "127.0.0.1"),
    ],
)
def test_neither_a_port_nor_junk_defeats_the_lockout(client, forwarded, counted_as):
    form = {"username": "ana", "password": "wrong"}
    replies = [client.post("/sign-in/", form, HTTP_X_FORWARDED_FOR=forwarded.format(n=n)) for n in range(10)]
    assert [reply.status_code for reply in replies] == [200] * 9 + [429]
    assert AccessAttempt.objects.get().ip_address == counted_as
