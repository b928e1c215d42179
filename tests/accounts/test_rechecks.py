"""What follows from a stored identity, with no call to the provider. `test_oidc` has a real one."""

import threading
import uuid
from datetime import timedelta
from types import SimpleNamespace

import environ
import pytest
from cryptography.fernet import Fernet
from django.core.management import call_command
from django.utils import timezone

from apps.accounts.models import Account, Identity
from apps.accounts.oidc import identities
from apps.accounts.oidc.config import read_config
from apps.accounts.tokens import authenticate_token, create_token
from tests.support.pages import words

ISSUER = "https://localhost"
DOWN = "The provider is not answering."
pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _provider_is_set(settings, monkeypatch):
    for name, value in {"ISSUER": ISSUER, "CLIENT_ID": "fairweather", "DEFAULT_ROLE": "admin"}.items():
        monkeypatch.setenv(f"FAIRWEATHER_OIDC_{name}", value)
    settings.OIDC = read_config(environ.Env())


def admins_token(*, asked=0, confirmed=0, **columns):
    """Its maker was asked about, and confirmed, so many seconds ago."""
    maker, now = Account.objects.create(username="ana", role="admin"), timezone.now()
    times = {"asked_at": now - timedelta(seconds=asked), "confirmed_at": now - timedelta(seconds=confirmed)}
    Identity.objects.create(account=maker, subject="ana", **{"issuer": ISSUER} | times | columns)
    return create_token(name="t", actor="ana", maker=maker)


@pytest.mark.parametrize(
    ("stored", "places", "waits", "works"),
    [
        ({"asked": 60, "confirmed": 60}, 1, True, True),
        ({"asked": 60, "confirmed": 60}, 0, False, True),
        ({"asked": 3600, "confirmed": 3600}, 0, True, True),
        ({"asked": 3600, "confirmed": 3660, "failure": DOWN}, 0, True, True),
        ({"asked": 60, "confirmed": 120, "failure": DOWN}, 1, False, True),
        ({"asked": 60, "confirmed": 3600, "failure": DOWN}, 1, False, False),
    ],
)
def test_who_waits_while_another_request_asks_the_provider(monkeypatch, stored, places, waits, works):
    secret = admins_token(lease=uuid.uuid4(), lease_expires=timezone.now() + identities.LEASE, **stored)
    waited, free = [], threading.BoundedSemaphore(places)

    def answer_comes(seconds):
        waited.append(seconds)
        Identity.objects.update(asked_at=timezone.now(), confirmed_at=timezone.now(), failure="")

    monkeypatch.setattr(identities, "time", SimpleNamespace(monotonic=lambda: 0, sleep=answer_comes))
    monkeypatch.setattr(identities, "_waits", free)
    assert (bool(authenticate_token(secret)), bool(waited)) == (works, waits)
    assert free.acquire(blocking=False) == bool(places)


@pytest.mark.parametrize(
    ("stored", "suspended"),
    [
        ({"asked": 3600, "confirmed": 3600}, False),
        ({"confirmed": 120, "failure": DOWN}, False),
        ({"confirmed": 901, "failure": DOWN}, True),
        ({"issuer": f"{ISSUER}/former"}, True),
        ({"ended": identities.REVOKED}, True),
    ],
)
def test_the_page_marks_a_token_that_is_refused_but_not_one_that_lay_unused(signed_in, stored, suspended):
    admins_token(**stored)
    assert ("Suspended" in words(signed_in().get("/tokens/"))) == suspended


@pytest.mark.django_db(transaction=True)
def test_after_a_lost_key_someone_who_never_returns_does_not_fail_every_rotation(settings, capsys):
    settings.CREDENTIAL_KEYS = [Fernet.generate_key().decode()]
    admins_token(tokens="{}")
    settings.CREDENTIAL_KEYS = [Fernet.generate_key().decode()]
    call_command("credentials", "encrypt")
    assert capsys.readouterr().out == "Values encrypted: 0.\n"
