from ipaddress import ip_network

import pytest
from django.urls import reverse

from apps.accounts.models import Account
from apps.accounts.services import save_account

CLUSTERS = "/api/v1/clusters/"
pytestmark = pytest.mark.django_db


@pytest.fixture
def proxied(settings):
    settings.TRUSTED_PROXIES = [ip_network("127.0.0.2")]
    settings.SSO_HEADER = "HTTP_X_USER"
    return {"REMOTE_ADDR": "127.0.0.2"}


def test_the_proxy_signs_someone_new_in_as_a_viewer(client, proxied):
    assert client.get(CLUSTERS, HTTP_X_USER="ana@example.com", **proxied).status_code == 200
    account = Account.objects.get()
    assert (account.username, account.role, account.has_usable_password()) == (
        "ana@example.com",
        "viewer",
        False,
    )


def test_the_header_means_nothing_from_anyone_else(client, proxied):
    forged = {"HTTP_X_USER": "ana", "HTTP_X_FORWARDED_FOR": "127.0.0.2", "HTTP_X_FORWARDED_PROTO": "https"}
    response = client.get(CLUSTERS, **forged)
    assert (response.status_code, response.wsgi_request.is_secure()) == (401, False)


@pytest.mark.parametrize("name", ["gone", "tab\tbed", "x" * 200, ""])
def test_the_proxy_cannot_sign_in_an_inactive_or_impossible_account(client, proxied, name):
    Account.objects.create(username="gone", is_active=False)
    assert client.get(CLUSTERS, HTTP_X_USER=name, **proxied).status_code == 401


def test_wrong_passwords_lock_out_one_address_and_not_another(client, proxied, caplog):
    save_account(account=Account(username="ana"), password="right", actor="test")

    def attempt(password, address):
        form = {"username": "ana", "password": password}
        return client.post(
            reverse("dashboard:sign-in"), form, HTTP_X_FORWARDED_FOR=address, **proxied
        ).status_code

    assert [attempt("wrong", f"127.0.1.{n}, 127.0.0.3") for n in range(10)] == [200] * 9 + [429]
    assert (attempt("right", "127.0.0.3"), attempt("right", "127.0.0.4")) == (429, 302)
    assert "127.0.0.3" in caplog.text


def test_a_proxy_that_is_not_trusted_is_named_instead_of_redirected_for_ever(
    client, proxied, settings, caplog
):
    settings.SECURE_SSL_REDIRECT = True
    response = client.get(CLUSTERS, HTTP_X_FORWARDED_PROTO="https", REMOTE_ADDR="127.0.0.9")
    assert (response.status_code, "FAIRWEATHER_TRUSTED_PROXIES" in response.text) == (400, True)
    assert "127.0.0.9" in caplog.text
    assert client.get(CLUSTERS, REMOTE_ADDR="127.0.0.9").status_code == 301


def test_pages_allow_only_their_own_scripts(client):
    policy = client.get(reverse("dashboard:sign-in"))["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "script-src" not in policy


def test_an_oversized_body_is_refused_before_sign_in(client):
    response = client.post(reverse("dashboard:sign-in"), CONTENT_LENGTH=str(10**9))
    assert response.status_code == 413
    assert b"64 MB" in response.content


def test_a_form_has_a_far_lower_limit_than_a_file(client):
    form = "username=" + "a" * 5_000_000
    response = client.post(reverse("dashboard:sign-in"), form, "application/x-www-form-urlencoded")
    assert response.status_code == 413
    assert b"4 MB" in response.content


def test_the_proxy_is_known_to_a_server_that_listens_on_ipv6(client, proxied):
    assert client.get(CLUSTERS, HTTP_X_USER="ana", REMOTE_ADDR="::ffff:127.0.0.2").status_code == 200
