"""The `fairweather` command."""

import sys

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import Error

from apps.clusters.outages.database import chain_of
from scheduler_site import __version__


def main() -> None:
    if sys.argv[1:] in (["--version"], ["version"]):  # Django would give its own
        print(__version__)
        return
    try:
        _read_settings()
        execute_from_command_line(sys.argv)
    except Exception as error:
        if "--traceback" in sys.argv or not (cause := _outside_cause(error)):
            raise
        sys.exit(" ".join(cause.split()))


def _read_settings() -> None:
    """Django would go on without them, and fail later for another reason."""
    if not any(argument.startswith(("--settings", "--pythonpath")) for argument in sys.argv):
        try:
            _ = settings.INSTALLED_APPS
        except ValueError as error:
            raise ImproperlyConfigured(f"A FAIRWEATHER_ variable has a wrong value: {error}") from error


def _outside_cause(error: Exception) -> str | None:
    """None for what may be a fault of ours, whose traceback is needed."""
    if isinstance(error, ImproperlyConfigured):
        return str(error)
    # Cleaning up after the database's first error often raises others.
    if of_database := [link for link in chain_of(error) if isinstance(link, Error)]:
        database = settings.DATABASES["default"]
        name = database["NAME"] if "sqlite" in str(database["ENGINE"]) else "PostgreSQL"
        return f"Database error ({name}): {of_database[-1]}"
    if isinstance(error, OSError) and error.strerror:
        return f"Cannot use {error.filename}: {error.strerror}" if error.filename else error.strerror
    return None
