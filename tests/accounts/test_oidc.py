"""Django's test client against a real provider. tests/browser/test_sign_on.py does it in Chromium."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_network
from urllib.parse import parse_qs, urlsplit

import environ
import pytest
from axes.models import AccessAttempt
from cryptography.fernet import Fernet
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.models import F
from django.test import Client
from joserfc.jwk import KeySet, RSAKey

from apps.accounts.models import Account, Identity
from apps.accounts.oidc import provider as calls
from apps.accounts.oidc.config import read_config
from apps.accounts.oidc.groups import Rights
from apps.accounts.services import save_account
from apps.clusters.models import AuditEntry
from tests.support.pages import words
from tests.support.provider import SECRET, running_provider

pytestmark = [pytest.mark.system, pytest.mark.django_db]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    callback = "http://testserver/sign-in/oidc/callback/"
    with running_provider(tmp_path_factory.mktemp("provider"), callback) as provider:
        yield provider


@pytest.fixture
def provider(running, settings, monkeypatch):
    for name, value in running.settings.items():
        monkeypatch.setenv(name, value)
    settings.OIDC = read_config(environ.Env())
    monkeypatch.setattr(calls, "TIMEOUT_SECONDS", 60)  # for a loaded machine
    return running


def begin(browser, next_url="/clusters/"):
    return browser.get("/sign-in/oidc/", {"next": next_url}).url


def attempt(provider, subject, browser=None, next_url="/clusters/"):
    """The page that it ends on."""
    browser = browser or Client()
    return browser.get(provider.visit(begin(browser, next_url), subject), follow=True)


def member(provider, subject, *groups, **details):
    """A signed-in browser."""
    provider.put(subject, *groups, **details)
    page = attempt(provider, subject)
    assert page.wsgi_request.user.is_authenticated, words(page)
    return page.client


def let_pass(seconds):
    gone = timedelta(seconds=seconds)
    Identity.objects.update(asked_at=F("asked_at") - gone, confirmed_at=F("confirmed_at") - gone)


def landing(browser):
    return words(browser.get("/clusters/", follow=True))


def impatient(settings, monkeypatch):
    monkeypatch.setattr(calls, "TIMEOUT_SECONDS", 0.2)
    settings.OIDC = replace(settings.OIDC)  # gets a client of its own


@pytest.mark.parametrize(
    ("client_id", "groups_in"),
    [("fairweather", "id_token"), ("fairweather", "userinfo"), ("no-refresh", "userinfo")],
)
def test_rights_follow_the_groups_of_someone_who_stays_signed_in(
    provider, settings, cluster, client_id, groups_in
):
    settings.OIDC = replace(settings.OIDC, client_id=client_id)
    browser = member(provider, "ana", "admins", "unmapped", groups_in=groups_in)
    provider.put("ana", "east-ops", "growth", groups_in=groups_in)
    assert browser.get("/accounts/").status_code == 200
    let_pass(60)
    assert browser.get("/accounts/").status_code == 403
    edit = AuditEntry.objects.get(action="edit_account")
    assert (edit.actor, edit.note) == ("single sign-on", "From the groups: east-ops, growth")
    assert edit.before["role"] == "admin"
    rights = {"role": "operator", "tenant": "growth", "manages": "eng", "limited": True, "clusters": ["east"]}
    assert edit.after == rights | {"active": True}
    let_pass(60)
    assert browser.get("/clusters/east/").status_code == 200
    assert AuditEntry.objects.filter(action="edit_account").count() == 1
    provider.put("ana", groups_in=groups_in)
    let_pass(60)
    assert "None of your groups gives access" in landing(browser)
    assert Account.objects.get().grant() == {"role": "viewer", "tenant": "", "limited": True, "clusters": []}


def test_a_sign_in_brings_every_browser_up_to_date(provider):
    first = member(provider, "ana", "admins")
    member(provider, "ana", "staff", name="renamed")
    assert (first.get("/accounts/").status_code, Account.objects.get().username) == (403, "ana")


def test_someone_in_no_group_gets_what_the_setting_says(provider, settings):
    provider.put("bo", "unmapped")
    assert "None of your groups gives access" in words(attempt(provider, "bo"))
    assert not Account.objects.exists()
    settings.OIDC = replace(settings.OIDC, default_rights=Rights())
    assert attempt(provider, "bo").wsgi_request.user.grant() == {"role": "viewer", "tenant": ""}


def test_someone_whom_the_provider_removes_is_signed_out_everywhere_for_good(provider):
    first, second = member(provider, "ana", "staff"), member(provider, "ana", "staff")
    provider.remove("ana")
    let_pass(60)
    assert "The provider has ended your sign-in" in landing(first)
    member(provider, "ana", "staff")
    assert second.get("/clusters/").status_code == 302


def test_groups_that_cannot_be_asked_for_again_hold_only_for_the_grace(provider, settings):
    settings.OIDC = replace(settings.OIDC, client_id="no-refresh")
    browser = member(provider, "ana", "admins")
    let_pass(60)
    assert browser.get("/accounts/").status_code == 200
    let_pass(841)
    assert "names groups only in an ID token" in landing(browser)


def test_a_provider_that_cannot_be_asked_again_confirms_nobody(provider, settings):
    settings.OIDC = replace(settings.OIDC, client_id="no-refresh", default_rights=Rights())
    browser = member(provider, "ana", groups_in="userinfo")
    del calls._client(settings.OIDC).server_metadata["userinfo_endpoint"]
    let_pass(901)
    assert "neither a refresh token nor userinfo" in landing(browser)


def test_while_the_provider_hangs_a_sign_in_lasts_the_grace_and_a_password_works(
    provider, settings, monkeypatch
):
    save_account(account=Account(username="root", role="admin"), password="right", actor="test")
    browser, local = member(provider, "ana", "admins"), Client()
    impatient(settings, monkeypatch)
    with provider.process.frozen():
        let_pass(60)
        assert browser.get("/accounts/").status_code == 200
        assert "not answering" in words(local.get("/sign-in/oidc/?next=/tokens/", follow=True))
        local.post("/sign-in/", {"username": "root", "password": "right"})
        assert "not answering" in words(local.get(f"/accounts/{Identity.objects.get().account_id}/"))
        let_pass(841)
        assert "could not be confirmed. The provider is not answering." in landing(browser)


@pytest.mark.django_db(transaction=True)
def test_requests_at_once_use_the_refresh_token_once_and_all_get_the_new_rights(provider):
    cookies = member(provider, "ana", "admins").cookies
    provider.put("ana", "staff")
    let_pass(3600)

    def visit(_):
        tab = Client()
        tab.cookies.update(cookies)
        try:
            return tab.get("/accounts/").status_code
        finally:
            connection.close()

    for _ in range(2):
        with ThreadPoolExecutor(6) as tabs:
            assert list(tabs.map(visit, range(6))) == [403] * 6
        let_pass(3600)


def test_a_name_never_joins_two_people(provider, settings):
    local = save_account(account=Account(username="admin", role="admin"), password="right", actor="test")
    member(provider, "one", "staff", name="admin")
    member(provider, "two", "staff", name="\uff21dmin")
    member(provider, "three", "staff", name="token:billing")
    names = dict(Identity.objects.values_list("subject", "account__username"))
    assert names == {"one": "admin (2)", "two": "Admin (3)", "three": "three"}
    local.refresh_from_db()
    assert (local.role, local.has_provider) == ("admin", False)
    with pytest.raises(CommandError, match="cannot have a password"):
        call_command("account", "three")
    settings.TRUSTED_PROXIES, settings.SSO_HEADER = [ip_network("127.0.0.1")], "HTTP_X_USER"
    assert Client().get("/clusters/", HTTP_X_USER="three").status_code == 403


def test_the_same_subject_at_another_issuer_is_someone_else(provider):
    browser = member(provider, "ana", "admins")
    Identity.objects.update(issuer="https://localhost/former")
    assert "no longer uses the provider" in landing(browser)
    assert attempt(provider, "ana").wsgi_request.user.username == "ana (2)"


def test_an_admin_sees_where_rights_come_from_and_can_only_disable_the_account(provider, signed_in):
    browser, admin = member(provider, "ana", "growth"), signed_in()
    address = f"/accounts/{Identity.objects.get().account_id}/"
    assert "Groups: growth" in words(admin.get("/accounts/"))
    admin.post(address, {"role": "admin", "new_password": "plum-tree-41"})
    ana = Account.objects.get(username="ana")
    assert (ana.role, ana.tenant, ana.has_usable_password(), ana.is_active) == (
        "viewer",
        "growth",
        False,
        False,
    )
    assert browser.get("/clusters/").status_code == 302
    assert "The account ana is disabled" in words(attempt(provider, "ana"))
    assert not AccessAttempt.objects.exists()


def test_the_last_local_admin_stays_one(provider):
    member(provider, "ana", "admins")
    call_command("account", "root", "--role", "admin")
    with pytest.raises(CommandError, match="apart from the provider"):
        call_command("account", "root", "--role", "viewer")


def token_made_in(browser, **form):
    secret = re.search(r"fw_[\w-]+", browser.post("/tokens/", {"name": "t"} | form).text)[0]
    return Client(headers={"Authorization": f"Bearer {secret}"})


def test_a_token_stops_once_the_provider_no_longer_confirms_its_maker(provider, settings, monkeypatch):
    program = token_made_in(member(provider, "ana", "admins"), role="admin")

    def status_after(seconds):
        let_pass(seconds)
        return program.get("/api/v1/clusters/").status_code

    provider.remove("ana")
    assert [status_after(0), status_after(60)] == [200, 401]
    member(provider, "ana", "admins")
    impatient(settings, monkeypatch)
    with provider.process.frozen():
        assert [status_after(60), status_after(841)] == [200, 401]


def test_a_token_with_a_role_works_only_while_its_maker_is_an_admin(provider, cluster, signed_in):
    browser = member(provider, "ana", "admins")
    program = token_made_in(browser, role="admin")
    relay = token_made_in(browser, role="viewer", cluster="east")
    for group, status in [("admins", 200), ("staff", 401), ("admins", 200), ("east-ops", 401)]:
        provider.put("ana", group)
        let_pass(60)
        assert program.get("/api/v1/clusters/").status_code == status
    assert "posting its cluster's measurements" in relay.get("/api/v1/clusters/").text
    assert "Suspended" in words(signed_in().get("/tokens/"))


@pytest.mark.parametrize(
    ("asked", "reached"),
    [("/tokens/?page=1&a=%26", "/tokens/?page=1&a=%26"), ("//other.invalid/", "/"), ("javascript:0", "/")],
)
def test_next_is_kept_if_it_is_ours(provider, client, asked, reached):
    provider.put("ana", "admins")
    address, other_tab = begin(client, asked), begin(client, "/audit/")
    assert client.get(provider.visit(address, "ana")).url == reached
    assert client.get(provider.visit(other_tab, "ana")).url == "/audit/"


def test_an_answer_is_good_once_and_only_in_the_browser_that_asked(provider, client):
    provider.put("ana", "staff")
    address = begin(client)
    assert parse_qs(urlsplit(address).query)["code_challenge_method"] == ["S256"]
    answer = provider.visit(address, "ana")
    assert "began in another browser" in words(Client().get(answer, follow=True))
    assert client.get(answer).url == "/clusters/"
    client.post("/sign-out/")
    assert "too old" in words(client.get(answer, follow=True))


@pytest.mark.parametrize("fault", ["nonce", "signature", "issuer"])
def test_an_id_token_that_fails_a_check_signs_nobody_in(provider, client, settings, fault):
    provider.put("ana", "admins")
    address, authlib = begin(client), calls._client(settings.OIDC)
    if fault == "nonce":
        address = address.replace("nonce=", "nonce=x")
    elif fault == "issuer":
        authlib.server_metadata["issuer"] = "https://localhost/other"
    else:
        other = RSAKey.generate_key(2048, {"kid": authlib.fetch_jwk_set()["keys"][0]["kid"]})
        authlib.server_metadata["jwks"] = KeySet([other]).as_dict()
    page = client.get(provider.visit(address, "ana"), follow=True)
    assert "exchange with the provider failed" in words(page)
    assert not Account.objects.exists()


def test_a_refusal_a_wrong_secret_and_an_unknown_ca_each_say_so(provider, settings, caplog):
    provider.put("ana", "staff")
    assert "access_denied" in words(attempt(provider, ""))
    settings.OIDC = replace(settings.OIDC, client_secret=f"not {SECRET}")
    page = attempt(provider, "ana")
    assert ("invalid_client" in words(page), page.context["next"]) == (True, "/clusters/")
    assert "s3cret" not in page.text + caplog.text
    settings.OIDC = replace(settings.OIDC, ca_file="")
    assert "certificate is not trusted" in words(Client().get("/sign-in/oidc/", follow=True))


def test_the_providers_tokens_are_encrypted_and_a_lost_key_costs_only_a_sign_in(provider, settings):
    settings.CREDENTIAL_KEYS = [Fernet.generate_key().decode()]
    browser = member(provider, "ana", "staff")
    settings.CREDENTIAL_KEYS = []
    let_pass(901)
    assert "cannot be decrypted" in landing(browser)
    member(provider, "ana", "staff")
