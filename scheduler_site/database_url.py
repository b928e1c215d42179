"""Turns DATABASE_URL into Django's settings for the database."""

import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured

SQLITE, POSTGRESQL = "django.db.backends.sqlite3", "django.db.backends.postgresql"
# It does not quote the URL, which holds a password.
MALFORMED = "DATABASE_URL must look like postgres://USER:PASSWORD@HOST:PORT/NAME."


def database_settings(url: str, *, data_dir: Path, idle_transaction_seconds: float) -> dict[str, Any]:
    database: dict[str, Any]
    database = _parsed(url) if url else {"ENGINE": SQLITE, "NAME": str(_private_file(data_dir))}
    database |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
    if database["ENGINE"] == SQLITE:
        # In the default mode a transaction that reads and then writes fails at once when another is writing.
        options = {"transaction_mode": "IMMEDIATE", "timeout": 60, "init_command": "PRAGMA journal_mode=WAL"}
        return database | {"OPTIONS": options}
    # Keep-alives end a connection to a machine that has gone, even if another has taken its name.
    options = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3}
    options |= database.get("OPTIONS", {})
    has_own_limit = "idle_in_transaction_session_timeout" in str(options.get("options"))
    return database | {
        "ENGINE": "scheduler_site.postgresql",
        "OPTIONS": options,
        "IDLE_TRANSACTION_SECONDS": None if has_own_limit else idle_transaction_seconds,
    }


def _parsed(url: str) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(action="ignore"):  # its warning quotes the password
            database: dict[str, Any] = environ.Env.db_url_config(url)
    except ValueError:
        raise ImproperlyConfigured(MALFORMED) from None
    if database.get("ENGINE") not in (SQLITE, POSTGRESQL):
        raise ImproperlyConfigured(MALFORMED)
    return database


def _private_file(data_dir: Path) -> Path:
    """It holds credentials, and the folder may be one that others can read."""
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = data_dir / "db.sqlite3"
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    return path
