from contextlib import closing
from io import StringIO

import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.db import connection

from apps.clusters.credentials import CANNOT_READ, ENCRYPTED, from_stored, to_stored, unreadable
from apps.clusters.services import encryption
from apps.mesos.config import Config
from apps.mesos.services import configuring, polls
from apps.storm.models import Connection
from apps.storm.observe.connections import configure
from scheduler_site.secret import checked_credential_keys
from tests.support.mesos import LOOPBACK, loopback_agents
from tests.support.storm_ui import FakeUi, observe, poll

OLD, NEW = (Fernet.generate_key().decode() for _ in range(2))
SECRETS = {"username": "s3cret-user", "password": "s3cret-é", "header_value": "s3cret-token"}


@pytest.fixture
def ui():
    with FakeUi() as ui:
        yield ui


def observed(ui):
    return observe(ui, header_name="X-Key", **SECRETS)


def stored(table="storm_connection"):
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT username, password FROM {table}")
        return cursor.fetchone()


def secrets():
    return Connection.objects.values(*SECRETS).get()


def run(action):
    call_command("credentials", action, stdout=(out := StringIO()))
    return out.getvalue()


@pytest.mark.parametrize("keys", [[], [NEW]], ids=["plain", "encrypted"])
@pytest.mark.parametrize("value", ["", "é ", ENCRYPTED, f"{ENCRYPTED}é", "$fairweather$plain$x"])
def test_any_text_reads_back_as_it_was(value, keys):
    read = from_stored(to_stored(value, keys), keys)
    assert (read, unreadable(read)) == (value, False)


def test_damaged_ciphertext_is_unreadable():
    assert unreadable(from_stored(to_stored("a", [NEW])[:-9], [NEW]))
    assert unreadable(from_stored(f"{ENCRYPTED}é", [NEW]))


def test_a_key_in_openssls_base64_works():
    keys = checked_credential_keys(["+/" * 21 + "A="])
    assert from_stored(to_stored("a", keys), keys) == "a"


def test_a_mistyped_key_is_named_by_its_place():
    with pytest.raises(ImproperlyConfigured, match="Key 2 of") as refused:
        checked_credential_keys([NEW, "s3cret"])
    assert "s3cret" not in str(refused.value)


@pytest.mark.django_db(transaction=True)
def test_a_key_is_set_later_rotated_and_given_up(ui, settings):
    observed(ui)
    with pytest.raises(CommandError, match="Set FAIRWEATHER_CREDENTIAL_KEYS"):
        run("encrypt")
    settings.CREDENTIAL_KEYS = [OLD]
    assert (stored()[1], secrets()) == ("s3cret-é", SECRETS)
    assert (run("encrypt"), run("encrypt")) == ("Values encrypted: 3.\n", "Values encrypted: 0.\n")
    assert all(value.startswith(ENCRYPTED) for value in stored())

    settings.CREDENTIAL_KEYS, before = [NEW], stored()
    with pytest.raises(CommandError, match="Storm UI of cluster east: username, password, header_value"):
        run("encrypt")
    assert stored() == before

    settings.CREDENTIAL_KEYS = [NEW, OLD]
    assert (secrets(), run("encrypt")) == (SECRETS, "Values encrypted: 3.\n")
    settings.CREDENTIAL_KEYS = [NEW]
    assert (secrets(), run("decrypt")) == (SECRETS, "Values decrypted: 3.\n")
    settings.CREDENTIAL_KEYS = []
    assert secrets() == SECRETS


@pytest.mark.django_db(transaction=True)
def test_old_values_leave_the_statistics_and_a_backup_in_progress_is_named(ui, settings, monkeypatch):
    for name in ("east", "west"):
        observe(ui, name, username="ops", password="s3cret")
    settings.CREDENTIAL_KEYS = [NEW]
    if connection.vendor != "postgresql":  # tests/system/test_credentials.py reads SQLite's files
        assert run("encrypt") == "Values encrypted: 4.\n"
        return

    def in_statistics():
        with connection.cursor() as cursor:
            cursor.execute("SELECT most_common_vals::text FROM pg_stats WHERE tablename = 'storm_connection'")
            return "s3cret" in str(cursor.fetchall())

    with closing(connection.copy()) as backup, monkeypatch.context() as patch:
        backup.cursor().execute("ANALYZE storm_connection")
        assert in_statistics()
        backup.cursor().execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM clusters_cluster")
        patch.setattr(encryption, "PATIENCE_SECONDS", 0.1)
        with pytest.raises(CommandError, match="A long transaction keeps old values"):
            run("encrypt")
    assert (run("encrypt"), in_statistics()) == ("Values encrypted: 0.\n", False)


@pytest.mark.parametrize("keys", [[], [NEW]], ids=["missing", "wrong"])
def test_without_its_key_storm_is_sent_nothing_and_an_edit_loses_nothing(ui, settings, signed_in, keys):
    settings.CREDENTIAL_KEYS = [OLD]
    east, before = observed(ui), stored()
    settings.CREDENTIAL_KEYS, page = keys, "/clusters/east/settings/storm/"
    ui.requests.clear()
    assert signed_in().post(page, {"ui_url": ui.url, "interval": 20}).status_code == 302
    poll(east)
    assert (east.stale_cause, ui.requests, stored()) == (CANNOT_READ, [], before)
    shown = signed_in().get(page).text
    assert (shown.count("Cannot be read; enter it again"), ENCRYPTED in shown) == (3, False)

    settings.CREDENTIAL_KEYS = [*keys, OLD]
    poll(east)
    assert (east.stale_cause, ui.headers[-1]["X-Key"]) == ("", "s3cret-token")

    settings.CREDENTIAL_KEYS = keys
    configure(cluster=east, actor="test", **SECRETS)
    poll(east)
    assert east.stale_cause == ""


def test_without_its_key_mesos_is_sent_nothing_and_an_edit_loses_nothing(cluster, settings, signed_in):
    def poll_with(interval, **credentials):
        config = Config(agents=(agent.url,), allowed_networks=LOOPBACK, interval=interval)
        configuring.configure(cluster=cluster, config=config, actor="test", **credentials)
        polls.poll(cluster.pk)
        return cluster.agents.get().problem

    with loopback_agents() as start:
        agent, settings.CREDENTIAL_KEYS = start(credentials=("ops", "s3cret")), [OLD]
        assert poll_with(10, username="ops", password="s3cret") == ""
        before, calls = stored("mesos_source"), len(agent.calls)
        assert all(value.startswith(ENCRYPTED) for value in before)

        settings.CREDENTIAL_KEYS = []
        assert (poll_with(20), len(agent.calls), stored("mesos_source")) == (CANNOT_READ, calls, before)
        assert CANNOT_READ in signed_in().get("/clusters/east/revocable/setup/").text
        settings.CREDENTIAL_KEYS = [OLD]
        assert poll_with(30) == ""
